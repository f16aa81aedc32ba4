"""``culture task``: handing tasks to the agents, and deciding what becomes of their work."""
