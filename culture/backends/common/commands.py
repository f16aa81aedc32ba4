"""The command that starts a program: reading it, finding it, and keeping it from the daemon."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from culture.contracts.interfaces import BackendError

_IN_NEW_SESSION = """
import os, sys, _signal as signal
os.setsid()
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    os.execv(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.exit(f"cannot run {sys.argv[1]}: {error.strerror}")
"""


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


def in_new_session(command: Sequence[str]) -> list[str]:
    """
    A command that becomes ``command``, as the leader of a session.

    Otherwise a Ctrl-C meant for the daemon would look like a crash of the program, and a script's
    ``kill 0`` would reach the daemon.
    """
    return [sys.executable, "-I", "-S", "-c", _IN_NEW_SESSION, *command]


@contextmanager
def launcher(
    command: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Iterator[Path]:
    """A script that runs ``command`` without the daemon's variables, which an SDK would add."""
    unwanted = [word for name in os.environ.keys() - environment.keys() for word in ("-u", name)]
    words = ["/usr/bin/env", *unwanted, *in_new_session(command)]
    descriptor, name = tempfile.mkstemp(prefix="launch-", dir=folder)
    path = Path(name)
    try:
        os.close(descriptor)
        path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
        path.chmod(0o700)
        yield path
    finally:
        path.unlink(missing_ok=True)
