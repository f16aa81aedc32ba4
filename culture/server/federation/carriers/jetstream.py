"""The NATS carrier: every server on the stream is a peer, found by its greeting."""

from collections import deque
from contextlib import suppress
from functools import partial
from itertools import cycle
from random import sample

from twisted.internet.defer import CancelledError, Deferred, execute
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.config.mesh import Nats
from culture.net.asyncio_bridge import AsyncioBridge
from culture.net.failures import explain
from culture.net.interfaces import IReactor
from culture.protocol.names import fold
from culture.server.core.features import Feature
from culture.server.federation.carriers.nats_session import NatsSession
from culture.server.federation.carriers.retrying import Retrying
from culture.server.federation.mesh import Mesh, Unlinkable
from culture.server.federation.peer import Peer
from culture.server.federation.wire import shapes
from culture.server.federation.wire.checks import Malformed
from culture.sqlite import StorageFault

# A server that has not been heard from for this long is forgotten at the next start.
REMEMBERED_SECONDS = 90 * 86400
_log = Logger()


class _NatsPipe:
    def __init__(self, bridge: AsyncioBridge, session: NatsSession, peer: str) -> None:
        self._bridge = bridge
        self._session = session
        self._peer = peer
        self.largest_signal = session.max_payload

    def send(self, frame: bytes) -> Deferred[None]:
        room: Deferred[None] = Deferred()
        stored = self._bridge.run(self._session.store(self._peer, frame))
        stored.addBoth(lambda outcome: room.callback(None) if outcome is True else None)
        return room

    def signal(self, frame: bytes) -> None:
        self._bridge.run(self._session.signal(self._peer, frame)).addErrback(lambda _: None)

    def give_up(self, reason: str) -> None:
        """The stream goes on taking its frames."""


class JetStream(Feature):
    def __init__(self, reactor: IReactor, mesh: Mesh, config: Nats, password: str | None) -> None:
        """Make it after the direct links, whose peers it leaves to them."""
        self._reactor = reactor
        self._mesh = mesh
        self._config = config
        self._password = password
        self._urls = cycle(sample(config.servers, len(config.servers)))
        self._peers: dict[str, Peer] = {}
        self._logged: deque[str] = deque(maxlen=20)  # Each fault of an outage is logged once.
        self._ready: NatsSession | None = None
        self._retrying = Retrying(reactor, mesh.replica.heartbeat, self._connect)
        for mark in mesh.replica.progress.all():
            if mesh.replica.running.seconds() - mark.heard_at < REMEMBERED_SECONDS:
                self._meet(mark.name)

    def start(self) -> None:
        self._bridge = AsyncioBridge(self._reactor)
        self._mesh.report("nats", "NATS: not connected yet")
        self._retrying.now()

    async def stop(self) -> None:
        self._retrying.stop()
        session, self._ready = self._ready, None
        for peer in self._peers.values():
            peer.pulse(leaving=True)
            peer.detach()
        if session is not None:
            await self._bridge.run(session.flush())
        await self._bridge.close()

    def _connect(self) -> None:
        replica, bridge = self._mesh.replica, self._bridge

        async def deliver(kind: str, sender: str, data: bytes) -> None:
            await bridge.ask(partial(execute, self._received, kind, sender, data))

        session = NatsSession(
            self._config, self._password, replica.name, replica.heartbeat, deliver
        )
        ready = partial(bridge.tell, self._connected, session)
        url = next(self._urls)
        bridge.run(session.run(url, ready)).addErrback(self._disconnected, url)

    def _connected(self, session: NatsSession) -> None:
        if self._retrying.stopped:
            return
        _log.info("Connected to NATS")
        self._mesh.report("nats", None)
        self._logged.clear()
        self._ready = session
        for peer in self._peers.values():
            peer.attach(_NatsPipe(self._bridge, session, peer.name))

    def _disconnected(self, failure: Failure, url: str) -> None:
        if self._retrying.stopped or failure.check(CancelledError):
            return
        self._ready = None
        for peer in self._peers.values():
            peer.detach()
        why = f"{url}: {explain(failure).removeprefix('nats: ')}"
        self._mesh.report("nats", f"NATS: {why}")
        if why not in self._logged:
            self._logged.append(why)
            _log.warn("Cannot use NATS: {why}", why=why)
        self._retrying.later()

    def _received(self, kind: str, sender: str, data: bytes) -> None:
        if self._retrying.stopped:
            return
        if sender not in self._mesh.peers:
            # A pulse may come before the greeting that spells the name.
            name = data.decode(errors="replace") if kind == "hello" else sender
            with suppress(Malformed, StorageFault):
                self._meet(shapes.server(name if fold(name) == sender else fold(sender)))
        if kind != "hello" and sender in self._peers:
            with _log.failuresHandled("In a frame from {peer}", peer=sender):
                self._peers[sender].received(data)

    def _meet(self, name: str) -> None:
        if fold(name) in self._mesh.peers:
            return
        try:
            peer = self._peers[fold(name)] = self._mesh.add(name, self._config.trust_in(name))
        except Unlinkable as why:
            if self._mesh.report(fold(name), f"{name} is refused: {why}"):
                _log.warn("Refusing {name}: {why}", name=name, why=why)
            return
        if self._ready is not None:
            peer.attach(_NatsPipe(self._bridge, self._ready, peer.name))
