"""Two protocols joined in memory, with the flow control of a socket."""

from typing import Any

from twisted.internet.address import IPv4Address
from twisted.internet.error import ConnectionAborted, ConnectionDone, ConnectionLost
from twisted.internet.interfaces import IProtocol
from twisted.internet.testing import StringTransport
from twisted.python.failure import Failure

_SOCKET_BUFFER_BYTES = 65536
# The port of a client tells which OS user it stands for.
OWN_USERS_PORT, STRANGERS_PORT = 50000, 50001


class _End(StringTransport):
    def __init__(self, protocol: IProtocol, peer: str, port: int = OWN_USERS_PORT) -> None:
        super().__init__(peerAddress=IPv4Address("TCP", peer, port), lenient=True)
        self.protocol = protocol
        self.aborted = False
        self.full = False

    def write(self, data: bytes) -> None:
        super().write(data)
        if self.producer is not None and self.io.tell() > _SOCKET_BUFFER_BYTES:
            self.full = True
            self.producer.pauseProducing()

    def unregisterProducer(self) -> None:
        self.producer = None

    def abortConnection(self) -> None:
        self.aborted = self.disconnecting = True

    def carry_to(self, other: "_End") -> bool:
        data = self.value()
        if not data or other.producerState == "paused":
            return False
        self.clear()
        if not other.disconnecting:
            other.protocol.dataReceived(data)
        if self.full and self.producer is not None:
            self.full = False
            self.producer.resumeProducing()
        return True


class Wire:
    """While ``stalled``, nothing crosses and neither side is told, as with a dead router."""

    def __init__(
        self,
        client: IProtocol,
        server: IProtocol,
        address: str = "127.0.0.1",
        stranger: bool = False,
    ) -> None:
        self.stalled = False
        port = STRANGERS_PORT if stranger else OWN_USERS_PORT
        self._ends = [_End(server, address, port), _End(client, "127.0.0.1")]
        self._open = list(self._ends)
        for end in self._ends:
            transport: Any = end
            end.protocol.makeConnection(transport)

    @property
    def closed(self) -> bool:
        return not self._open

    def pump(self) -> bool:
        """Returns whether anything happened."""
        one, other = self._ends
        moved = False
        if len(self._open) == 2 and not self.stalled:
            moved = one.carry_to(other) | other.carry_to(one)
        for end in list(self._open):
            if end.aborted or (end.disconnecting and not end.value()):
                self._close(end, ConnectionAborted() if end.aborted else ConnectionDone())
                moved = True
        if len(self._open) == 1 and not self.stalled:
            aborted = one.aborted or other.aborted
            self._close(self._open[0], ConnectionLost() if aborted else ConnectionDone())
            moved = True
        return moved

    def cut(self) -> None:
        """Drop the connection, and whatever was on its way."""
        for end in list(self._open):
            self._close(end, ConnectionLost())

    def _close(self, end: _End, reason: Exception) -> None:
        if end in self._open:
            self._open.remove(end)
            end.protocol.connectionLost(Failure(reason))
