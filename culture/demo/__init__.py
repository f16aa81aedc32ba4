"""The ``demo`` backend: the real Claude program on a scripted model, with no account."""
