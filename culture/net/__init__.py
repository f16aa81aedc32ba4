"""Sockets that can be trusted: verified TLS, and HTTP with bounds."""
