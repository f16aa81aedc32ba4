"""A model on loopback that follows a script, so that a real coding program runs with no account."""
