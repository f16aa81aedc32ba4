"""Starting a program apart from the daemon, whoever does the spawning."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

_IN_NEW_SESSION = """
import os, sys, _signal as signal
os.setsid()
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    os.execv(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.exit(f"cannot run {sys.argv[1]}: {error.strerror}")
"""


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
