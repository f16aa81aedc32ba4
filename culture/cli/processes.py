"""Starting and stopping daemons."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from culture.cli.errors import CommandError
from culture.cli.terminal import progress
from culture.ipc import SESSION_VARIABLE, ControlError
from culture.ipc.client import call
from culture.services.pidfile import DaemonFiles
from culture.services.strays import end_strays

START_SECONDS = 120
# Beyond the time that an agent gives its turn.
STOP_SECONDS = 45

# -P keeps a `twisted` or `culture` folder in the current directory from being imported.
_TWISTD = (sys.executable, "-P", "-c", "from twisted.scripts.twistd import run; run()")
# Set in an agent's shell. A daemon started from there is not that agent, and must outlive it.
_AGENT_VARIABLES = ("CULTURE_NICK", "CULTURE_RUN_MARK", SESSION_VARIABLE)


def polling(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)


class Launch:
    """One attempt to start a daemon."""

    def __init__(self, files: DaemonFiles, options: Sequence[str]) -> None:
        self._files = files
        self._options = options
        self._log_start = files.log.stat().st_size if files.log.exists() else 0
        self._environment = {
            name: value for name, value in os.environ.items() if name not in _AGENT_VARIABLES
        } | {"CULTURE_HOME": str(files.home.root)}
        files.home.create()

    def foreground(self) -> None:
        """Become the daemon."""
        sys.stdout.flush()
        os.execve(sys.executable, self._command("--nodaemon"), self._environment)

    def background(self) -> None:
        """Return once the daemon's services have started."""
        try:
            twistd = subprocess.run(
                self._command(),
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise self.failure(f"it took more than {START_SECONDS} seconds") from None
        if twistd.returncode == os.EX_CONFIG:
            raise CommandError(twistd.stderr.strip(), os.EX_CONFIG)
        if twistd.returncode:
            raise self.failure((twistd.stderr or twistd.stdout).strip())

    def failure(self, fallback: str) -> CommandError:
        """Why the daemon is not up: in its own words if it logged any."""
        files = self._files
        logged = b""
        with contextlib.suppress(FileNotFoundError), files.log.open("rb") as log:
            log.seek(self._log_start)
            logged = log.read()
        _, found, reason = logged.decode(errors="replace").rpartition("Cannot start: ")
        where = f" (its log is {files.log})" if logged and not found else ""
        reason = reason.strip() if found else fallback
        return CommandError(f"the {files.role} {files.name} did not start: {reason}{where}")

    def _command(self, *mode: str) -> list[str]:
        # The daemon keeps its own pid file and log: see `culture.services.daemon`.
        return [
            *_TWISTD,
            *mode,
            "--pidfile=",
            "--logger=culture.services.logs.Terminal",
            f"--rundir={self._files.home.root}",
            f"culture-{self._files.role}",
            *self._options,
        ]


def stop(
    daemons: Sequence[DaemonFiles], patience: float = STOP_SECONDS, *, now: bool = False
) -> None:
    """Ask them all to stop, and kill any that has not ``patience`` seconds after its turn."""
    running = {files: pid for files in daemons if (pid := files.pid()) is not None}
    grace = 0 if now else max(map(_grace, running), default=0)
    # The daemon takes a second signal to mean now. Two of one kind could arrive as one.
    asking = (signal.SIGTERM, signal.SIGINT) if now else (signal.SIGTERM,)
    with progress(f"Stopping {', '.join(files.name for files in running)}", logged=False):
        _signal(running, asking, grace + patience, "Stopped {}.")
        _signal(running, (signal.SIGKILL,), 10, "Killed {}, which did not stop in time.")
        for files in daemons:
            if files.role == "agent":
                end_strays(files.home, files.name)
    if running:
        raise CommandError(f"could not stop {', '.join(files.name for files in running)}")


def _grace(files: DaemonFiles) -> float:
    """How long a daemon may wait for its turn to end."""
    if files.role != "agent":
        return 0
    try:
        status = call(files.name, "status", timeout=5)
    except ControlError:
        return 0
    seconds = float(status["stop_grace_seconds"])
    if status["current"] and seconds:
        print(f"{files.name} has up to {seconds:g} seconds to finish its turn.", flush=True)
    return seconds


def _signal(
    running: dict[DaemonFiles, int], numbers: Sequence[int], seconds: float, outcome: str
) -> None:
    """Those that end within ``seconds`` are taken out of ``running``."""
    for pid in running.values():
        with contextlib.suppress(ProcessLookupError):
            for number in numbers:
                os.kill(pid, number)
    for _ in polling(seconds):
        for files in [files for files, pid in running.items() if files.pid() != pid]:
            del running[files]
            print(outcome.format(f"the {files.role} {files.name}"), flush=True)
        if not running:
            return
