"""Connections: how bytes become commands, and lines become bytes."""
