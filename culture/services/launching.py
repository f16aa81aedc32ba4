"""The command lines that run daemons, and where the keeper takes orders."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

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
    return [*python, *flags, *own_files, f"culture-{files.role}", *options]
