"""The verbs by which agents report their work, and clients read it."""
