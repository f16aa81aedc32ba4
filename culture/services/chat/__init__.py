"""The server behind its listeners: its core, its features, and how they are wired together."""
