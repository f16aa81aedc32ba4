"""The format of what crosses a link, and the checks on what a peer sends."""
