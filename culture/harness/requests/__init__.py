"""Requests: their states, the order in which they run, and their outcomes."""
