"""Small pieces of what the daemon says."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

_FENCE = re.compile(r"^ *(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def clip(text: str, length: int) -> str:
    """One line of at most ``length`` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def excerpt(text: str, length: int) -> str:
    """The head and the tail of ``text``, with about ``length`` characters in all."""
    half = length // 2
    if len(text) <= length:
        return text
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters …]\n{text[len(text) - half :]}"


def with_last_line(text: str, line: str) -> str:
    """``text`` and then ``line``, outside any code block that the text left open."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return "\n".join(filter(None, (text.rstrip(), opened, line)))


def moment(when: float, now: float) -> str:
    """A time on the agent's machine, with its zone, since the reader may be elsewhere."""
    form = "%H:%M %Z" if when - now < 20 * 3600 else "%a %d %b %H:%M %Z"
    return datetime.fromtimestamp(when).astimezone().strftime(form)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def tasks_in_words(numbers: Sequence[int]) -> str:
    """Such as "task 3" or "tasks 3, 4". Empty if there are none."""
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    listed = ", ".join(map(str, numbers[:20]))
    return listed and f"task{'s' * (len(numbers) > 1)} {listed}{more}"


def unmasked(text: str) -> str:
    """``text`` with escapes for the characters that could hide or reorder part of it."""
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in ("Cc", "Cf") and character not in "\n\t"
        else character
        for character in text
    )
