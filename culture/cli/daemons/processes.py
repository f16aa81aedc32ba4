"""Starting and stopping daemons."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence

from culture.cli.daemons import keeper
from culture.cli.errors import CommandError
from culture.cli.terminal import progress
from culture.config.home import Home
from culture.ipc import SESSION_VARIABLE, ControlError
from culture.ipc.client import call
from culture.services.launching import (
    DETACHED,
    ON_TERMINAL,
    Invocation,
    invocation_of,
    keeper_files,
    twistd_command,
)
from culture.services.pidfile import DaemonFiles
from culture.services.strays import end_strays

START_SECONDS = 120
# Beyond the time that an agent gives its turn.
STOP_SECONDS = 45

# Set in an agent's shell. A daemon started from there is not that agent, and must outlive it.
_AGENT_VARIABLES = ("CULTURE_NICK", "CULTURE_RUN_MARK", SESSION_VARIABLE)


def polling(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)


class StartAttempt:
    """One attempt to start a daemon."""

    def __init__(self, files: DaemonFiles, options: Sequence[str]) -> None:
        self._files = files
        self._options = options
        self._log_start = files.log.stat().st_size if files.log.exists() else 0
        self._environment = _environment(files.home)
        files.home.create()

    def foreground(self) -> None:
        """Become the daemon."""
        keeper.release(self._files)
        self._files.forget_exits()
        sys.stdout.flush()
        command = twistd_command(self._files, ["--nodaemon", ON_TERMINAL], self._options)
        os.execve(sys.executable, command, self._environment)

    def background(self) -> None:
        """Have the keeper run the daemon, and return once its services have started."""
        umask = os.umask(0o077)
        os.umask(umask)
        # In a session of its own, no signal that is meant for the keeper's group reaches it.
        prelude = f"import os; os.setsid(); os.umask({umask:#o}); "
        flags = ["--nodaemon", "--umask=077", DETACHED]
        command = twistd_command(self._files, flags, self._options, prelude)
        reply = keeper.start(self._files, Invocation(command, self._environment, os.getcwd()))
        if reply.get("status") == os.EX_CONFIG:
            raise CommandError(self._files.history()["last_exit"] or reply["error"], os.EX_CONFIG)
        if reply:
            raise self.failure(reply["error"])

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


def replace_dead_keeper(home: Home) -> None:
    """If the keeper has died, start another for the daemons that it left."""
    daemons = [*DaemonFiles.running(home, "server"), *DaemonFiles.running(home, "agent")]
    if any(not files.history()["kept"] and invocation_of(files) for files in daemons):
        keeper.adopt(home, _environment(home))


def _environment(home: Home) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _AGENT_VARIABLES}
    return inherited | {"CULTURE_HOME": str(home.root)}


def stop(
    daemons: Sequence[DaemonFiles], patience: float = STOP_SECONDS, *, now: bool = False
) -> None:
    """Ask them all to stop, and kill any that has not ``patience`` seconds after its turn."""
    for files in daemons:
        if files.is_wanted():
            keeper.release(files)
            files.forget_exits()
            if files.pid() is None:
                print(f"Stopped the {files.role} {files.name}, which was being restarted.")
    running = {files: pid for files in daemons if (pid := files.pid()) is not None}
    grace = 0 if now else max(map(_grace, running), default=0)
    # The daemon takes a second signal to mean now. Two of one kind could arrive as one.
    asking = (signal.SIGTERM, signal.SIGINT) if now else (signal.SIGTERM,)
    with progress(f"Stopping {', '.join(files.name for files in running)}", logged=False):
        _signal(running, asking, grace + patience, "Stopped {}.")
        _signal(running, (signal.SIGKILL,), 10, "Killed {}, which did not stop in time.")
        for files in daemons:
            if files.has_crashed_unkept():  # Earlier, or by the kill above. Now it is stopped.
                files.forget_exits()
            if files.role == "agent":
                end_strays(files.home, files.name)
    if running:
        raise CommandError(f"could not stop {', '.join(files.name for files in running)}")
    if daemons:
        _wait_for_keeper(daemons[0].home)


def _wait_for_keeper(home: Home) -> None:
    """It exits by itself once it keeps nothing."""
    for _ in polling(10):
        if keeper_files(home).pid() is None or any(
            DaemonFiles.running_or_kept(home, role) for role in ("server", "agent")
        ):
            return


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
