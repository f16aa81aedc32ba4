"""Sessions: one conversation with the model for each place, and the program that holds it."""
