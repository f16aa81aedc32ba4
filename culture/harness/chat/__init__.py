"""What an agent hears and says on the network."""
