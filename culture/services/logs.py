"""A daemon's log: private, bounded on disk, and without secrets."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from twisted.logger import (
    ILogObserver,
    LogEvent,
    LogLevel,
    LogPublisher,
    formatEventAsClassicLogText,
)
from twisted.python.logfile import LogFile
from zope.interface import implementer

from culture.config.secrets import masked, secrets_in

ROTATE_BYTES = 5_000_000
ROTATED_FILES = 4

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# Twisted's log belongs to the process, and so does this.
_secrets: set[str] = set()


def conceal(*secrets: str | None) -> None:
    """Keep these out of the log, even if a library or a backend quotes them in an error."""
    # As they stand in a log, where later lines are indented.
    _secrets.update(each.replace("\n", "\n\t") for each in secrets if each)


def conceal_variables(environment: Mapping[str, str]) -> None:
    conceal(*secrets_in(environment))


def format_event(event: LogEvent) -> str:
    if event.get("log_level", LogLevel.info) < LogLevel.info:
        return ""
    text = masked(formatEventAsClassicLogText(event) or "", _secrets)
    # What others said on IRC must not drive the terminal of whoever reads the log.
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


@implementer(ILogObserver)
class RotatingLog:
    def __init__(self, path: Path, rotate_bytes: int = ROTATE_BYTES) -> None:
        self._file = LogFile(
            path.name,
            str(path.parent),
            rotateLength=rotate_bytes,
            defaultMode=0o600,
            maxRotatedFiles=ROTATED_FILES,
        )

    def __call__(self, event: LogEvent) -> None:
        if text := format_event(event):
            self._file.write(text.encode(errors="backslashreplace"))

    def close(self) -> None:
        self._file.close()


@implementer(ILogObserver)
class Terminal:
    """For ``twistd --logger``: the same lines, on standard output."""

    def __init__(self) -> None:
        self._output = sys.stdout.buffer  # Before twistd turns sys.stdout into a source of events.

    def __call__(self, event: LogEvent) -> None:
        self._output.write(format_event(event).encode(errors="backslashreplace"))
        self._output.flush()


def detach() -> ILogObserver:
    """For ``twistd --logger``: let go of the keeper's pipes, so that its death breaks nothing."""
    with open(os.devnull, "r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    return LogPublisher()
