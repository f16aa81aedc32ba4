"""
``twistd culture-keeper``: the one process of a home that restarts its daemons.

A command sends it one order on a socket, as a line of JSON, and gets one line back. It exits when
it has nothing left to keep.
"""

import json
import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from twisted.application.service import IService, MultiService
from twisted.internet.defer import Deferred
from twisted.internet.error import ReactorNotRunning
from twisted.internet.protocol import Factory
from twisted.logger import Logger
from twisted.protocols.basic import LineOnlyReceiver
from twisted.python import usage
from twisted.python.failure import Failure

from culture.config.home import Home
from culture.net.interfaces import IReactor
from culture.services.daemon import Daemon
from culture.services.launching import KEEPER_SOCKET, Invocation, invocation_of, keeper_files
from culture.services.pidfile import DaemonFiles

if TYPE_CHECKING:
    from culture.services.crash_alerts import CrashAlerts
    from culture.services.kept_daemon import KeptDaemon

# How long a new keeper waits for the command that started it.
FIRST_ORDER_SECONDS = 30


class Options(usage.Options):
    """It has none."""


class _Orders(LineOnlyReceiver):
    delimiter = b"\n"
    MAX_LENGTH = 16 * 2**20  # More than an environment can be.

    def __init__(self, keeper: "Keeper") -> None:
        self._keeper = keeper

    def lineReceived(self, line: bytes) -> None:
        Deferred.fromCoroutine(self._keeper.obey(line)).addErrback(_refusal).addCallback(
            self._reply
        )

    def _reply(self, reply: dict[str, object]) -> None:
        self.sendLine(json.dumps(reply).encode())

    def connectionMade(self) -> None:
        self._keeper.callers += 1

    def connectionLost(self, reason: object = None) -> None:
        self._keeper.callers -= 1
        self._keeper.exit_if_idle()


def _refusal(failure: Failure) -> dict[str, object]:
    return {"status": 1, "error": f"the keeper failed: {failure.getErrorMessage()}"}


class Keeper(MultiService):
    """Keeps the daemons that it is told to, and those that an earlier keeper left running."""

    _log = Logger()

    def __init__(self, reactor: IReactor, home: Home) -> None:
        super().__init__()
        self.callers = 0
        self._reactor = reactor
        self._home = home
        self._kept: dict[object, KeptDaemon] = {}
        self._alerts: CrashAlerts | None = None

    def startService(self) -> None:
        super().startService()
        # Daemons inherit this, so the signal cannot end one that has not got to its handler yet.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
        os.chdir(self._home.pids)
        with suppress(FileNotFoundError):
            os.unlink(KEEPER_SOCKET)
        factory: Factory[Any] = Factory.forProtocol(lambda: _Orders(self))
        factory.noisy = False
        self._reactor.listenUNIX(KEEPER_SOCKET, factory, mode=0o600)
        self._reactor.callLater(FIRST_ORDER_SECONDS, self.exit_if_idle)

    def stopService(self) -> Deferred[object]:
        stopped: Deferred[object] = super().stopService()
        for daemon in list(self._kept.values()):
            daemon.stopService()
        return stopped

    def exit_if_idle(self) -> None:
        if not (self._kept or self.callers or (self._alerts and self._alerts.is_busy)):
            with suppress(ReactorNotRunning):
                self._reactor.stop()

    async def obey(self, line: bytes) -> dict[str, object]:
        """The reply is empty, or has an exit ``status`` and an ``error``."""
        order = json.loads(line)
        if order["verb"] == "adopt":
            self._adopt()
            return {}
        files = DaemonFiles(self._home, order["role"], order["name"])
        if order["verb"] == "start":
            self._adopt()
            return await self._start(files, Invocation(**order["invocation"]))
        if daemon := self._kept.get(files.pid_file):
            await daemon.release()
        if not self._kept and self._alerts:
            self._alerts.give_up()
        return {}

    async def _start(self, files: DaemonFiles, invocation: Invocation) -> dict[str, object]:
        daemon = self._kept.get(files.pid_file)
        if daemon is None or daemon.is_between_runs:
            if daemon is not None:
                daemon.stopService()
            files.forget_exits()
            daemon = self._keep(files, invocation)
        if await daemon.until_up():
            return {}
        status, error = daemon.failure or (1, "it was stopped")
        return {"status": status, "error": error}

    def _adopt(self) -> None:
        for role in ("server", "agent"):
            for files in DaemonFiles.running(self._home, role):
                if files.pid_file not in self._kept and (invocation := invocation_of(files)):
                    self._keep(files, invocation)

    def _keep(self, files: DaemonFiles, invocation: Invocation) -> "KeptDaemon":
        # Importing procmon installs a reactor, and twistd must first get to choose one.
        from culture.services.kept_daemon import KeptDaemon

        self._log.info("Keeping the {role} {name}", role=files.role, name=files.name)
        daemon = KeptDaemon(self._reactor, files, invocation, self._alert, self._forget)
        self._kept[files.pid_file] = daemon
        daemon.startService()
        return daemon

    def _forget(self, daemon: "KeptDaemon") -> None:
        del self._kept[daemon.files.pid_file]
        self.exit_if_idle()

    def _alert(self, files: DaemonFiles, invocation: Invocation, text: str) -> None:
        self._log.error("{name} {text}", name=files.name, text=text)
        with self._log.failuresHandled("Raising an alert"):
            if self._alerts is None:
                # Most keepers never need it, and it costs memory.
                from culture.services.crash_alerts import CrashAlerts

                self._alerts = CrashAlerts(self._reactor, self._home, self.exit_if_idle)
            self._alerts.send(files, invocation, text)


def makeService(options: Options) -> IService:
    from culture.net.reactor import reactor

    files = keeper_files(Home.locate())
    daemon = Daemon(files.home, files.role, files.name)
    Keeper(reactor, files.home).setServiceParent(daemon)
    return daemon
