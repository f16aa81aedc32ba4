"""The HTTP listener: a WebSocket on any path, and whatever is mounted beside it."""

from collections import Counter
from typing import Any

from autobahn.twisted.resource import WebSocketResource
from twisted.internet.interfaces import IProtocolFactory
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.web import http
from twisted.web.resource import IResource
from twisted.web.server import Request, Site

from culture.server.core.origins import LOOPBACK, Origins, machine_of, peer_address
from culture.server.listeners.connection import Reception
from culture.server.listeners.streaming import StreamingRequest
from culture.server.listeners.websocket import IRCWebSocketFactory

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_SIGNED_BODY_BYTES = 25 * 1024 * 1024  # GitHub sends up to 25 MB.
_IDLE_SECONDS = 30


class _BoundedRequest(Request):
    """
    A request whose body has a limit.

    Twisted stores a body of any size before a resource can refuse it, and has no setting for that.
    So this overrides `gotLength` and `handleContentChunk`, which it calls "not intended for users".
    `BodyLimitTests`, in tests/server/test_http_listener.py, fails without any one of the methods.
    """

    _received = 0
    _limit = MAX_BODY_BYTES

    def gotLength(self, length: int | None) -> None:
        if self.requestHeaders.hasHeader(b"x-hub-signature-256"):
            self._limit = MAX_SIGNED_BODY_BYTES
        super().gotLength(length)
        if length is not None and length > self._limit:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if self._received + len(data) <= self._limit:
            self._received += len(data)
            super().handleContentChunk(data)
        elif self._received <= self._limit:
            self._refuse()

    def process(self) -> None:
        if self._received <= self._limit:
            super().process()

    def _refuse(self) -> None:
        self._received = self._limit + 1
        why = f"The body may be {self._limit} bytes at most.\n".encode()
        head = f"HTTP/1.1 {http.REQUEST_ENTITY_TOO_LARGE} Content Too Large\r\n"
        head += f"Connection: close\r\nContent-Length: {len(why)}\r\n\r\n"
        self.channel.write(head.encode() + why)
        self.channel.loseConnection()


class _Request(StreamingRequest, _BoundedRequest):
    """Only an upload is free of the bound on bodies."""


class WebSite(Site):
    """The site behind the HTTP and HTTPS ports. It overrides only public methods."""

    displayTracebacks = False
    noisy = False

    def __init__(self, reception: Reception, origins: Origins, root: IResource) -> None:
        super().__init__(
            root,
            _Request,
            parsePOSTFormSubmission=False,
            timeout=_IDLE_SECONDS,
            reactor=reception.clock,
        )
        self.peers = reception.peers  # A resource finds this through its request's site.
        self._websocket = WebSocketResource(IRCWebSocketFactory(reception, origins))

    def getResourceFor(self, request: Request) -> Any:
        if (request.getHeader(b"upgrade") or b"").lower() == b"websocket":
            return self._websocket
        return super().getResourceFor(request)

    def acceptableProtocols(self) -> list[bytes]:
        """Not HTTP/2, even if its library is installed: the requests here rely on HTTP/1.1."""
        return [b"http/1.1"]

    def log(self, request: http.Request) -> None:
        """No access log: a URL may hold a secret."""


class LimitedByAddress(WrappingFactory):
    """Each connection can hold a descriptor and a body for as long as it trickles."""

    noisy = False

    def __init__(self, reception: Reception, site: IProtocolFactory) -> None:
        super().__init__(site)
        self._reception = reception
        self._machines: dict[ProtocolWrapper, str] = {}
        self._counts: Counter[str] = Counter()

    def buildProtocol(self, addr: Any) -> Any:
        limits, machine = self._reception.limits, machine_of(addr.host)
        exempt = machine == LOOPBACK and limits.exempt_loopback
        # A proxy's connections are those of many clients, and it has limits of its own.
        exempt |= self._reception.proxies.trusts(peer_address(addr.host))
        if not exempt and self._counts[machine] >= limits.connections_per_address:
            return None
        protocol = super().buildProtocol(addr)
        self._machines[protocol] = machine
        self._counts[machine] += 1
        return protocol

    def unregisterProtocol(self, p: ProtocolWrapper) -> None:
        super().unregisterProtocol(p)
        machine = self._machines.pop(p)
        self._counts[machine] -= 1
        if not self._counts[machine]:
            del self._counts[machine]
