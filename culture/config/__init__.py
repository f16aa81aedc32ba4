"""Configuration files as typed, frozen objects."""
