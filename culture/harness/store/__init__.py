"""What an agent keeps on disk. All of the harness's SQL is here."""
