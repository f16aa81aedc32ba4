"""What a backend gives the harness, and what it gets in return."""
