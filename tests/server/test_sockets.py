"""The listeners, on real sockets."""

import shutil
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from twisted.internet import reactor
from twisted.internet.endpoints import TCP4ClientEndpoint, connectProtocol
from twisted.internet.threads import deferToThread
from twisted.logger import capturedLogs, formatEvent
from twisted.trial.unittest import TestCase
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from culture.config.server import Limits, ServerConfig
from culture.server.listeners.http import MAX_BODY_BYTES
from culture.testing.local_server import LocalServer, SocketClient
from culture.testing.waiting import wait_until
from tests.server.case import texts


class SocketCase(TestCase):
    limits = Limits(send_queue_bytes=2**20)

    def setUp(self):
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        config = ServerConfig(
            name="spark",
            allowed_origins=("https://chat.example",),
            limits=self.limits,
        )
        self.server = LocalServer(reactor, directory, config)
        self.addCleanup(self.server.stop)


class WebSocketCase(SocketCase):
    def converse(self, *lines, until="376", **options):
        def talk():
            url = f"ws://127.0.0.1:{self.server.http_port}/"
            with connect(url, proxy=None, **options) as socket:
                for line in ("NICK web", "USER web 0 * :Web", *lines):
                    socket.send(line)
                received = [socket.recv(30)]
                while until not in str(received[-1]):
                    received.append(socket.recv(30))
                return socket.subprotocol, received

        return deferToThread(talk)


class WebSocketTests(WebSocketCase):
    async def test_carries_one_line_to_a_message(self):
        ori = await self.server.client("ori")
        chosen, lines = await self.converse("PRIVMSG ori :漢字", subprotocols=["text.ircv3.net"])
        self.assertEqual(chosen, "text.ircv3.net")
        self.assertEqual(lines[0], ":spark 001 spark-web :Welcome to spark, spark-web")
        await ori.expect("PRIVMSG", "漢字")

    async def test_binary(self):
        _, lines = await self.converse(subprotocols=["binary.ircv3.net"])
        self.assertIsInstance(lines[0], bytes)

    async def test_only_its_own_page_and_the_listed_ones_may_connect(self):
        await self.converse(origin=f"http://127.0.0.1:{self.server.http_port}")
        await self.converse(origin="https://chat.example")
        for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
            with self.assertRaises(InvalidStatus):
                await self.converse(origin=origin)

    async def test_a_client_behind_a_proxy_is_no_local_guest(self):
        headers = {"X-Forwarded-For": "192.0.2.7"}
        _, lines = await self.converse(until="ERROR", additional_headers=headers)
        self.assertIn("ACCOUNT_REQUIRED", lines[0])

    async def test_a_huge_message_closes_it(self):
        with self.assertRaises(ConnectionClosed):
            await self.converse("x" * 100_000, until="never")


class HttpTests(SocketCase):
    async def test_a_huge_body_is_refused_before_it_is_sent(self):
        def post():
            connection = HTTPConnection("127.0.0.1", self.server.http_port, timeout=30)
            connection.request("POST", "/x", headers={"Content-Length": str(MAX_BODY_BYTES + 1)})
            with connection.getresponse() as response:
                return response.status

        self.assertEqual(await deferToThread(post), 413)

    async def test_a_url_is_not_logged(self):
        def get():
            with closing(HTTPConnection("127.0.0.1", self.server.http_port, timeout=30)) as client:
                client.request("GET", "/absent?token=hush")
                return client.getresponse().status

        with capturedLogs() as logs:
            self.assertEqual(await deferToThread(get), 404)
        self.assertNotIn("hush", "".join(map(formatEvent, logs)))

    async def test_a_header_need_not_be_utf8(self):
        def get():
            with closing(HTTPConnection("127.0.0.1", self.server.http_port, timeout=30)) as client:
                client.request("GET", "/", headers={"Upgrade": b"\xff"})
                return client.getresponse().status

        self.assertEqual(await deferToThread(get), 200)


class HttpLimitTests(WebSocketCase):
    limits = Limits(connections_per_address=2, exempt_loopback=False)

    async def connect(self):
        endpoint = TCP4ClientEndpoint(reactor, "127.0.0.1", self.server.http_port)
        client = await connectProtocol(endpoint, SocketClient(reactor))
        self.addCleanup(client.close)
        return client

    async def test_connections_from_one_address(self):
        first, second, third = [await self.connect() for _ in range(3)]
        await wait_until(reactor, lambda: third.closed, "the refusal", timeout=10)
        self.assertEqual([first.closed, second.closed], [False, False])

    async def test_a_websocket_that_has_closed_no_longer_counts(self):
        for _ in range(3):
            await self.converse()
            await wait_until(reactor, lambda: not self.server.server.reception, "the close")


class StalledReaderTests(SocketCase):
    async def test_the_others_get_every_line(self):
        slow, fast, ori = [await self.server.client(n, join="#g") for n in ("slow", "fast", "ori")]
        slow.transport.pauseProducing()
        lines = [f"{number:400}" for number in range(30_000)]
        for start in range(0, len(lines), 1000):
            ori.send(*(f"PRIVMSG #g :{line}" for line in lines[start : start + 1000]))
            await wait_until(reactor, lambda: len(fast.received) > start + 1000, "lines")  # noqa: B023
        await fast.expect("QUIT", "Send queue exceeded")
        self.assertEqual(texts(await fast.ask()), lines)
