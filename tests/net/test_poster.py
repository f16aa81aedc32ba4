import json
import time
from email.utils import formatdate

from twisted.internet import reactor
from twisted.internet.defer import CancelledError, gatherResults
from twisted.internet.protocol import Factory, Protocol
from twisted.internet.ssl import Certificate
from twisted.logger import capturedLogs, formatEvent
from twisted.protocols.policies import WrappingFactory
from twisted.protocols.tls import TLSMemoryBIOFactory
from twisted.trial.unittest import TestCase
from twisted.web.client import BrowserLikePolicyForHTTPS

from culture.net.certificates import ServerCertificate
from culture.net.outcomes import Delivered, Rejected, RetryLater
from culture.net.poster import MAX_AT_ONCE, Poster
from culture.testing.waiting import wait_until
from tests.net import certificates


class Receiver(Protocol):
    request = b""

    def dataReceived(self, data):
        self.request += data
        if self.request.endswith(b"}"):
            self.factory.requests.append(self.request)
            self.transport.write(self.factory.response)


class PosterTests(TestCase):
    timeout = 60

    def listen(self, certificate=None):
        factory = self.receiver = Factory.forProtocol(Receiver)
        factory.requests, factory.response = [], b""
        if certificate:
            factory = TLSMemoryBIOFactory(certificate, False, factory)
        self.sockets = WrappingFactory(factory)
        self.port = reactor.listenTCP(0, self.sockets, interface="127.0.0.1")
        self.addCleanup(self.port.stopListening)
        scheme = "https" if certificate else "http"
        self.url = f"{scheme}://127.0.0.1:{self.port.getHost().port}/secret?token=a%2Fb"

    async def post(self, head=None, **options):
        self.receiver.response = f"HTTP/1.1 {head}\r\n\r\n".encode() if head else b""
        outcome = await Poster(reactor, **options).post(self.url, {"text": "漢"})
        await self.closed()
        return outcome

    def closed(self):
        return wait_until(reactor, lambda: not self.sockets.protocols, "the socket to close")

    async def test_json_is_posted_and_the_url_is_never_logged(self):
        self.listen()
        self.url = self.url.replace("//", "//user:p%40ss@")
        with capturedLogs() as events:
            self.assertEqual(await self.post("204 No Content"), Delivered())
        head, _, body = self.receiver.requests[0].partition(b"\r\n\r\n")
        self.assertTrue(head.startswith(b"POST /secret?token=a%2Fb HTTP/1.1"))
        self.assertIn(b"Content-Type: application/json", head)
        self.assertIn(b"Authorization: Basic dXNlcjpwQHNz", head)
        self.assertEqual(json.loads(body), {"text": "漢"})
        self.assertNotRegex("\n".join(map(formatEvent, events)), "secret|127.0.0.1")

    async def test_the_status_decides(self):
        self.listen()
        for head, outcome in [
            ("200 OK\r\nContent-Length: 999999999", Delivered()),
            ("429 Slow\r\nRetry-After: 7.5", RetryLater("HTTP 429", 7.5)),
            ("503 Down\r\nRetry-After: soon", RetryLater("HTTP 503")),
            ("500 Oops\r\nRetry-After: nan", RetryLater("HTTP 500")),
            ("404 Gone", Rejected("HTTP 404")),
            ("303 See\r\nLocation: /other", Rejected("HTTP 303: redirects are not followed")),
        ]:
            self.assertEqual(await self.post(head), outcome)
        self.assertEqual(len(self.receiver.requests), 6)

    async def test_retry_after_may_be_a_date(self):
        self.listen()
        date = formatdate(time.time() + 600, usegmt=True)
        self.assertApproximates((await self.post(f"503 X\r\nRetry-After: {date}")).after, 600, 60)

    async def test_silence_endless_headers_and_a_closed_port_are_retried(self):
        self.listen()
        self.assertEqual(await self.post(timeout=0.1), RetryLater("no answer within 0.1 seconds"))
        self.assertIsInstance(await self.post("200 OK" + f"\r\nA: {'b' * 999}" * 999), RetryLater)
        await self.port.stopListening()
        self.assertIn("refused", (await self.post()).reason)

    async def test_tls_is_verified(self):
        certificate, key = certificates.make(self)
        self.listen(ServerCertificate(certificate, key))
        self.assertIn("not trusted", (await self.post("200 OK")).reason)
        self.assertEqual(self.receiver.requests, [])
        trust = BrowserLikePolicyForHTTPS(Certificate.loadPEM(certificate.read_bytes()))
        self.assertEqual(await self.post("200 OK", trust=trust), Delivered())

    async def test_a_bad_url_is_rejected_without_being_quoted(self):
        for url in ["secret", "ftp://127.0.0.1/secret", "http:///secret", "http://[secret/"]:
            outcome = await Poster(reactor).post(url, {})
            self.assertIsInstance(outcome, Rejected)
            self.assertNotIn("secret", outcome.reason)

    async def test_only_a_few_run_at_once_and_all_can_be_cancelled(self):
        self.listen()
        poster = Poster(reactor)
        posts = [poster.post(self.url, {}) for _ in range(10)]
        await wait_until(reactor, lambda: len(self.receiver.requests) >= MAX_AT_ONCE, "posts")
        self.assertEqual(len(self.sockets.protocols), MAX_AT_ONCE)
        for post in reversed(posts):
            post.cancel()
        await gatherResults([self.assertFailure(post, CancelledError) for post in posts])
        await self.closed()
