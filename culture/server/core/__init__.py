"""The server's state and rules, with no I/O."""
