"""The daemon that puts one coding agent on IRC. It never names a backend."""
