"""The verbs of RFC 1459 and IRCv3, a file for each family."""
