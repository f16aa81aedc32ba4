"""IRC over TCP and TLS."""

from collections.abc import Coroutine, Mapping
from typing import Any

from twisted.internet.error import ConnectionDone
from twisted.internet.interfaces import IAddress, IProtocol, ITCPTransport
from twisted.internet.protocol import ServerFactory, connectionDone
from twisted.python.failure import Failure
from twisted.words.protocols import irc

from culture.protocol.framing import MAX_CLIENT_TAG_BYTES, EndlessLine, LineFramer
from culture.protocol.message import Message
from culture.server.core.replies import Reply
from culture.server.listeners.callers import dialled_name, direct_caller
from culture.server.listeners.connection import Connection, Reception

_TLS_HELLO = b"\x16\x03"
# A line this far over the limit is still answered with 417, and the client may go on.
_TOLERATED_BYTES = 65536


class AgentIRC(irc.IRC):
    """
    The server's side of one connection.

    Each command goes through the base class's `handleCommand`, so an ``irc_VERB`` method takes that
    verb, whether or not the client has registered. Culture's own verbs are also for WebSocket
    clients. They are therefore in the command table, which `irc_unknown` leads to.
    """

    def __init__(self, reception: Reception) -> None:
        self.hostname = reception.dispatcher.server
        self._reception = reception
        longest = MAX_CLIENT_TAG_BYTES + reception.limits.line_bytes + _TOLERATED_BYTES
        self._framer = LineFramer(longest)
        self._fresh = True
        self._successor: IProtocol | None = None
        # `handleCommand` has no place for tags, a reply or a result, so they pass through these.
        self._current: tuple[Message, Reply] | None = None
        self._rest: Coroutine[Any, Any, None] | None = None

    @property
    def tags(self) -> Mapping[str, str]:
        """The tags of the command that is being handled."""
        return self._current[0].tags if self._current else {}

    def connectionMade(self) -> None:
        if ITCPTransport.providedBy(self.transport):
            ITCPTransport(self.transport).setTcpNoDelay(True)
        self._connection: Connection = self._reception.admit(self, direct_caller(self.transport))

    def dataReceived(self, data: bytes) -> None:
        # The base class's parser knows no tags, and fails on a character that is cut in two. It
        # also runs each line at once, and ours may have to wait for the one before.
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

    def handle(self, message: Message, reply: Reply) -> Coroutine[Any, Any, None] | None:
        self._current = message, reply
        self.handleCommand(message.command, message.source, list(message.params))
        rest, self._rest, self._current = self._rest, None, None
        return rest

    def irc_unknown(self, prefix: str, command: str, params: list[str]) -> None:
        """Give the command to the command table, just as the client sent it."""
        assert self._current is not None
        self._rest = self._reception.dispatcher.carry_out(*self._current)

    def sendLine(self, line: str) -> None:
        # The base class writes past the send queue, and lets a line break start another command.
        message = Message.parse(line)
        if self._current is None:
            self._connection.write(message.encode() + b"\r\n")
        else:
            self._reception.dispatcher.answer(message, self._current[1])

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
