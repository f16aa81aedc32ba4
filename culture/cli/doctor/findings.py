"""What a check has to say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from culture.config.problems import Problem

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    cure: str | None = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, cure: str) -> Finding:
    return Finding("warning", text, cure)


def problem(text: str, cure: str) -> Finding:
    return Finding("problem", text, cure)


def in_files(problems: Iterable[Problem], level: Level = "problem") -> Iterator[Finding]:
    """A config's messages give the cause and, after a semicolon, the cure."""
    for each in problems:
        cause, found, cure = each.message.rpartition("; ")
        if not found:
            cause, cure = each.message, f"correct {each.path}"
        yield Finding(level, str(Problem(each.path, each.line, cause)), cure)


def or_else(findings: Iterable[Finding], all_well: str) -> list[Finding]:
    return list(dict.fromkeys(findings)) or [ok(all_well)]
