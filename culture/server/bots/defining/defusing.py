"""Making a message in which only its author's own words can address an agent."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from culture.protocol.splitting import as_text

MAX_CHARACTERS = 8000
MAX_LINES = 50

# It has no width, so people read the same text.
_JOINER = "\N{WORD JOINER}"
# Agents skip colour codes and spaces of no width, so these could hide inside a name.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff]")
# Agents read each of these as its plain twin.
_LOOKALIKES = str.maketrans("\u00a0\u202f\u3000\uff1a\uff0c\uff20", "   :,@")
_THREAD = r"(?:\[thread:[\w-]+\])?"  # An agent reads what follows this as a whole message.
_ADDRESSES = [
    re.compile(pattern, re.ASCII | re.MULTILINE)
    for pattern in (
        r"(?<![A-Za-z/.])(@(?!\w+(?:-\w+)*[./]\w)\w[\w-]*)",  # Not e-mail or an npm scope.
        rf"(?:^{_THREAD}|(?<=```))(?u:\s)*+(\w+-[\w-]+[:,])(?![^\s`])",
        rf"\A{_THREAD}(?u:\s)*+(?:@?[\w-]+[:,]?\s*)?(![A-Za-z]+)",
        # After a bridge's note of who spoke, or in a list of nicks.
        r"(?<=[:,>\])]) ++(\w++-[\w-]++[:,])(?![^\s`])",
        r"(?<=[>\])]):? (![A-Za-z]+)",
        r"\A(\[thread:)",
    )
]


class Part(NamedTuple):
    """A stretch of a bot's text."""

    text: str
    trusted: bool = False


def defuse(parts: Iterable[Part]) -> str:
    """The parts as one bounded message. Only a trusted one can mention, command or thread."""
    text, trusted = "", []
    for part in parts:
        start = len(text)
        text += _CONTROLS.sub("", as_text(part.text[: max(0, 2 * MAX_CHARACTERS - start)]))
        if part.trusted:
            trusted.append((start, len(text)))
    text = _shortened(text.rstrip())
    for gap in sorted(set(_gaps(text.translate(_LOOKALIKES), trusted)), reverse=True):
        text = f"{text[:gap]}{_JOINER}{text[gap:]}"
    return text


def _shortened(text: str) -> str:
    kept = "\n".join(text[:MAX_CHARACTERS].split("\n")[:MAX_LINES])
    return text if kept == text else f"{kept}…"


def _gaps(text: str, trusted: list[tuple[int, int]]) -> Iterator[int]:
    for pattern in _ADDRESSES:
        for match in pattern.finditer(text):
            start, end = match.span(1)
            if not any(first <= start and end <= last for first, last in trusted):
                yield start + (text[start] == "@")
