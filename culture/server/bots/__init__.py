"""Members that live in the server, and the events that they and #system are told of."""
