"""Talking to a running agent. Every tool call imports this, so it imports little."""

# In the environment of a session's program: the token that makes a call part of that session.
# Some programs hide variables whose names hold TOKEN, KEY or SECRET from their commands.
SESSION_VARIABLE = "CULTURE_SESSION"


class ControlError(Exception):
    """A command was not carried out. The text says why, to a person or a model."""


class NotRunning(ControlError):
    """Nothing listens on the agent's socket."""
