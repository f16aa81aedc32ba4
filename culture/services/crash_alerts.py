"""The keeper's alerts, about daemons that are in no state to raise their own."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.client import actions
from culture.client.connection import connect
from culture.client.errors import Disconnected, Refused
from culture.client.registration import Login
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.net.alerts import Alerts
from culture.net.endpoints import server_endpoint
from culture.net.interfaces import IReactor
from culture.protocol.names import full_nick
from culture.services.launching import Invocation
from culture.services.logs import conceal
from culture.services.pidfile import DaemonFiles

# The server may be the daemon that is down, so the channel is tried for a while.
ATTEMPTS = 120
PAUSE_SECONDS = 5


class CrashAlerts:
    """Sends each alert by the config that its daemon was started with."""

    _log = Logger()

    def __init__(self, reactor: IReactor, home: Home, sent: Callable[[], None]) -> None:
        self._reactor = reactor
        self._home = home
        self._sent = sent
        self._sending: set[Deferred[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._sending)

    def send(self, files: DaemonFiles, invocation: Invocation, text: str) -> None:
        sending = Deferred.fromCoroutine(self._send(files, invocation, text))
        self._sending.add(sending)
        sending.addBoth(self._done, sending)

    def give_up(self) -> None:
        for sending in list(self._sending):
            sending.cancel()

    def _done(self, result: object, sending: Deferred[None]) -> object:
        self._sending.discard(sending)
        self._sent()
        return result

    async def _send(self, files: DaemonFiles, invocation: Invocation, text: str) -> None:
        options = dict(word.partition("=")[::2] for word in invocation.command)
        try:
            machine = load_machine(Path(options["--config"]) if "--config" in options else None)
        except ConfigError as error:
            self._log.error("No alert can be sent: {error}", error=str(error))
            return
        conceal(machine.webhooks.url)
        state = files.pid_file.with_suffix(".alerts")
        self._home.create(state)
        lines: list[tuple[str, str]] = []
        alerts = Alerts(
            self._reactor, machine.webhooks, files.name, state, lambda *line: lines.append(line)
        )
        alerts.startService()
        alerts.raise_alert("agent_error", text)
        with suppress(CancelledError):
            for _ in range(ATTEMPTS):
                if lines and await self._say(machine, *lines[0]):
                    lines.clear()
                if not lines and not alerts.waiting:
                    break
                await deferLater(self._reactor, PAUSE_SECONDS)
        alerts.stopService()

    async def _say(self, machine: MachineConfig, channel: str, line: str) -> bool:
        for login in self._logins(machine):
            try:
                client = await connect(
                    self._reactor, server_endpoint(self._reactor, machine), login
                )
                try:
                    await actions.join(client, channel)
                    await client.say(channel, line, notice=True)
                finally:
                    await client.close()
            except (ConfigError, Disconnected, Refused) as error:
                self._log.warn("{nick} cannot say the alert: {error}", nick=login.nick, error=error)
            else:
                return True
        return False

    def _logins(self, machine: MachineConfig) -> Iterator[Login]:
        """A guest, or else the user. The server would take the agent for a second daemon."""
        yield Login(full_nick(machine.server.name, "keeper"))
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._home.login.read_bytes())
            yield Login(full_nick(machine.server.name, stored["account"]), stored["password"])
