"""Frames on a socket, one to a line, once both ends have proved who they are."""

from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IPushProducer, ITCPTransport
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure
from zope.interface import implementer

from culture.net.failures import explain
from culture.protocol.framing import EndlessLine, LineFramer
from culture.server.federation.peer import Peer
from culture.server.federation.wire.frames import MAX_FRAME_BYTES

# A chunk of a file fills the socket for a moment. The signals that follow it must not be lost.
_MAX_WAITING_SIGNAL_BYTES = 1024 * 1024


@implementer(IPushProducer)
class SocketPipe(Protocol):
    transport: Any
    largest_signal = _MAX_WAITING_SIGNAL_BYTES

    def __init__(
        self,
        peer: Peer,
        opened: Callable[["SocketPipe"], None],
        closed: Callable[["SocketPipe", str], None],
    ) -> None:
        self.gone: Deferred[None] = Deferred()
        self._peer = peer
        self._opened = opened
        self._closed = closed
        self._framer = LineFramer(MAX_FRAME_BYTES)
        self._room: Deferred[None] | None = None
        self._waiting_signal_bytes = 0
        self._why: str | None = None

    def connectionMade(self) -> None:
        if ITCPTransport.providedBy(self.transport):
            self.transport.setTcpNoDelay(True)
        self.transport.registerProducer(self, True)
        self._opened(self)

    def dataReceived(self, data: bytes) -> None:
        try:
            frames = self._framer.feed(data)
        except EndlessLine:
            self.give_up("it sent too large a frame")
            return
        if self._why is None:
            self._peer.hear()  # A large frame on a slow line is no silence.
        for frame in frames:
            if self._why is None:
                self._peer.received(frame)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._closed(self, self._why or explain(reason))
        self.gone.callback(None)

    def send(self, frame: bytes) -> Deferred[None]:
        self.transport.write(frame + b"\n")
        return succeed(None) if self._room is None else self._room

    def signal(self, frame: bytes) -> None:
        if self._room is not None:
            self._waiting_signal_bytes += len(frame)
        if self._waiting_signal_bytes <= _MAX_WAITING_SIGNAL_BYTES:
            self.transport.write(frame + b"\n")

    def give_up(self, reason: str) -> None:
        if self._why is None:
            self._why = reason
            self.transport.abortConnection()

    def pauseProducing(self) -> None:
        self._room = self._room or Deferred()

    def resumeProducing(self) -> None:
        room, self._room, self._waiting_signal_bytes = self._room, None, 0
        if room is not None:
            room.callback(None)

    def stopProducing(self) -> None:
        """`connectionLost` follows."""
