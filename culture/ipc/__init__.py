"""Talking to a running agent. Every tool call imports this, so it imports little."""


class ControlError(Exception):
    """A command was not carried out. The text says why, to a person or a model."""


class NotRunning(ControlError):
    """Nothing listens on the agent's socket."""
