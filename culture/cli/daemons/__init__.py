"""What the server's and the agents' processes share: finding, starting and stopping them."""
