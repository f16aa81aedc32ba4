"""A file's type, by its first bytes. Neither its name nor its sender is believed."""

import codecs
import re

SNIFFED_BYTES = 8192
TEXT = "text/plain"
UNKNOWN = "application/octet-stream"

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBPVP8",
    "application/pdf": rb"%PDF-",
}


def sniff(head: bytes) -> str:
    """HTML and SVG are text like any other, and so are never shown as a page."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    try:
        # Not `bytes.decode`, as the head may end inside a character.
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return UNKNOWN
    return UNKNOWN if b"\0" in head else TEXT
