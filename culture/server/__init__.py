"""The IRC server: bytes, lines, commands, events, the log, fan-out."""
