"""IRC over WebSocket: one line to a message."""

from collections.abc import Coroutine
from typing import Any

from autobahn.twisted.websocket import WebSocketServerFactory, WebSocketServerProtocol
from autobahn.websocket.types import ConnectionDeny, ConnectionRequest
from twisted.internet.interfaces import ISSLTransport

from culture.protocol.framing import MAX_CLIENT_TAG_BYTES
from culture.protocol.message import Message
from culture.server.core.origins import Origins
from culture.server.core.replies import Reply
from culture.server.listeners.callers import dialled_name
from culture.server.listeners.connection import Connection, Reception

_TEXT, _BINARY = "text.ircv3.net", "binary.ircv3.net"


class IRCWebSocket(WebSocketServerProtocol):
    factory: "IRCWebSocketFactory"
    transport: Any
    _connection: Connection | None = None

    def onConnect(self, request: ConnectionRequest) -> str | None:
        headers = request.headers
        if not self.factory.origins.allow(headers.get("origin"), headers.get("host", "")):
            raise ConnectionDeny(403, "Add this page to server.allowed_origins")
        peer, over_tls = self.transport.getPeer().host, ISSLTransport.providedBy(self.transport)
        self._caller = self.factory.reception.proxies.caller(peer, over_tls, headers)
        chosen = next((name for name in request.protocols if name in (_TEXT, _BINARY)), None)
        self._binary = chosen == _BINARY
        return chosen

    def onOpen(self) -> None:
        self.transport.unregisterProducer()  # The HTTP channel, which had the transport before.
        self._connection = self.factory.reception.admit(self, self._caller)
        session = self._connection.session
        session.websocket, session.exposed = True, not self._caller.may_send_secrets
        session.dialled = dialled_name(self.transport)

    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        if self._connection is not None and (line := payload.rstrip(b"\r\n")).strip():
            self._connection.received([line])

    def onClose(self, wasClean: bool, code: int | None, reason: str | None) -> None:
        if self._connection is not None:
            self._connection.lost(clean=wasClean)

    def handle(self, message: Message, reply: Reply) -> Coroutine[Any, Any, None] | None:
        return self.factory.reception.dispatcher.carry_out(message, reply)

    def send(self, data: bytes) -> None:
        for line in data.split(b"\r\n")[:-1]:
            if self.state == self.STATE_OPEN:
                self.sendMessage(line, self._binary)

    def hang_up(self) -> None:
        self.sendClose(self.CLOSE_STATUS_CODE_NORMAL)

    def hand_over(self, protocol: object) -> None:
        """Servers link on the IRC port only."""
        self.dropConnection(abort=True)


class IRCWebSocketFactory(WebSocketServerFactory):
    protocol: Any = IRCWebSocket

    def __init__(self, reception: Reception, origins: Origins) -> None:
        super().__init__(reactor=reception.clock, server="Culture")
        self.reception = reception
        self.origins = origins
        # Twice the limit, so that a line a little too long is answered, not hung up on.
        largest = 2 * (MAX_CLIENT_TAG_BYTES + reception.limits.line_bytes)
        self.setProtocolOptions(
            maxFramePayloadSize=largest, maxMessagePayloadSize=largest, allowNullOrigin=True
        )
