"""``culture server`` and ``culture tls``: this machine's server."""
