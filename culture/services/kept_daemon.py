"""One daemon that is started again whenever it crashes."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.error import ProcessExitedAlready, ProcessTerminated
from twisted.internet.protocol import ProcessProtocol
from twisted.internet.task import deferLater
from twisted.python.failure import Failure
from twisted.runner.procmon import LoggingProtocol, ProcessMonitor

from culture.config.secrets import masked, secrets_in
from culture.net.interfaces import IReactor
from culture.services.launching import Invocation, command_of, invocation_of
from culture.services.pidfile import DaemonFiles
from culture.services.strays import ending_strays

# This many crashes are a loop, if no run between them lasted for `STEADY_SECONDS`.
LOOP_CRASHES = 5
STEADY_SECONDS = 600
POLL_SECONDS = 0.1
MAX_OUTPUT_BYTES = 8000


class _Child(ProcessProtocol):
    """Collects what a daemon prints before its log is open."""

    def __init__(self) -> None:
        self.output = b""
        self.ended: Deferred[Any] = Deferred()

    def childDataReceived(self, childFD: int, data: bytes) -> None:
        self.output = (self.output + data)[-MAX_OUTPUT_BYTES:]

    def processEnded(self, reason: Failure) -> None:
        self.ended.callback(reason.value)


class KeptDaemon(ProcessMonitor):
    """
    A monitor of one daemon.

    `ProcessMonitor` decides when to start it again. This class decides whether to, and can also
    watch a daemon that an earlier keeper started. Stopping the service leaves the daemon running.

    That needs the base class's undocumented ``protocols``, ``timeStarted`` and ``restart``.
    tests/services/test_kept_daemon.py fails if Twisted changes them.
    """

    threshold = 20
    minRestartDelay = 1
    maxRestartDelay = 30

    def __init__(
        self,
        reactor: IReactor,
        files: DaemonFiles,
        invocation: Invocation,
        alert: Callable[[DaemonFiles, Invocation, str], object],
        finished: Callable[["KeptDaemon"], None],
    ) -> None:
        """``finished`` is called once the daemon is kept no more."""
        super().__init__(reactor)
        self.files = files
        self.failure: tuple[int, str] | None = None  # The status and the words of the last end.
        self._spawner = reactor
        self._invocation = invocation
        self._alert = alert
        self._finished = finished
        self._child: _Child | None = None
        self._child_lives = DeferredLock()
        self._has_been_up = False
        self._crashes = 0
        self._mark = files.mark_kept()
        self.addProcess(files.name, list(invocation.command))

    @property
    def is_between_runs(self) -> bool:
        return not self.protocols

    async def until_up(self) -> bool:
        """Whether the daemon came up, in this run."""
        while self.running and not self.is_between_runs:
            if self.files.facts() is not None:
                self._has_been_up = True
                return True
            await deferLater(self._spawner, POLL_SECONDS / 2)
        return False

    def stopService(self) -> None:
        if self.running:
            Service.stopService(self)
            for call in self.restart.values():
                if call.active():
                    call.cancel()
            self.files.unmark_kept(self._mark)
            self._finished(self)

    async def release(self) -> None:
        """Keep it no more. A run that has no pid file yet is ended: no command could find it."""
        self.stopService()
        if self._child and self._child.transport and self.files.pid() is None:
            with suppress(ProcessExitedAlready):
                self._child.transport.signalProcess("KILL")
            await self._child_lives.run(lambda: None)

    def startProcess(self, name: str) -> None:
        protocol = self.protocols[name] = LoggingProtocol()
        protocol.service, protocol.name = self, name
        protocol.connectionMade()
        self.timeStarted[name] = self._spawner.seconds()
        Deferred.fromCoroutine(self._run(protocol))

    async def _run(self, protocol: LoggingProtocol) -> None:
        crash: str | None = "the keeper could not run it; see the keeper's log"
        with self.log.failuresHandled("Running {name}", name=self.files.name):
            crash = await (self._spawn() if self.files.pid() is None else self._watch())
        with self.log.failuresHandled("Ending what {name} left", name=self.files.name):
            # At once: its working directory is free now, and another agent may be starting there.
            if self.files.role == "agent":
                for pause in ending_strays(self.files.home, self.files.name):
                    await deferLater(self._spawner, pause)
        if crash is None or not self._has_been_up:
            self.stopService()
        elif self.running:
            self._count(crash)
        protocol.processEnded(Failure(ProcessTerminated()))

    async def _spawn(self) -> str | None:
        """Run the daemon until it ends. Returns what happened, if that was a crash."""
        command, environment = self._invocation.command, self._invocation.environment
        directory = self._invocation.directory
        child = _Child()
        earlier_exit = self.files.history()["last_exit"]
        try:
            self._spawner.spawnProcess(
                child,
                command[0],
                command,
                env=environment,
                path=directory if os.path.isdir(directory) else str(self.files.home.root),
            )
        except OSError as error:
            self.failure = 1, f"it could not be run: {error}"
            return self.failure[1]
        self._child = child
        end = await self._child_lives.run(lambda: child.ended)
        self._child = None
        if self.running and self.files.pid() is not None:  # Another was started meanwhile.
            return await self._watch()
        output = masked(child.output.decode(errors="replace").strip(), secrets_in(environment))
        if end.signal:
            cause = f"it was killed by {_signal_name(end.signal)}"
        else:
            cause = f"it exited with status {end.exitCode}"
        self.failure = end.exitCode or 1, output or cause
        self.log.info("{name}: {cause} {output}", name=self.files.name, cause=cause, output=output)
        gave_its_reason = self.files.history()["last_exit"] != earlier_exit  # `exit_for_good`
        if end.exitCode == os.EX_CONFIG and output and not gave_its_reason:
            self.files.record_exit(output)
            if self._has_been_up:
                self._alert(self.files, self._invocation, f"cannot start again: {output}")
        asked = end.signal in (signal.SIGTERM, signal.SIGINT)
        return None if asked or end.exitCode in (os.EX_OK, os.EX_CONFIG) else cause

    async def _watch(self) -> str | None:
        """As `_spawn`, for a daemon that is not our child, and so has no status to read."""
        self._has_been_up = True
        while self.running and (pid := self.files.pid()) is not None:
            if (invocation := invocation_of(self.files)) is not None:
                self._invocation = invocation
            elif command_of(self.files):
                return None  # Another manager has taken over.
            await deferLater(self._spawner, POLL_SECONDS)
            while self.running and self.files.pid() == pid:
                await deferLater(self._spawner, POLL_SECONDS)
        # A daemon that stops of its own accord takes its pid file away.
        return "it was killed, or crashed" if self.files.pid_file.exists() else None

    def _count(self, crash: str) -> None:
        self.log.warn("{name} will be started again: {crash}", name=self.files.name, crash=crash)
        self.files.record_exit(crash, restarting=True)
        lasted = self._spawner.seconds() - self.timeStarted[self.files.name]
        self._crashes = 1 if lasted >= STEADY_SECONDS else self._crashes + 1
        if self._crashes == LOOP_CRASHES:
            self._alert(
                self.files,
                self._invocation,
                f"has crashed {LOOP_CRASHES} times in a row; the last time, {crash}. "
                f"It is still being restarted. See {self.files.log}",
            )


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
