"""Tools for testing Culture, and backends written for it."""
