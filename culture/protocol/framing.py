"""A byte stream as lines, however the packets cut it."""

# What a client may put before its command: the @, the tags and a space.
MAX_CLIENT_TAG_BYTES = 4096
# What every peer takes after the tags, without the line break.
STANDARD_LINE_BYTES = 510
# The most that a server can be set to allow after the tags.
MAX_LINE_BYTES = 16384
# What a client must be able to read: such a line, with room to spare for the tags of its sender and
# of the server, and for the words that HISTORY puts before a message.
MAX_SERVER_LINE_BYTES = 4 * MAX_LINE_BYTES


class EndlessLine(Exception):
    """The peer has sent more without a line break than any line could hold."""


class LineFramer:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that ``data`` completes, without terminators, and without the empty ones."""
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > self._max_bytes:
            self._partial.clear()
            raise EndlessLine(f"no line break in {self._max_bytes} bytes")
        return [line.rstrip(b"\r") for line in lines if line.strip(b"\r ")]


def fits(line: bytes, line_bytes: int) -> bool:
    """Whether a client's line is within the limits, which count its tags and the rest apart."""
    tag_bytes = line.find(b" ") + 1 if line.startswith(b"@") else 0
    return tag_bytes <= MAX_CLIENT_TAG_BYTES and len(line) - tag_bytes + len(b"\r\n") <= line_bytes
