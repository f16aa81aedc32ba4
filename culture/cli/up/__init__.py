"""``culture up`` and ``culture down``: everything on this machine, in one step."""
