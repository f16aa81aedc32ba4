"""``culture bot``: making, listing, testing and archiving bots."""
