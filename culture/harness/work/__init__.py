"""What an agent really did: its steps, and its changes to files."""
