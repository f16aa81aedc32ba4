"""Linked servers: one replication core, and the two carriers of its frames."""
