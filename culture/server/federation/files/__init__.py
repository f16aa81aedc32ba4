"""The files of messages that cross a link."""
