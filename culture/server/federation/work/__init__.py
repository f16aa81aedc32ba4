"""The rows of requests and tasks that cross a link, and calls between one person's servers."""
