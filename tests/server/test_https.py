"""HTTPS, proxies, and the rule that no secret is taken in clear from another machine."""

import shutil
import socket
import ssl
import tempfile
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path

from twisted.internet import reactor
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import SynchronousTestCase, TestCase
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from culture.config.server import Limits, Registration, ServerConfig, Tls
from culture.net.certificates import self_signed
from culture.server.core.addresses import WebAddresses
from culture.server.core.callers import Caller, Proxies
from culture.server.core.members import Session
from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer

FAR = "192.0.2.7"
GUEST = ("NICK web", "USER web 0 * :Web")
PLAIN = ("AUTHENTICATE PLAIN", "AUTHENTICATE " + b64encode(f"\0ori\0{PASSWORD}".encode()).decode())
# What a proxy says of a client that used no TLS.
IN_CLEAR = {"X-Forwarded-For": FAR, "X-Forwarded-Proto": "http"}


class CallerTests(SynchronousTestCase):
    def caller(self, peer, over_tls=False, **headers):
        named = {f"x-forwarded-{name.rstrip('_')}": value for name, value in headers.items()}
        return Proxies(["10.0.0.0/24"]).caller(peer, over_tls, named)

    def test_with_no_proxy(self):
        self.assertEqual(self.caller("::ffff:127.0.0.1"), Caller("127.0.0.1", True, False))
        self.assertFalse(self.caller(FAR).may_send_secrets)
        self.assertTrue(self.caller(FAR, over_tls=True).may_send_secrets)

    def test_the_headers_of_any_other_machine_count_for_nothing(self):
        caller = self.caller(FAR, for_="127.0.0.1", proto="https")
        self.assertEqual(caller, Caller(FAR, False, False))

    def test_the_client_is_the_last_address_that_is_no_trusted_proxy(self):
        caller = self.caller("10.0.0.1", for_=f"198.51.100.1, {FAR}, 10.0.0.2")
        self.assertEqual(caller, Caller(FAR, False, True))
        self.assertEqual(self.caller("10.0.0.1", for_=f"{FAR}, unknown").host, "10.0.0.1")

    def test_nobody_behind_a_trusted_proxy_is_local(self):
        self.assertFalse(self.caller("10.0.0.1", for_="127.0.0.1").loopback)
        self.assertFalse(Proxies(["127.0.0.1"]).caller("127.0.0.1", False, {}).loopback)

    def test_a_proxy_that_was_reached_in_clear_carries_no_secret(self):
        for peer in ("10.0.0.1", "127.0.0.1"):
            for proto in ("http", "https, http"):
                self.assertFalse(self.caller(peer, True, proto=proto).may_send_secrets)

    def test_an_unlisted_proxy_on_this_machine_must_say_https_and_names_nobody(self):
        self.assertFalse(self.caller("127.0.0.1", for_=FAR).may_send_secrets)
        caller = self.caller("127.0.0.1", for_=FAR, proto="https")
        self.assertEqual(caller, Caller("127.0.0.1", False, True))


class AddressTests(SynchronousTestCase):
    def addresses(self, host=None, names=(), **settings):
        web = WebAddresses(ServerConfig(**settings))
        if host is not None:
            web.serve_tls(7643, host, names)
        return web

    def test_the_public_address_is_the_first_name_that_others_can_reach(self):
        names = ["localhost", "*.example", "spark.example", FAR]
        for host, expected in (("0.0.0.0", "spark.example"), (FAR, FAR), ("::1", "[::1]")):
            self.assertEqual(self.addresses(host, names).public, f"https://{expected}:7643")
        self.assertEqual(self.addresses(http_host="::").public, "http://[::1]:7680")
        proxied = self.addresses("::", names, public_url="https://chat.example")
        self.assertEqual(proxied.public, "https://chat.example")

    def test_each_client_is_sent_where_its_password_is_safe(self):
        near, far = Session(None, "127.0.0.1", True), Session(None, FAR, False)
        over_tls = replace(far, secure=True, dialled="other.example")
        plain, https = self.addresses(), self.addresses("::", ["spark.example"])
        proxied = self.addresses(public_url="https://chat.example")
        for web, *expected in (
            (plain, None, None),
            (self.addresses(public_url="http://chat.example"), None, None),
            (https, "https://spark.example:7643", "https://other.example:7643"),
            (proxied, "https://chat.example", "https://chat.example"),
        ):
            found = [web.for_client(session) for session in (near, far, over_tls)]
            self.assertEqual(found, ["http://localhost:7680", *expected])


class ListenerCase(TestCase):
    timeout = 120

    def serve(self, **settings):
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        self.pem = directory / "both.pem"
        self.certify("spark.example", "*.lab.example")
        settings.setdefault("tls", Tls(certificate=self.pem))
        self.server = LocalServer(reactor, directory, ServerConfig(name="spark", **settings))
        self.addCleanup(self.server.stop)
        self.server.add_account("ori")

    def certify(self, *names):
        self.pem.write_bytes(b"".join(self_signed(names, datetime.now(UTC), 1)))

    def dial(self, name):
        """With a ``name``, over TLS, and the certificate must be for it."""
        port = self.server.https_port if name else self.server.http_port
        plain = socket.create_connection(("127.0.0.1", port), 30)
        if not name:
            return plain
        return ssl.create_default_context(cafile=self.pem).wrap_socket(plain, server_hostname=name)

    def ask(self, name=None, method="GET", path="/", headers=()):
        def request():
            with closing(HTTPConnection(name or "localhost")) as client:
                client.sock = self.dial(name)
                client.request(method, path, headers=dict(headers))
                response = client.getresponse()
                return response.status, response.read().decode()

        return deferToThread(request)

    def converse(self, *lines, name=None, headers=(), origin=None):
        """All that a WebSocket is sent in answer to ``lines``."""

        def talk():
            url, connection = f"ws://{name or 'localhost'}/", self.dial(name)
            with connect(url, sock=connection, additional_headers=headers, origin=origin) as web:
                for line in (*lines, "PING end"):
                    web.send(line)
                received = [web.recv(30)]
                while not ("PONG" in received[-1] or received[-1].startswith("ERROR")):
                    received.append(web.recv(30))
                return "\n".join(received)

        return deferToThread(talk)

    def reload(self, **tls):
        machine = self.server.machine
        config = replace(machine.server, tls=replace(machine.server.tls, **tls))
        reloaded = self.server.service.reload(replace(machine, server=config))
        self.server.https_port = self.server.service.addresses["https_port"]
        return reloaded.summary


class HttpsTests(ListenerCase):
    async def test_the_console_is_served_under_the_names_of_the_certificate_only(self):
        self.serve()
        for name in ("spark.example", "one.lab.example"):
            status, page = await self.ask(name)
            self.assertEqual((status, "<html" in page), (200, True))
        for other in ("other.example", "two.one.lab.example", "lab.example"):
            status, _ = await self.ask("spark.example", headers={"Host": other})
            self.assertEqual(status, 403)

    async def test_its_page_logs_in_over_a_websocket(self):
        self.serve()
        name = "spark.example"
        answer = await self.converse(*PLAIN, *GUEST, name=name, origin=f"https://{name}")
        self.assertIn(" 001 spark-ori ", answer)
        with self.assertRaises(InvalidStatus):
            await self.converse(name=name, origin="https://other.example")

    async def test_a_reload_takes_up_a_new_certificate_and_its_names(self):
        self.serve()
        self.assertEqual(self.reload(), "it had nothing to take up")
        self.certify("new.example")
        self.assertEqual(self.reload(), "it took up its certificate")
        self.assertEqual((await self.ask("new.example"))[0], 200)
        self.assertEqual((await self.ask("new.example", headers={"Host": "spark.example"}))[0], 403)

    async def test_a_reload_opens_it_for_a_first_certificate(self):
        self.serve(tls=Tls())
        self.assertIsNone(self.server.https_port)
        self.reload(certificate=self.pem)
        self.assertEqual((await self.ask("spark.example"))[0], 200)

    def test_it_can_be_off(self):
        self.serve(tls=Tls(http_port=None))
        self.reload(certificate=self.pem)
        self.assertIsNone(self.server.https_port)

    async def test_a_port_that_is_taken_stops_nothing_else_and_is_tried_again(self):
        self.serve(tls=Tls())
        with socket.create_server(("127.0.0.1", 0)) as other:
            port = other.getsockname()[1]
            self.reload(certificate=self.pem, http_port=port)
            self.assertIsNone(self.server.https_port)
            self.assertTrue(self.server.service.addresses["tls_port"])
        self.reload(certificate=self.pem, http_port=port)
        self.assertEqual(self.server.https_port, port)


class ClearTextTests(ListenerCase):
    async def test_a_websocket_carries_no_password_or_token(self):
        self.serve(guests="always", opers={"a": "b"}, registration=Registration(True, True))
        for lines in (
            PLAIN,
            ["AUTHENTICATE X-CULTURE-TOKEN"],
            [f"PASS ori:{PASSWORD}", *GUEST],
            [*GUEST, "OPER a b"],
            [*GUEST, "REGISTER * * long-enough"],
            [*GUEST, "TOKEN NEW"],
        ):
            answer = await self.converse(*lines, "QUIT", headers=IN_CLEAR)
            self.assertIn("in clear", answer)
            self.assertNotRegex(answer, " (900|381) |001 spark-ori")

    async def test_scram_is_still_offered(self):
        self.serve()
        answer = await self.converse("AUTHENTICATE SCRAM-SHA-256", headers=IN_CLEAR)
        self.assertIn("AUTHENTICATE +", answer)

    async def test_nor_does_a_request(self):
        self.serve()
        for path, name in (("/_console/render", "X-Culture-Login"), ("/ci", "Authorization")):
            status, why = await self.ask(None, "POST", path, {**IN_CLEAR, name: "Bearer x"})
            self.assertEqual((status, "in clear" in why), (403, True))


class ProxyTests(ListenerCase):
    def setUp(self):
        self.serve(
            guests="loopback",
            trusted_proxies=("127.0.0.1",),
            public_url="https://chat.example",
            limits=Limits(connections_per_address=1, exempt_loopback=False),
        )

    async def test_its_client_logs_in_under_its_own_address(self):
        headers, origin = {"X-Forwarded-For": FAR}, "https://chat.example"
        answer = await self.converse(*PLAIN, *GUEST, headers=headers, origin=origin)
        self.assertIn(f"spark-ori!*@{FAR} ", answer)

    async def test_its_client_is_no_local_guest_even_with_no_header(self):
        self.assertIn("ACCOUNT_REQUIRED", await self.converse(*GUEST))

    async def test_it_may_hold_more_connections_than_one_client(self):
        with self.dial(None):
            self.assertEqual((await self.ask(headers={"Host": "chat.example"}))[0], 200)
