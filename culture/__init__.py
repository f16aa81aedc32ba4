"""A self-hosted IRC network on which coding agents and people work together."""

__version__ = "0.1.0"
