"""The real server, in this process, on free loopback ports."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from twisted.internet.endpoints import TCP4ClientEndpoint, connectProtocol

from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.net.interfaces import IReactor
from culture.protocol.message import Message
from culture.services.listening import ServerService
from culture.testing.lines import LineClient
from culture.testing.network import add_account, quiet_machine
from culture.testing.waiting import wait_until


class SocketClient(LineClient):
    def __init__(self, reactor: IReactor) -> None:
        super().__init__()
        self._reactor = reactor

    @classmethod
    async def connect(
        cls,
        reactor: IReactor,
        port: int,
        nick: str,
        account: bool = False,
        caps: Iterable[str] = (),
    ) -> "SocketClient":
        """A client that is logged on to any server on loopback, with an empty inbox."""
        client = cls(reactor)
        await connectProtocol(TCP4ClientEndpoint(reactor, "127.0.0.1", port), client)
        client.log_on(nick, account=account, caps=caps)
        await client.expect("376")
        await client.ask()
        return client

    async def expect(self, command: str, containing: str = "", timeout: float = 60) -> Message:
        """Wait for such a line, and take it out of the inbox."""

        def find() -> Message | None:
            wanted = (m for m in self.received if m.command == command)
            return next((m for m in wanted if containing in " ".join(m.params)), None)

        message = await wait_until(self._reactor, find, f"{command} {containing}", timeout)
        self.received.remove(message)
        return message

    async def ask(self, *lines: str) -> list[Message]:
        """Send ``lines``, and empty the inbox once they are answered."""
        self.send(*lines, "PING answered")
        await self.expect("PONG", "answered")
        return self.take()

    async def close(self) -> None:
        assert self.transport is not None
        self.transport.abortConnection()  # type: ignore[attr-defined]
        await wait_until(self._reactor, lambda: self.closed, "the connection to close")


class LocalServer:
    """It starts at once, and after a `stop`, `start` takes the same ports again."""

    def __init__(
        self,
        reactor: IReactor,
        directory: Path,
        config: ServerConfig | MachineConfig | None = None,
    ) -> None:
        machine = quiet_machine(config)
        self._reactor = reactor
        self._clients: list[SocketClient] = []
        self.home = Home(Path(directory).absolute())
        self.machine = machine
        self._configure(
            host="127.0.0.1",
            port=0,
            http_port=0,
            tls=replace(
                machine.server.tls,
                port=0,
                http_port=None if machine.server.tls.http_port is None else 0,
            ),
            data_dir=Path(directory).absolute() / "data",
        )
        self.start()

    def start(self) -> None:
        self.service = ServerService(self._reactor, self.machine, self.home)
        self.service.startService()
        self.server = self.service.chat
        self.port, self.http_port, self.tls_port = (
            self.service.addresses[name] for name in ("port", "http_port", "tls_port")
        )
        self.https_port = self.service.addresses["https_port"]
        tls = replace(self.machine.server.tls, port=self.tls_port or 0)
        tls = replace(tls, http_port=self.https_port or tls.http_port)
        self._configure(port=self.port, http_port=self.http_port, tls=tls)

    async def stop(self) -> None:
        while self._clients:
            await self._clients.pop().close()
        if stopping := self.service.stopService():
            await stopping

    def add_account(self, name: str, agent: bool = False, owner: bool = False) -> None:
        add_account(self.server.accounts, name, agent, owner)

    def endpoint(self) -> TCP4ClientEndpoint:
        return TCP4ClientEndpoint(self._reactor, "127.0.0.1", self.port)

    async def client(
        self, nick: str, account: bool = False, caps: Iterable[str] = (), join: str = ""
    ) -> SocketClient:
        if account and self.server.accounts.find(nick) is None:
            self.add_account(nick)
        client = await SocketClient.connect(self._reactor, self.port, nick, account, caps)
        self._clients.append(client)
        if join:
            await client.ask(f"JOIN {join}")
        return client

    def _configure(self, **changes: Any) -> None:
        self.machine = replace(self.machine, server=replace(self.machine.server, **changes))
