"""Posting JSON to a webhook, with a bound on everything."""

import math
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from treq.client import HTTPClient
from twisted.internet.defer import Deferred, DeferredSemaphore, TimeoutError
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.python.failure import Failure
from twisted.web.client import Agent, BrowserLikePolicyForHTTPS, HTTPConnectionPool
from twisted.web.http_headers import Headers
from twisted.web.iweb import IPolicyForHTTPS
from zope.interface import implementer

from culture import __version__
from culture.net.clock import wall_time
from culture.net.failures import explain
from culture.net.interfaces import IReactor
from culture.net.outcomes import Delivered, Outcome, Rejected, RetryLater
from culture.net.system_roots import system_trust_root

TIMEOUT = 20.0
MAX_AT_ONCE = 4
MAX_RESPONSE_BYTES = 256 * 1024
_BAD_URL = Rejected("the URL is not a valid http:// or https:// one")


class Poster:
    def __init__(
        self, reactor: IReactor, timeout: float = TIMEOUT, trust: IPolicyForHTTPS | None = None
    ) -> None:
        self._reactor = reactor
        self._timeout = timeout
        self._trust = trust or BrowserLikePolicyForHTTPS(system_trust_root())
        self._turns = DeferredSemaphore(MAX_AT_ONCE)

    def post(self, url: str, body: object) -> Deferred[Outcome]:
        """Fails only if it is cancelled. Leaves no connection or timer behind."""
        return self._turns.run(self._post, url, body)

    async def _post(self, url: str, body: object) -> Outcome:
        pool = _SingleUsePool(self._reactor)
        try:
            request = self._request(pool, url, body)
        except ValueError:
            return _BAD_URL
        # Twisted disguises a cancellation differently at each stage, so wait beside the request.
        ended: Deferred[None] = Deferred()
        responses: list[Any] = []

        def end(response: object) -> None:
            responses.append(response)
            if not ended.called:
                ended.callback(None)

        request.addBoth(end)
        try:
            await ended.addTimeout(self._timeout, self._reactor)
        except TimeoutError:
            return RetryLater(f"no answer within {self._timeout:g} seconds")
        finally:
            request.cancel()
            pool.drop()
        [response] = responses
        if isinstance(response, Failure):
            cause = getattr(response.value, "reasons", [response])[0]
            return RetryLater(explain(cause, discreet=True))
        [wait, *_] = response.headers.getRawHeaders(b"retry-after", [b""])
        return self._judge(response.code, wait.decode(errors="replace"))

    def _request(self, pool: HTTPConnectionPool, url: str, body: object) -> Deferred[Any]:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
        login, _, address = parts.netloc.rpartition("@")
        user, _, password = map(unquote, login.partition(":"))
        return HTTPClient(Agent(self._reactor, self._trust, pool=pool)).post(
            parts._replace(netloc=address).geturl(),
            json=body,
            auth=(user, password) if login else None,
            headers=Headers({"User-Agent": [f"Culture/{__version__}"]}),
            allow_redirects=False,
            unbuffered=True,  # The status says it all, so the body is never read.
        )

    def _judge(self, status: int, retry_after: str) -> Outcome:
        if 200 <= status < 300:
            return Delivered()
        if status in (408, 429) or status >= 500:
            return RetryLater(f"HTTP {status}", _seconds(retry_after, wall_time(self._reactor)))
        if status < 400:
            return Rejected(f"HTTP {status}: redirects are not followed")
        return Rejected(f"HTTP {status}")


def _seconds(retry_after: str, now: float) -> float:
    """Retry-After is a number of seconds or a date."""
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - now
        except (ValueError, OverflowError):
            return 0.0
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0


class _Bounded(ProtocolWrapper):
    """Twisted takes response headers without limit."""

    _received = 0

    def dataReceived(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > MAX_RESPONSE_BYTES:
            self.abortConnection()
        else:
            super().dataReceived(data)


class _SingleUsePool(HTTPConnectionPool):
    """Keeps hold of its one connection, so that it can be dropped at any stage."""

    def __init__(self, reactor: IReactor) -> None:
        super().__init__(reactor, persistent=False)
        self._opened: list[Any] = []

    def getConnection(self, key: object, endpoint: IStreamClientEndpoint) -> Any:
        return super().getConnection(key, _BoundedEndpoint(endpoint, self._opened))

    def drop(self) -> None:
        for connection in self._opened:
            connection.abortConnection()


@implementer(IStreamClientEndpoint)
class _BoundedEndpoint:
    def __init__(self, endpoint: IStreamClientEndpoint, opened: list[Any]) -> None:
        self._endpoint = endpoint
        self._opened = opened

    def connect(self, factory: Any) -> Deferred[Any]:
        wrapping = WrappingFactory(factory)
        wrapping.protocol = _Bounded
        factory.noisy = wrapping.noisy = False  # They would log the host.
        return self._endpoint.connect(wrapping).addCallback(self._keep)

    def _keep(self, connection: Any) -> Any:
        self._opened.append(connection)
        return connection.wrappedProtocol
