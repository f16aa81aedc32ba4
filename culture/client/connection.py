"""Getting a signed-on client: once, or again whenever it is lost."""

from collections.abc import Callable, Coroutine
from random import random
from typing import Any

from twisted.application.internet import ClientService, backoffPolicy
from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.error import ConnectingCancelledError
from twisted.internet.interfaces import (
    IProtocol,
    IProtocolFactory,
    IReactorTime,
    IStreamClientEndpoint,
)
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from culture.client.errors import Disconnected
from culture.client.protocol import CultureClient, Observer
from culture.client.registration import Login
from culture.net.endpoints import connect_quietly
from culture.net.failures import explain

# A connection that ends sooner than this counts as one more failure.
STABLE_AFTER = 10.0
RETRY_POLICY = backoffPolicy(initialDelay=0.1, maxDelay=10, factor=2, jitter=lambda: random() / 4)

# `CultureClient`, a subclass, or a function that makes one.
ClientClass = Callable[[IReactorTime, Login, Observer], CultureClient]


async def connect(
    clock: IReactorTime,
    endpoint: IStreamClientEndpoint,
    login: Login,
    observer: Observer | None = None,
    protocol: ClientClass = CultureClient,
) -> CultureClient:
    """Connect and sign on, once. Raises `Disconnected` with the cause. End it with `close`."""
    client = protocol(clock, login, observer or Observer())
    # The endpoint may yet refuse the peer, and must do so before the password is sent.
    client.performLogin = False
    try:
        await connect_quietly(endpoint, client)
    except (CancelledError, ConnectingCancelledError):
        raise CancelledError from None
    except Exception:
        raise Disconnected(explain(Failure())) from None
    await client.sign_on()
    return client


class _LoggingObserver(Observer):
    _log = Logger()

    def disconnected(self, reason: str) -> None:
        self._log.warn("Not connected: {reason}", reason=reason)


class Connection(Service):
    """
    Keeps one client signed on, and tells ``observer`` all about it.

    Each connection has a new ``protocol``. With no ``observer``, the cause of each loss is logged.
    """

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        endpoint: IStreamClientEndpoint,
        login: Login,
        observer: Observer | None = None,
        retry_policy: Callable[[int], float] = RETRY_POLICY,
        protocol: ClientClass = CultureClient,
    ) -> None:
        self.client: CultureClient | None = None
        self._clock = clock
        self._endpoint = endpoint
        self._login = login
        self._observer = observer or _LoggingObserver()
        self._protocol = protocol
        self._failures = 0
        self._retrying = ClientService(
            _SignedOnEndpoint(self._attempt),
            Factory.forProtocol(Protocol),
            # Its own count starts again at every connection, however brief.
            retryPolicy=lambda _: retry_policy(self._failures),
            clock=clock,
        )

    def startService(self) -> None:
        super().startService()
        self._retrying.startService()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        if self.client is not None:
            self.client.close()
        return self._retrying.stopService()

    async def _attempt(self) -> CultureClient:
        try:
            client = await connect(
                self._clock, self._endpoint, self._login, self._observer, self._protocol
            )
        except Disconnected as error:
            self._down(str(error))
            raise
        self.client = client
        client.when_closed().addCallback(self._lost, since=self._clock.seconds())
        with self._log.failuresHandled("Handling a new connection") as operation:
            self._observer.connected(client)
        if operation.failed:
            client.abort("an internal error: see the log")
        return client

    def _lost(self, reason: str, since: float) -> None:
        self.client = None
        if self._clock.seconds() - since >= STABLE_AFTER:
            self._failures = 0
        self._down(reason)

    def _down(self, reason: str) -> None:
        self._failures += 1
        with self._log.failuresHandled("Handling a lost connection"):
            self._observer.disconnected(reason)


@implementer(IStreamClientEndpoint)
class _SignedOnEndpoint:
    """Shows `ClientService` only connections that got as far as the welcome.

    Its ``prepareConnection`` hook cannot do this: it has no state for a connection that closes
    while it is being prepared.
    """

    def __init__(self, attempt: Callable[[], Coroutine[Deferred[Any], Any, CultureClient]]) -> None:
        self._attempt = attempt

    def __repr__(self) -> str:
        return "to the server"

    def connect(self, protocolFactory: IProtocolFactory) -> Deferred[IProtocol]:
        def stand_in(client: CultureClient) -> IProtocol:
            assert client.transport is not None
            protocol = protocolFactory.buildProtocol(client.transport.getPeer())
            assert protocol is not None
            protocol.makeConnection(client.transport)
            client.when_closed().addCallback(lambda _: protocol.connectionLost(connectionDone))
            return protocol

        return Deferred.fromCoroutine(self._attempt()).addCallback(stand_in)
