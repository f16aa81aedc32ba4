"""What is taken of a peer's log."""
