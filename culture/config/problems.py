"""What is wrong with a config file, and where."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Problem:
    path: Path
    line: int | None
    message: str  # The cause and the cure.

    def __str__(self) -> str:
        line = "" if self.line is None else f":{self.line}"
        return f"{self.path}{line}: {self.message}"


class ConfigError(Exception):
    """Everything that is wrong, so that one edit can put it right."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        unique = dict.fromkeys(problems)
        self.problems = tuple(sorted(unique, key=lambda each: (each.path, each.line or 0)))
        super().__init__("\n".join(map(str, self.problems)))


Warn = Callable[[Problem], object]


def ignore(warning: Problem) -> None:
    """The `Warn` for callers with nobody to tell."""
