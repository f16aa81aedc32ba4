"""The rules of the harness. Time is an argument, and nothing here does I/O."""
