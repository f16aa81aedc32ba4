"""A client's connection, whatever carries it: its lines run one at a time, in order."""

from collections import Counter, deque
from collections.abc import Coroutine, Iterable
from typing import Any, Protocol

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IProtocol, IReactorTime
from twisted.internet.task import deferLater

from culture.config.server import Limits
from culture.protocol.message import Message
from culture.server.core.allowance import Allowance
from culture.server.core.callers import Caller, Proxies
from culture.server.core.members import Session
from culture.server.core.origins import machine_of
from culture.server.core.replies import Reply
from culture.server.listeners.dispatch import Dispatcher
from culture.server.listeners.keepalive import CoarseTimers, Keepalive, Timer
from culture.server.listeners.sendqueue import SendQueue
from culture.server.store.local_peers import LocalPeers

# How long a client that is being dropped has to read the reason.
_GOODBYE_SECONDS = 1
LINGER_SECONDS = 10
# A line of a multiline message counts for this much of a command against the rate limit.
_BATCHED_LINE_COST = 0.02


class Carrier(Protocol):
    """TCP, TLS or a WebSocket."""

    transport: Any

    def handle(self, message: Message, reply: Reply) -> Coroutine[Any, Any, None] | None:
        """Carry out a command whose turn has come. Returns what is left to do."""

    def send(self, data: bytes) -> None:
        """Send whole lines."""

    def hang_up(self) -> None:
        """Close, once what was sent has gone."""

    def hand_over(self, protocol: IProtocol) -> None:
        """Let ``protocol`` have the transport."""


class Connection:
    def __init__(self, reception: "Reception", carrier: Carrier, host: str, caller: Caller) -> None:
        limits = reception.limits
        self.session = Session(self, host, caller.loopback, caller.secure)
        self.limited = not (caller.loopback and limits.exempt_loopback)
        self._reception = reception
        self._carrier = carrier
        self._queue = SendQueue(carrier.send, limits.send_queue_bytes, self._overflowed)
        self._keepalive = Keepalive(reception.timers, limits, self.session)
        self._rate = Allowance(limits.burst_lines, limits.lines_per_second, reception.timers.now())
        self._inbox: deque[bytes] | None = None
        self._working = False
        self._busy = False  # Waiting for a command, or for the rate limit.
        self._paused = False
        self._delay: Deferred[None] | None = None
        self._lingering: Timer | None = None
        self._gone: tuple[str, bool] | None = None
        carrier.transport.registerProducer(self._queue, True)

    def received(self, lines: Iterable[bytes]) -> None:
        if self._inbox is None:
            self._inbox = deque()
        self._inbox.extend(lines)
        self._work()

    def lost(self, clean: bool) -> None:
        """The carrier has closed. Lines that it brought before are still carried out."""
        self._gone = ("Connection closed" if clean else "Connection lost", clean)
        self._queue.stopProducing()
        if self._lingering is not None:
            self._lingering.cancel()
        self._work()

    def write(self, data: bytes) -> None:
        self._queue.write(data)

    def probe(self) -> None:
        self._keepalive.probe()

    async def is_own_user(self) -> bool:
        if not self.session.loopback or self._gone is not None:
            return False
        transport = self._carrier.transport
        return await self._reception.peers.is_own_user(transport.getPeer(), transport.getHost())

    def close(self, reason: str) -> None:
        if self.session.closed:
            return
        self._end(reason, clean=False)
        if self._gone is not None:
            self._reception.forget(self)
            return
        self._queue.finish(Message("ERROR", (reason,), trailing=True).encode() + b"\r\n")
        self._lingering = self._reception.timers.after(LINGER_SECONDS, self.abort)
        self._carrier.transport.unregisterProducer()
        self._carrier.hang_up()

    def hand_over(self, protocol: IProtocol) -> None:
        self._end("Linked", clean=True)
        if self._gone is None:
            self._pause(False)
            self._gone = ("Linked", True)
            self._carrier.transport.unregisterProducer()
            self._carrier.hand_over(protocol)

    def abort(self) -> None:
        if self._gone is None:
            self._carrier.transport.abortConnection()

    def _overflowed(self) -> None:
        # Not from inside a fan-out, which is going through the channel's members.
        self._reception.clock.callLater(0, self.close, "Send queue exceeded: reading too slowly")

    def _end(self, reason: str, clean: bool) -> None:
        self.session.closed = True
        self._keepalive.stop()
        self._reception.dispatcher.end(self.session, reason, clean)
        if self._delay is not None:
            self._delay.cancel()

    def _work(self) -> None:
        if self._working:
            return
        self._working = True
        while self._inbox and not (self._busy or self.session.closed):
            self._keepalive.heard()
            if (waiting := self._next(self._inbox)) is not None:
                self._busy = True
                waiting.addBoth(self._continue)
        self._working = False
        self._settle()

    def _continue(self, _: object) -> None:
        self._busy, self._delay = False, None
        self._work()

    def _next(self, inbox: deque[bytes]) -> Deferred[None] | None:
        dispatcher = self._reception.dispatcher
        if not self.limited:
            return dispatcher.run(inbox.popleft(), self.session, self._carrier.handle)
        clock = self._reception.clock
        if seconds := self._rate.wait(clock.seconds()):
            self._delay = deferLater(clock, seconds)
            return self._delay
        batched = self.session.batched_lines
        waiting = dispatcher.run(inbox.popleft(), self.session, self._carrier.handle)
        self._rate.spend(1 if self.session.batched_lines == batched else _BATCHED_LINE_COST)
        return waiting

    def _settle(self) -> None:
        if self.session.closed or not self._inbox:
            self._inbox = None  # Most connections are idle, and a deque is large.
        if self._gone is None:
            self._pause(self._inbox is not None)
        elif self.session.closed:
            self._reception.forget(self)
        elif not self._busy:
            self._end(*self._gone)
            self._reception.forget(self)

    def _pause(self, paused: bool) -> None:
        """Lines that must wait do so in the client's socket, where they cost nothing."""
        if paused != self._paused:
            self._paused = paused
            transport = self._carrier.transport
            (transport.pauseProducing if paused else transport.resumeProducing)()


class Reception:
    """Every open connection, what they share, and the limit on those from one address."""

    def __init__(
        self,
        clock: IReactorTime,
        limits: Limits,
        dispatcher: Dispatcher,
        peers: LocalPeers,
        proxies: Proxies,
    ) -> None:
        self.clock = clock
        self.limits = limits
        self.dispatcher = dispatcher
        self.peers = peers
        self.proxies = proxies
        self.timers = CoarseTimers(clock)
        self._connections: dict[Connection, str] = {}
        self._counts: Counter[str] = Counter()
        self._emptied: Deferred[None] | None = None

    def __len__(self) -> int:
        return len(self._connections)

    def admit(self, carrier: Carrier, caller: Caller) -> Connection:
        host = f"0{caller.host}" if caller.host.startswith(":") else caller.host
        connection = Connection(self, carrier, host, caller)
        self._connections[connection] = origin = machine_of(host)
        self._counts[origin] += connection.limited
        if self._emptied is not None:
            connection.close("The server is stopping")
        elif connection.limited and self._counts[origin] > self.limits.connections_per_address:
            connection.close("Too many connections from your address")
        return connection

    def forget(self, connection: Connection) -> None:
        if (origin := self._connections.pop(connection, None)) is None:
            return
        self._counts[origin] -= connection.limited
        if not self._counts[origin]:
            del self._counts[origin]
        if self._emptied is not None and not self._connections and not self._emptied.called:
            self._emptied.callback(None)

    async def close(self) -> None:
        self._emptied = Deferred()
        if not self._connections:
            return
        impatience = self.clock.callLater(_GOODBYE_SECONDS, self._abort_all)
        for connection in list(self._connections):
            connection.close("The server is stopping")
        await self._emptied
        if impatience.active():
            impatience.cancel()

    def _abort_all(self) -> None:
        for connection in list(self._connections):
            connection.abort()
