"""The real server, on a fake clock, with no sockets or threads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from twisted.internet.address import IPv4Address
from twisted.internet.defer import Deferred, fail, succeed
from twisted.internet.error import ConnectionRefusedError
from twisted.internet.interfaces import (
    IProtocol,
    IProtocolFactory,
    IReactorTime,
    IStreamClientEndpoint,
)
from twisted.internet.task import Clock, deferLater
from zope.interface import implementer

from culture.config.home import Home
from culture.config.machine import SYSTEM_BOTS, MachineConfig, SystemBot
from culture.config.server import ServerConfig
from culture.net.interfaces import IReactor
from culture.protocol.message import Message
from culture.server.core.origins import Origins, peer_address
from culture.server.listeners.http import WebSite
from culture.server.listeners.irc import AgentIRC
from culture.server.store.accounts import Accounts
from culture.server.store.local_peers import LocalPeers
from culture.server.store.passwords import FEWEST_ITERATIONS, Verifier
from culture.server.store.workers import Workers
from culture.services.chat.wiring import make_server
from culture.testing.lines import PASSWORD, LineClient
from culture.testing.wires import OWN_USERS_PORT, Wire

_MAX_ROUNDS = 100_000


def add_account(accounts: Accounts, name: str, agent: bool = False, owner: bool = False) -> None:
    """With `PASSWORD`, hashed cheaply."""
    accounts.add(name, Verifier.of(PASSWORD, FEWEST_ITERATIONS), agent=agent, owner=owner)


def quiet_machine(config: ServerConfig | MachineConfig | None) -> MachineConfig:
    """With no ``config``, the server is ``spark``. A system bot runs only if it is asked for."""
    config = config or ServerConfig(name="spark")
    machine = config if isinstance(config, MachineConfig) else MachineConfig(server=config)
    off = dict.fromkeys(SYSTEM_BOTS, SystemBot(enabled=False))
    return replace(machine, system_bots={**off, **machine.system_bots})


class _NextTurn(Workers):
    """Work is done in the clock's next turn, in place of a thread."""

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock

    def run(self, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Deferred[Any]:
        return deferLater(self._clock, 0, work, *args, **kwargs)

    async def stop(self) -> None:
        await deferLater(self._clock, 0)


class _PeersByPort(LocalPeers):
    """In memory there is no kernel to ask, so a wire's port says whose it is."""

    async def is_own_user(self, peer: Any, host: Any) -> bool:
        return peer_address(peer.host).is_loopback and peer.port == OWN_USERS_PORT


@implementer(IStreamClientEndpoint)
@dataclass(frozen=True)
class _StrangersEndpoint:
    network: "MemoryNetwork"

    def connect(self, protocolFactory: IProtocolFactory) -> Deferred[IProtocol]:
        return self.network.connect(protocolFactory, stranger=True)


class MemoryClient(LineClient):
    """Whatever it sends has been answered by the time that the call returns."""

    wire: Wire

    def __init__(self, pump: Callable[[], None]) -> None:
        super().__init__()
        self._pump = pump

    def write(self, data: bytes) -> None:
        super().write(data)
        self._pump()

    def ask(self, *lines: str) -> list[Message]:
        """Send ``lines``, and return just what came after."""
        self.take()
        self.send(*lines)
        return self.take()


@implementer(IStreamClientEndpoint)
class MemoryNetwork:
    """
    It starts at once. With no ``config``, the server is ``spark``.

    A client on loopback runs as the server's own OS user, or with ``stranger`` as another one.
    """

    def __init__(
        self,
        clock: Clock,
        directory: Path,
        config: ServerConfig | MachineConfig | None = None,
        home: Home | None = None,
    ) -> None:
        machine = quiet_machine(config)
        self.clock = clock
        self.home = home or Home(Path(directory).absolute())
        data_dir = Path(directory).absolute() / "data"
        self.machine = replace(machine, server=replace(machine.server, data_dir=data_dir))
        self.wires: list[Wire] = []
        self.running = False
        self.start()

    def start(self) -> None:
        # With no sockets and no threads, the server asks its reactor only for the time.
        self.server = make_server(
            cast(IReactor, self.clock), self.machine, self.home, _NextTurn, make_peers=_PeersByPort
        )
        self.server.start()
        self.running = True

    def stop(self) -> None:
        if not self.running:
            return
        self.running = False
        stopped = Deferred.fromCoroutine(self.server.stop())
        self.pump()
        self.cut()
        assert stopped.called, "the server did not stop"

    def add_account(self, name: str, agent: bool = False, owner: bool = False) -> None:
        add_account(self.server.accounts, name, agent, owner)

    def endpoint(self, stranger: bool = False) -> IStreamClientEndpoint:
        return _StrangersEndpoint(self) if stranger else self

    def connect(
        self, protocolFactory: IProtocolFactory, stranger: bool = False
    ) -> Deferred[IProtocol]:
        if not self.running:
            return fail(ConnectionRefusedError())
        protocol = protocolFactory.buildProtocol(IPv4Address("TCP", "127.0.0.1", 6667))
        assert protocol is not None
        self.wires.append(Wire(protocol, AgentIRC(self.server.reception), stranger=stranger))
        return succeed(protocol)

    def connection(self, address: str = "127.0.0.1", stranger: bool = False) -> MemoryClient:
        """A client that has sent nothing yet."""
        client = MemoryClient(self.pump)
        client.wire = Wire(client, AgentIRC(self.server.reception), address, stranger)
        self.wires.append(client.wire)
        self.pump()
        return client

    def connect_web(self, protocol: IProtocol, address: str = "127.0.0.1") -> Wire:
        """Connect ``protocol`` to the HTTP listener, which has webhooks and files but no page."""
        server = self.server
        site = WebSite(server.reception, Origins(server.config), server.web_root)
        channel = site.buildProtocol(IPv4Address("TCP", address, OWN_USERS_PORT))
        self.wires.append(Wire(protocol, channel, address))
        return self.wires[-1]

    def client(
        self,
        nick: str,
        account: bool = False,
        caps: Iterable[str] = (),
        join: str = "",
        stranger: bool = False,
    ) -> MemoryClient:
        """A client that is logged on, with an empty inbox. Its account is made if need be."""
        if account and self.server.accounts.find(nick) is None:
            self.add_account(nick)
        client = self.connection(stranger=stranger)
        client.log_on(nick, account=account, caps=caps)
        if join:
            client.send(f"JOIN {join}")
        welcome = client.take()
        assert any(message.command == "001" for message in welcome), welcome
        return client

    def cut(self) -> None:
        for wire in list(self.wires):
            wire.cut()
        self.pump()

    def pump(self) -> None:
        """Move bytes and make due calls, until all is quiet."""
        for _ in range(_MAX_ROUNDS):
            moved = [wire.pump() for wire in list(self.wires)]
            self.wires[:] = [wire for wire in self.wires if not wire.closed]
            if self._next_call() <= self.clock.seconds():
                self.clock.advance(0)
            elif not any(moved):
                return
        raise AssertionError("the network never fell quiet")

    def advance(self, seconds: float) -> None:
        """Let time pass, from one timer to the next."""
        end = self.clock.seconds() + seconds
        self.pump()
        while self.clock.seconds() < end:
            self.clock.rightNow = min(end, self._next_call())
            self.pump()

    def _next_call(self) -> float:
        return min((call.getTime() for call in self.clock.getDelayedCalls()), default=float("inf"))
