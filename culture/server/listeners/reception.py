"""Every open connection, and the limit on those from one address."""

from collections import Counter

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime

from culture.config.server import Limits
from culture.server.core.callers import Caller, Proxies
from culture.server.core.origins import machine_of
from culture.server.listeners.connection import Carrier, Connection
from culture.server.listeners.dispatch import Dispatcher
from culture.server.listeners.keepalive import CoarseTimers
from culture.server.store.local_peers import LocalPeers

_GOODBYE_SECONDS = 1


class Reception:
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
