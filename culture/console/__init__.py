"""The web page: an ordinary IRC client in the browser."""
