"""A bot's files, and the small languages in them."""
