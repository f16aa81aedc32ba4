"""IRC over TCP and TLS."""

from twisted.internet.error import ConnectionDone
from twisted.internet.interfaces import IAddress, IProtocol, ITCPTransport
from twisted.internet.protocol import ServerFactory, connectionDone
from twisted.python.failure import Failure
from twisted.words.protocols import irc

from culture.protocol.framing import MAX_CLIENT_TAG_BYTES, EndlessLine, LineFramer
from culture.server.listeners.callers import dialled_name, direct_caller
from culture.server.listeners.connection import Connection
from culture.server.listeners.reception import Reception

_TLS_HELLO = b"\x16\x03"
# A line this far over the limit is still answered with 417, and the client may go on.
_TOLERATED_BYTES = 65536


class AgentIRC(irc.IRC):
    """A shell: the base class's parser knows no tags, and fails on a character cut in two."""

    def __init__(self, reception: Reception) -> None:
        self.hostname = reception.dispatcher.server
        self._reception = reception
        longest = MAX_CLIENT_TAG_BYTES + reception.limits.line_bytes + _TOLERATED_BYTES
        self._framer = LineFramer(longest)
        self._fresh = True
        self._successor: IProtocol | None = None

    def connectionMade(self) -> None:
        if ITCPTransport.providedBy(self.transport):
            ITCPTransport(self.transport).setTcpNoDelay(True)
        self._connection: Connection = self._reception.admit(self, direct_caller(self.transport))

    def dataReceived(self, data: bytes) -> None:
        if self._successor is not None:
            self._successor.dataReceived(data)
            return
        if self._fresh and data.startswith(_TLS_HELLO):
            self._connection.close("This port does not speak TLS")
        if self._fresh:  # By now, a TLS handshake is over.
            self._connection.session.dialled = dialled_name(self.transport)
        self._fresh = False
        try:
            self._connection.received(self._framer.feed(data))
        except EndlessLine as error:
            self._connection.close(f"Line too long: {error}")

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._successor is not None:
            self._successor.connectionLost(reason)
        else:
            self._connection.lost(clean=reason.check(ConnectionDone) is not None)

    def sendLine(self, line: str) -> None:
        self._connection.write(line.encode() + b"\r\n")

    def send(self, data: bytes) -> None:
        assert self.transport is not None
        self.transport.write(data)

    def hang_up(self) -> None:
        assert self.transport is not None
        self.transport.loseConnection()

    def hand_over(self, protocol: IProtocol) -> None:
        assert self.transport is not None
        self._successor = protocol
        protocol.makeConnection(self.transport)


class AgentIRCFactory(ServerFactory):
    noisy = False

    def __init__(self, reception: Reception) -> None:
        self._reception = reception

    def buildProtocol(self, addr: IAddress | None) -> AgentIRC:
        return AgentIRC(self._reception)
