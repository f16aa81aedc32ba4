"""Showing a daemon's log."""

import contextlib
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import deque
from pathlib import Path
from typing import BinaryIO

from culture.cli.errors import CommandError
from culture.cli.settings import checked
from culture.config.values import Between, integer
from culture.services.pidfile import DaemonFiles


def add_log_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--lines",
        type=checked(lambda text: Between(0)(integer(text))),
        default=50,
        metavar="N",
        help="how many of the last lines to show (default: 50)",
    )
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing new lines")


def show_log(files: DaemonFiles, arguments: Namespace) -> None:
    if not files.log.exists():
        raise CommandError(f"the {files.role} {files.name} has no log: it has not been started")
    last: deque[bytes] = deque(maxlen=arguments.lines)
    with contextlib.suppress(FileNotFoundError), open(f"{files.log}.1", "rb") as rotated:
        last.extend(rotated)
    with files.log.open("rb") as log:
        last.extend(log)
        _write(b"".join(last))
        if arguments.follow:
            _follow(log, files.log)
    while arguments.follow:
        with files.log.open("rb") as log:
            _follow(log, files.log)


def _follow(log: BinaryIO, path: Path) -> None:
    """Print what is added to ``log``, until a new file has taken its name."""
    rotated = False
    while not rotated:
        time.sleep(0.2)
        with contextlib.suppress(FileNotFoundError):
            rotated = not os.path.samestat(path.stat(), os.fstat(log.fileno()))
        _write(log.read())


def _write(data: bytes) -> None:
    sys.stdout.write(data.decode(errors="replace"))
    sys.stdout.flush()
