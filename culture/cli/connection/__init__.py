"""How a command connects to the server and asks it about the agents' work."""
