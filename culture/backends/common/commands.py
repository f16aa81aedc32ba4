"""Reading and finding the command that starts a program."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from culture.contracts.interfaces import BackendError


def command_option(options: Mapping[str, object], key: str, default: Sequence[str]) -> list[str]:
    """The command under ``key``: a list of words, or a string that is split as a shell would."""
    written = options.get(key)
    if written is None:
        return list(default)
    try:
        words = shlex.split(written) if isinstance(written, str) else written
    except ValueError as error:
        raise BackendError(f"{key} cannot be split into words: {error}") from error
    if not (words and isinstance(words, list | tuple) and all(isinstance(w, str) for w in words)):
        raise BackendError(f"{key} must be a command, as a string or a list of words")
    return list(words)


def find_program(name: str, environment: Mapping[str, str], directory: Path) -> str | None:
    """Where ``name`` is, for a program with this environment and working directory."""
    if name.startswith("~/") and "HOME" in environment:
        name = environment["HOME"] + name[1:]
    if os.sep in name:
        name = str(directory / name)
    found = shutil.which(name, path=environment.get("PATH", os.defpath))
    return found and os.path.abspath(found)
