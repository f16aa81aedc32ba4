"""Checking that a file is a whole picture, and finding its size, without decoding it."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

Size = tuple[int, int]

# No real picture has more chunks or segments. Each costs a step of a loop here.
_MAX_PARTS = 100_000
# The markers of baseline, extended and progressive JPEG. Few decoders know the other kinds.
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JPEG_SCAN = 0xDA


def size_of(data: bytes, type: str) -> Size | None:
    """Its width and height, or None if it is cut short, damaged, or not of that type."""
    with suppress(ValueError, LookupError, struct.error):
        size = _READERS[type](data)
        return size if all(size) else None
    return None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("not a whole picture")


def _png(data: bytes) -> Size:
    _require(data.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"))
    _require(b"IDAT" in set(_png_chunks(data)))
    return struct.unpack_from(">II", data, 16)


def _png_chunks(data: bytes) -> Iterator[bytes]:
    at = 8
    for _ in range(_MAX_PARTS):
        length, name = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        _require(struct.unpack_from(">I", data, end) == (zlib.crc32(data[at + 4 : end]),))
        if name == b"IEND":
            return
        yield name
        at = end + 4
    _require(False)


def _jpeg(data: bytes) -> Size:
    _require(data.startswith(b"\xff\xd8"))
    at, width, height = 2, 0, 0
    for _ in range(_MAX_PARTS):
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        _require(lead == 0xFF)
        if marker == _JPEG_SCAN:
            # Phones put more after the end, such as a short film.
            _require(data.find(b"\xff\xd9", at) > 0)
            return width, height
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
        at += 1 if marker == 0xFF else 2 + length  # A marker may be padded.
    return 0, 0


def _gif(data: bytes) -> Size:
    _require(data.startswith((b"GIF87a", b"GIF89a")) and data.endswith(b"\0;"))
    return struct.unpack_from("<HH", data, 6)


def _webp(data: bytes) -> Size:
    riff, length, webp, kind = struct.unpack_from("<4sI4s4s", data)
    _require((riff, webp) == (b"RIFF", b"WEBP") and length + 8 <= len(data))
    if kind == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if kind == b"VP8L":
        [bits] = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    _require(kind == b"VP8 ")
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


_READERS: dict[str, Callable[[bytes], Size]] = {
    "image/png": _png,
    "image/jpeg": _jpeg,
    "image/gif": _gif,
    "image/webp": _webp,
}
