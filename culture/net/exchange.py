"""One HTTP request on a connection of its own, with both bodies streamed."""

from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

from twisted.internet.defer import Deferred
from twisted.internet.error import TimeoutError
from twisted.internet.interfaces import IReactorTime, IStreamClientEndpoint
from twisted.internet.protocol import Protocol, connectionDone
from twisted.internet.task import Cooperator
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.python.failure import Failure
from twisted.web.client import Agent, FileBodyProducer, ResponseDone
from twisted.web.http_headers import Headers
from twisted.web.iweb import IAgentEndpointFactory
from zope.interface import implementer

from culture import __version__
from culture.net.failures import explain

IDLE_TIMEOUT = 120.0
# Twisted takes response headers without limit.
MAX_HEAD_BYTES = 256 * 1024

Write = Callable[[bytes], object]


class Broken(Exception):
    """The exchange did not reach its end. The text says why."""


@implementer(IAgentEndpointFactory, IStreamClientEndpoint)
class Exchange:
    """Follows no redirect, and leaves no connection or timer behind."""

    def __init__(self, clock: IReactorTime, endpoint: IStreamClientEndpoint) -> None:
        self._clock = clock
        self._endpoint = endpoint
        self._ended: Deferred[None] = Deferred()
        self._idle = clock.callLater(IDLE_TIMEOUT, self._break, Failure(TimeoutError()))
        self._connection: Any = None
        self._unexplained = 0  # Bytes received since the last that were part of the body.

    async def run(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        answered: Callable[[Any], Write],
        source: tuple[BinaryIO, int] | None = None,
    ) -> None:
        """Send so many bytes of ``source``. ``answered`` says where the response's body goes.

        Raises `Broken`, or whatever ``answered`` or its result raises.
        """

        def receive(response: Any) -> None:
            if not self._ended.called:
                response.deliverBody(_Body(self, answered(response)))

        given = {"User-Agent": f"Culture/{__version__}", **headers}
        request = Agent.usingEndpointFactory(self._clock, self).request(
            method.encode(),
            url.encode(),
            Headers({name: [value] for name, value in given.items()}),
            source and self._producer(*source),
        )
        request.addCallbacks(receive, self._break).addErrback(self._end)
        try:
            # Twisted disguises a cancellation differently at each stage, so wait beside it.
            await self._ended
        finally:
            if self._idle.active():
                self._idle.cancel()
            if self._connection is None:
                request.cancel()
            else:
                self._connection.abortConnection()

    def endpointForURI(self, uri: object) -> "Exchange":
        return self

    def connect(self, protocolFactory: Any) -> Deferred[Any]:
        def keep(connection: Any) -> Any:
            self._connection = connection
            return connection.wrappedProtocol

        wrapping: Any = WrappingFactory(protocolFactory)
        wrapping.protocol = lambda factory, wrapped: _Watched(factory, wrapped, self)
        protocolFactory.noisy = wrapping.noisy = False
        return self._endpoint.connect(wrapping).addCallback(keep)

    def _producer(self, source: BinaryIO, size: int) -> Any:
        turns = Cooperator(scheduler=lambda work: self._clock.callLater(0, work))
        start: Any = _Start(source, size)
        producer = FileBodyProducer(start, turns)
        producer.length = size
        return producer

    def _moved(self, received: int = 0) -> None:
        self._unexplained += received
        if self._unexplained > MAX_HEAD_BYTES:
            self._end(Failure(Broken("the answer's headers are too long")))
        elif self._idle.active():
            self._idle.reset(IDLE_TIMEOUT)

    def _break(self, failure: Failure) -> None:
        self._end(Failure(Broken(explain(getattr(failure.value, "reasons", [failure])[0]))))

    def _end(self, outcome: Failure | None) -> None:
        if not self._ended.called:
            self._ended.callback(outcome)


class _Start:
    """The first bytes of a file, which may grow while it is sent, as a log does."""

    def __init__(self, source: BinaryIO, size: int) -> None:
        self._source = source
        self._left = size

    def read(self, most: int) -> bytes:
        data = self._source.read(min(most, self._left))
        if self._left and not data:
            raise Broken("the file became shorter while it was sent")
        self._left -= len(data)
        return data

    def close(self) -> None:
        """Whoever opened the file closes it."""


class _Watched(ProtocolWrapper):
    def __init__(self, factory: Any, wrapped: Any, exchange: Exchange) -> None:
        super().__init__(factory, wrapped)
        self._exchange = exchange

    def write(self, data: bytes) -> None:
        self._exchange._moved()
        super().write(data)

    def dataReceived(self, data: bytes) -> None:
        self._exchange._moved(len(data))
        super().dataReceived(data)


class _Body(Protocol):
    def __init__(self, exchange: Exchange, write: Write) -> None:
        self._exchange = exchange
        self._write = write

    def dataReceived(self, data: bytes) -> None:
        self._exchange._unexplained = 0
        if not self._exchange._ended.called:
            try:
                self._write(data)
            except Exception:
                self._exchange._end(Failure())

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if reason.check(ResponseDone):
            self._exchange._end(None)
        else:
            self._exchange._end(Failure(Broken("the connection ended before the answer did")))
