"""A real agent's daemon, in a process of its own, on a `LocalServer`."""

import os
import sys
from contextlib import suppress
from typing import Any

import yaml
from twisted.internet.defer import Deferred
from twisted.internet.error import ProcessExitedAlready
from twisted.internet.protocol import ProcessProtocol
from twisted.python.failure import Failure

from culture.config.declarations import AGENT_FILE
from culture.net.interfaces import IReactor
from culture.testing.local_server import LocalServer
from culture.testing.programs import ProgramSetup, scrubbed_environment
from culture.testing.waiting import wait_until

MAX_LOG_BYTES = 1024 * 1024
START_SECONDS = 120
STOP_SECONDS = 30
_TWISTD = (sys.executable, "-P", "-c", "from twisted.scripts.twistd import run; run()")


class LocalAgent(ProcessProtocol):
    """It starts at once, works in ``directory``, and has no supervisor. ``keys`` are its config."""

    def __init__(
        self, reactor: IReactor, server: LocalServer, setup: ProgramSetup, name: str, **keys: Any
    ) -> None:
        self.nick = f"{server.machine.server.name}-{name}"
        self._server = server
        self._reactor = reactor
        self._log = b""
        self._ended: Deferred[None] = Deferred()
        # Beside the Culture home, since an agent may not read what is inside it.
        root = server.home.root.parent / "agents" / name
        self.directory = root / "project"
        self.directory.mkdir(parents=True)
        (self.directory / AGENT_FILE).write_text(yaml.safe_dump(setup.agent_entry(name, **keys)))
        machine = {
            "server": {"name": server.machine.server.name, "port": server.port},
            "agents": {name: str(self.directory)},
            "supervisor": {"enabled": False},
            "sleep_start": "off",
        }
        config = root / "server.yaml"
        config.write_text(yaml.safe_dump(machine))
        environment = scrubbed_environment(root / "home") | {
            "CULTURE_HOME": str(server.home.root),
            "XDG_RUNTIME_DIR": str(root),
            # So that it finds the same backends as the test does.
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        command = [
            *_TWISTD,
            "--nodaemon",
            "--pidfile=",
            "culture-agent",
            f"--config={config}",
            name,
        ]
        reactor.spawnProcess(self, command[0], command, environment, str(root))

    @property
    def log(self) -> str:
        """The end of what the daemon has printed."""
        return self._log.decode(errors="replace")

    async def until_joined(self) -> None:
        """Wait until it is in a channel. From then on it misses no request."""

        def has_joined() -> bool:
            if self._ended.called:
                raise AssertionError(f"{self.nick} did not start:\n{self.log}")
            member = self._server.server.network.member_named(self.nick)
            return member is not None and bool(member.channels)

        await wait_until(self._reactor, has_joined, f"{self.nick} to join a channel", START_SECONDS)

    async def stop(self) -> None:
        self._signal("TERM")
        impatience = self._reactor.callLater(STOP_SECONDS, self._signal, "KILL")
        await self._ended
        if impatience.active():
            impatience.cancel()

    def childDataReceived(self, childFD: int, data: bytes) -> None:
        self._log = (self._log + data)[-MAX_LOG_BYTES:]

    def processExited(self, reason: Failure) -> None:
        # A program that the daemon left behind may hold the pipes open.
        assert self.transport is not None
        self._reactor.callLater(0, self.transport.loseConnection)

    def processEnded(self, reason: Failure) -> None:
        self._ended.callback(None)

    def _signal(self, name: str) -> None:
        assert self.transport is not None
        with suppress(ProcessExitedAlready):
            self.transport.signalProcess(name)
