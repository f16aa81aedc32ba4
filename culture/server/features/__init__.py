"""Parts that add verbs and follow the log. None knows of another."""
