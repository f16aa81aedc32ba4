"""The two twistd services: the only place where the parts are wired together."""
