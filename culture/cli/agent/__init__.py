"""``culture agent``: making, running and commanding agents, and reading their records."""
