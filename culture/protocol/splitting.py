"""Any text as IRC lines, and back."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Leaves room in a 512-byte line for the longest source and target that the server relays.
SAFE_LINE_BYTES = 300

# IRC cannot carry NUL or CR, and 0x01 would turn text into a CTCP command: show their pictures.
_PICTURES = {0x00: "\u2400", 0x01: "\u2401", 0x0D: "\u240d"}
# JSON lets a model emit half a surrogate pair, which UTF-8 cannot hold.
_SUBSTITUTES = _PICTURES | dict.fromkeys(range(0xD800, 0xE000), "\ufffd")


class Piece(NamedTuple):
    text: str
    continues: bool = False  # Joined to the piece before it with no line break.


def as_text(text: str) -> str:
    """``text`` as it will arrive: unchanged, but for what IRC cannot carry as text."""
    return text.replace("\r\n", "\n").translate(_SUBSTITUTES)


def cut(text: str, max_bytes: int) -> str:
    """The longest start of ``text`` that fits, never ending inside a character."""
    return text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")


def split_text(text: str, max_bytes: int = SAFE_LINE_BYTES) -> Iterator[Piece]:
    """Pieces of at most ``max_bytes`` that `join_pieces` turns back into ``text``."""
    for line in text.split("\n"):
        if not line:
            yield Piece("")
        start = 0
        while start < len(line):
            piece = cut(line[start : start + max_bytes], max_bytes)
            if start + len(piece) < len(line):
                # Clients without multiline show each piece as a line, so keep words whole.
                piece = piece[: piece.rfind(" ", len(piece) // 2) + 1] or piece
            yield Piece(piece, continues=start > 0)
            start += len(piece)


def join_pieces(pieces: Iterable[Piece]) -> str:
    return "".join(
        piece.text if piece.continues or index == 0 else f"\n{piece.text}"
        for index, piece in enumerate(pieces)
    )


def split_messages(text: str, max_bytes: int, max_lines: int) -> list[str]:
    """``text`` as messages that a server with these multiline limits takes; nearly always one."""
    groups: list[list[Piece]] = [[]]
    size = 0
    for piece in split_text(text):
        length = len(piece.text.encode()) + (not piece.continues)
        if groups[-1] and (size + length > max_bytes or len(groups[-1]) == max_lines):
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += length
    # A message of blank lines alone cannot be sent.
    return [message for message in map(join_pieces, groups) if message.strip("\n")] or [""]
