"""``culture link`` and ``culture mesh``: the links between servers."""
