"""Wording a change to a file for an approval. Different changes never get the same words."""

import difflib
import re
from collections.abc import Iterable

# Comparing takes quadratic time at worst. Longer texts are shown as replaced in one piece.
MAX_COMPARED_LINES = 5000
CONTEXT_LINES = 3


def file_diff(path: str, old: str | None, new: str | None, new_path: str | None = None) -> str:
    """A unified diff of a whole file. None stands for a file that does not exist."""
    before = "/dev/null" if old is None else path
    after = "/dev/null" if new is None else new_path or path
    return f"--- {before}\n+++ {after}\n" + _hunks(_lines(old or ""), _lines(new or ""))


def replacement_diff(old: str, new: str, everywhere: bool) -> str:
    """The replacing of one piece of text, at a line that is not known."""
    heading = "@@ every occurrence @@\n" if everywhere else "@@ one occurrence @@\n"
    # Without a mark for the missing newline, which nearly every such piece lacks.
    removed = (f"-{line}\n" for line in old.split("\n"))
    added = (f"+{line}\n" for line in new.split("\n"))
    return "".join([heading, *removed, *added])


def _lines(text: str) -> list[str]:
    # Not splitlines, which also splits at characters that end no line in a file.
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _hunks(old: list[str], new: list[str]) -> str:
    if max(len(old), len(new)) <= MAX_COMPARED_LINES:
        return _joined(list(difflib.unified_diff(old, new, n=CONTEXT_LINES))[2:])
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    heading = f"@@ -{start + bool(old)},{len(old)} +{start + bool(new)},{len(new)} @@\n"
    return _joined([heading, *(f"-{line}" for line in old), *(f"+{line}" for line in new)])


def _shared_length(old: list[str], new: list[str]) -> int:
    different = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(different, min(len(old), len(new)))


def _joined(lines: Iterable[str]) -> str:
    mark = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + mark for line in lines)
