"""The client's side of IRC, for agents and for commands."""
