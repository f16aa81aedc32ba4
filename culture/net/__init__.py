"""Sockets that can be trusted: verified TLS, HTTP with bounds, and alerts sent over it."""
