"""The command lines that run daemons, and where the keeper takes orders."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from culture.config.home import Home
from culture.services.pidfile import DaemonFiles

# In the folder of the pid files. Both ends use this relative name, since a whole path may be too
# long for a socket.
KEEPER_SOCKET = "keeper.sock"
# This option also tells a daemon that a keeper started from one that another manager looks after.
DETACHED = "--logger=culture.services.logs.detach"
ON_TERMINAL = "--logger=culture.services.logs.Terminal"


@dataclass(frozen=True)
class Invocation:
    """How a daemon was started. It holds secrets, so it is never written to disk."""

    command: Sequence[str]
    environment: dict[str, str] = field(repr=False)
    directory: str


def command_of(files: DaemonFiles) -> list[str]:
    """Empty unless the daemon lives. One that is dying loses its command line before its locks."""
    if (pid := files.pid()) is not None:
        with suppress(psutil.Error):
            return psutil.Process(pid).cmdline()
    return []


def invocation_of(files: DaemonFiles) -> Invocation | None:
    """How a running daemon was started, if it was a keeper that started it."""
    if DETACHED in (command := command_of(files)) and (pid := files.pid()) is not None:
        with suppress(psutil.Error):
            if environment := psutil.Process(pid).environ():
                return Invocation(command, environment, str(files.home.root))
    return None


def is_managed_elsewhere(files: DaemonFiles) -> bool:
    """Whether it runs in the foreground of a terminal or of another process manager."""
    command = command_of(files)
    return DETACHED not in command and bool({"-n", "--nodaemon"} & set(command))


def keeper_files(home: Home) -> DaemonFiles:
    return DaemonFiles(home, "keeper", "daemons")


def twistd_command(
    files: DaemonFiles, flags: Sequence[str], options: Sequence[str] = (), prelude: str = ""
) -> list[str]:
    """``flags`` are for twistd, ``options`` for the daemon, and ``prelude`` is run before both."""
    # -P keeps a `twisted` or `culture` folder in the current directory from being imported.
    python = [sys.executable, "-P", "-c", f"{prelude}from twisted.scripts.twistd import run; run()"]
    # The daemon keeps its own pid file and log: see `culture.services.daemon`.
    own_files = ["--pidfile=", f"--rundir={files.home.root}"]
    reactor = reactor_flags(sys.platform)
    return [*python, *reactor, *flags, *own_files, f"culture-{files.role}", *options]


def reactor_flags(platform: str) -> list[str]:
    """On macOS Twisted would choose select(), which drops connections past descriptor 1023."""
    return ["--reactor=kqueue"] if platform == "darwin" else []
