"""How frames get from one server to another: by a direct connection, or through NATS."""
