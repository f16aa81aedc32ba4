"""The server's own voices: #system, the welcome and alerts."""
