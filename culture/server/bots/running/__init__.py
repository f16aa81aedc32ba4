"""The user's bots on the network, from a trigger to an output."""
