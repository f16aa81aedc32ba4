import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from twisted.internet import reactor
from twisted.internet.address import IPv4Address
from twisted.internet.defer import CancelledError
from twisted.internet.protocol import Factory, Protocol
from twisted.internet.testing import StringTransport
from twisted.protocols.policies import WrappingFactory
from twisted.trial.unittest import TestCase

from culture.client.errors import Disconnected, Refused
from culture.client.files import FileHost
from culture.client.registration import Login
from culture.config.connection import Connect
from culture.net import exchange
from culture.protocol.files import FileInfo
from culture.testing.waiting import wait_until

INFO = FileInfo("a" * 32, "漢 log.txt", 5, "text/plain")
LOGIN = Login("ori", "secret")


def response(head, body=b""):
    return f"HTTP/1.1 {head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Scripted(Protocol):
    answered = False

    def dataReceived(self, data):
        self.factory.received += data
        if self.factory.ending in self.factory.received and not self.answered:
            self.answered = True
            self.transport.write(self.factory.response)
            if self.factory.hangs_up:
                self.transport.loseConnection()


class FileHostTests(TestCase):
    timeout = 60

    def setUp(self):
        server = self.server = Factory.forProtocol(Scripted)
        server.received, server.ending, server.response = b"", b"\r\n\r\n", b""
        server.hangs_up = False
        self.sockets = WrappingFactory(server)
        self.port = reactor.listenTCP(0, self.sockets, interface="127.0.0.1")
        self.addCleanup(self.port.stopListening)
        self.addCleanup(wait_until, reactor, lambda: not self.sockets.protocols, "the sockets")
        self.base = f"http://127.0.0.1:{self.port.getHost().port}"
        self.host = FileHost(reactor, self.base + "/files", LOGIN, Connect())
        self.folder = Path(self.mktemp())
        self.folder.mkdir()
        self.path = self.folder / INFO.name

    async def failure(self, moving, kind=Refused):
        return str(await self.assertFailure(moving, kind))

    async def test_an_upload_sends_the_login_the_name_and_the_bytes(self):
        self.path.write_bytes(b"hello")
        head = f"201 Created\r\nLocation: {self.base}{INFO.path}"
        self.server.ending = b"hello"
        self.server.response = response(head, json.dumps(asdict(INFO)).encode())
        self.assertEqual(await self.host.upload(self.path), (INFO, self.base + INFO.path))
        self.assertIn(b"Basic b3JpOnNlY3JldA==", self.server.received)
        self.assertIn(b"filename*=UTF-8''%E6%BC%A2%20log.txt\r\n", self.server.received)

    async def test_a_refusal_that_comes_during_an_upload_is_told(self):
        self.path.write_bytes(bytes(20_000_000))
        self.server.response = response("413 No\r\nContent-Type: text/plain", b"Too large.\n")
        self.assertEqual(await self.failure(self.host.upload(self.path)), "Too large.")

    async def test_only_a_regular_file_is_sent(self):
        self.assertIn("cannot read", await self.failure(self.host.upload(self.path)))
        os.mkfifo(self.path)
        for path in (self.path, self.folder):
            self.assertIn("not a regular file", await self.failure(self.host.upload(path)))

    async def test_a_guest_downloads_with_no_login(self):
        body = os.urandom(1_000_000)
        self.server.response = response("200 OK", body)
        guest = FileHost(reactor, self.base + "/files", Login("guest"), Connect())
        await guest.download(FileInfo(INFO.id, "x", len(body), "a/b"), self.path)
        self.assertEqual(self.path.read_bytes(), body)
        self.assertEqual(list(self.folder.iterdir()), [self.path])
        self.assertNotIn(b"Authorization", self.server.received)

    async def test_a_described_name_is_exact_and_chooses_no_path(self):
        self.server.response = response(
            "200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Disposition: inline; "
            "filename=\"_ log.txt\"; filename*=UTF-8''..%2F%E6%BC%A2%20log.txt",
            b"hello",
        ).removesuffix(b"hello")
        self.assertEqual(await self.host.describe(INFO.id), INFO)

    async def test_a_download_that_goes_wrong_leaves_nothing(self):
        self.server.hangs_up = True
        for answer, kind, words in [
            (response("200 OK", b"hello!"), Refused, "more than the 5 bytes"),
            (response("200 OK", b"hell"), Refused, "only a part"),
            (response("200 OK", b"hello")[:-1], Disconnected, "ended before"),
            (response(f"302 Go\r\nLocation: {self.base}/x"), Refused, "redirects are not"),
            (response("404 No"), Refused, "no such file"),
            (response("200 OK" + f"\r\nA: {'b' * 999}" * 999), Disconnected, "too long"),
        ]:
            self.server.response = answer
            self.assertIn(words, await self.failure(self.host.download(INFO, self.path), kind))
            self.assertEqual(list(self.folder.iterdir()), [])

    async def test_silence_and_a_closed_port_may_be_tried_again(self):
        self.patch(exchange, "IDLE_TIMEOUT", 0.1)
        self.assertIn("timed out", await self.failure(self.host.describe(INFO.id), Disconnected))
        self.patch(exchange, "IDLE_TIMEOUT", 30)
        await self.port.stopListening()
        self.assertIn("refused", await self.failure(self.host.describe(INFO.id), Disconnected))

    async def test_cancelling_drops_the_connection_and_the_part(self):
        self.server.response = response("200 OK", b"hello")[:-1]
        moving = self.host.download(INFO, self.path)
        await wait_until(reactor, lambda: self.server.received, "the request")
        moving.cancel()
        await self.failure(moving, CancelledError)
        self.assertEqual(list(self.folder.iterdir()), [])

    async def test_a_password_goes_in_clear_only_to_loopback(self):
        self.patch(sys.modules["culture.net.endpoints"], "is_loopback", lambda host: False)
        self.assertIn("in clear", await self.failure(self.host.describe(INFO.id), Disconnected))
        self.assertEqual(self.server.received, b"")

    def test_a_far_servers_loopback_address_is_not_used(self):
        client = SimpleNamespace(
            isupport_tokens={"draft/FILEHOST": self.base + "/files"},
            transport=StringTransport(peerAddress=IPv4Address("TCP", "192.0.2.1", 6667)),
        )
        error = self.assertRaises(Refused, FileHost.of, reactor, client, Connect())
        self.assertIn("only on its own machine", error.text)

    def test_the_http_client_is_not_loaded_until_a_file_moves(self):
        code = "import sys, culture.client.files; print('twisted.web.client' in sys.modules)"
        self.assertEqual(subprocess.check_output([sys.executable, "-c", code]), b"False\n")
