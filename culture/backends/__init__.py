"""One translator for each coding program."""
