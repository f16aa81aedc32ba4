"""Our own parsers under a fuzzer, and the stated limits under a cap."""
