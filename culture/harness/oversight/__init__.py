"""Watching over an agent that works alone: its supervisor, budget, sleep, alerts and status."""
