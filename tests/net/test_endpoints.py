from pathlib import Path

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.endpoints import TCP4ClientEndpoint
from twisted.internet.protocol import Factory, Protocol
from twisted.internet.task import Clock
from twisted.internet.testing import MemoryReactor, StringTransport
from twisted.logger import capturedLogs
from twisted.protocols.policies import WrappingFactory
from twisted.protocols.tls import TLSMemoryBIOFactory
from twisted.trial.unittest import SynchronousTestCase, TestCase

from culture.client.connection import connect
from culture.client.errors import Disconnected
from culture.client.registration import Login
from culture.config.connection import Connect
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.config.server import ServerConfig, Tls
from culture.net import endpoints
from culture.net.certificates import CertificateError, ServerCertificate
from culture.net.endpoints import connect_quietly, is_loopback, server_address, server_endpoint
from culture.testing.waiting import wait_until
from tests.client.wire import Endpoint
from tests.net import certificates

REACHED = "the server closed the connection: reached"


class Greeter(Protocol):
    def dataReceived(self, data):
        self.transport.write(b"ERROR :reached\r\n")


class TlsTests(TestCase):
    timeout = 60

    def listen(self, certificate=None):
        factory = Factory.forProtocol(Greeter)
        if certificate:
            factory = TLSMemoryBIOFactory(certificate, False, factory)
        self.sockets = WrappingFactory(factory)
        self.port = reactor.listenTCP(0, self.sockets, interface="127.0.0.1")
        self.number = self.port.getHost().port
        self.addCleanup(self.port.stopListening)

    async def outcome(self, host="127.0.0.1", tls=True, **options):
        config = MachineConfig(ServerConfig(host=host, port=self.number), Connect(tls, **options))
        with self.assertRaises(Disconnected) as caught:
            await connect(reactor, server_endpoint(reactor, config), Login("a", "secret"))
        await wait_until(reactor, lambda: not self.sockets.protocols, "the socket to close")
        return str(caught.exception)

    async def test_a_self_signed_certificate_is_trusted_only_when_named(self):
        certificate, key = certificates.make(self)
        other, _ = certificates.make(self)
        self.listen(ServerCertificate(certificate, key))
        self.assertIn("not trusted", await self.outcome())
        self.assertIn("not trusted", await self.outcome(ca_file=other))
        self.assertIn("not the pinned one", await self.outcome(pinned_certificate=other))
        self.assertEqual(await self.outcome(ca_file=certificate), REACHED)
        self.assertEqual(await self.outcome(pinned_certificate=certificate), REACHED)

    async def test_a_chain_is_served_and_its_name_is_checked_unless_pinned(self):
        root, chain, key = certificates.make_chain(self)
        self.listen(ServerCertificate(chain, key))
        self.assertEqual(await self.outcome("localhost", ca_file=root), REACHED)
        self.assertIn("another host name", await self.outcome(ca_file=root))
        self.assertEqual(await self.outcome(pinned_certificate=chain), REACHED)

    async def test_the_pinned_certificate_behind_another_is_not_enough(self):
        pinned, _ = certificates.make(self)
        shown, key = certificates.make(self)
        shown.write_bytes(shown.read_bytes() + pinned.read_bytes())
        self.listen(ServerCertificate(shown, key))
        self.assertIn("not the pinned one", await self.outcome(pinned_certificate=pinned))

    async def test_an_expired_certificate_is_refused(self):
        certificate, key = certificates.make(self, age=5)
        self.listen(ServerCertificate(certificate, key))
        self.assertIn("expired", await self.outcome(ca_file=certificate))

    async def test_a_reload_takes_a_good_certificate_and_keeps_the_old_for_a_bad_one(self):
        certificate, key = certificates.make(self)
        renewed, renewed_key = certificates.make(self)
        old = Path(self.mktemp())
        old.write_bytes(certificate.read_bytes())
        served = ServerCertificate(certificate, key)
        self.listen(served)
        certificate.write_bytes(renewed.read_bytes())
        self.assertIn("is not the key", str(self.assertRaises(CertificateError, served.reload)))
        self.assertEqual(await self.outcome(pinned_certificate=old), REACHED)
        key.write_bytes(renewed_key.read_bytes())
        served.reload()
        self.assertEqual(await self.outcome(pinned_certificate=renewed), REACHED)

    def test_a_file_that_will_not_do_is_named(self):
        certificate, key = certificates.make(self)
        for paths, problem in [
            ((key, key), "no certificate"),
            ((certificate,), "no PEM private key"),
            ((certificate, key.with_name("gone")), "gone: cannot be read"),
        ]:
            self.assertIn(problem, str(self.assertRaises(ConfigError, ServerCertificate, *paths)))

    async def test_a_plain_port_and_a_closed_one_are_explained(self):
        self.listen()
        self.assertEqual(await self.outcome("0.0.0.0", tls=False), REACHED)
        self.assertIn("does not speak TLS", await self.outcome())
        await self.port.stopListening()
        self.assertIn(f"port {self.number}: the connection was refused", await self.outcome())


class AddressTests(SynchronousTestCase):
    def dial(self, connect_block, **options):
        """Dial "localhost" over an in-memory wire whose peer is not on loopback."""
        self.assertFalse(is_loopback(StringTransport().getPeer().host))
        clock = Clock()
        fake = Endpoint(clock)
        self.patch(endpoints, "HostnameEndpoint", lambda *arguments: fake)
        endpoint = server_endpoint(clock, MachineConfig(connect=connect_block), **options)
        return Deferred.fromCoroutine(connect(clock, endpoint, Login("a", "pw"))), fake.wires[0]

    def test_no_password_goes_in_clear_to_a_peer_beyond_loopback(self):
        connecting, wire = self.dial(Connect())
        self.assertIn("connect.tls", self.failureResultOf(connecting).getErrorMessage())
        self.assertEqual((wire.value(), wire.disconnecting), (b"", True))

    def test_clear_text_may_be_allowed_and_a_guest_needs_no_leave(self):
        for _, wire in (
            self.dial(Connect(allow_plaintext_password=True)),
            self.dial(Connect(), sends_password=False),
        ):
            self.assertEqual(wire.taken(), ["CAP LS 302"])

    def test_loopback_is_an_address_and_never_a_name(self):
        good, bad = (
            ["127.0.0.2", "::1", "::ffff:127.0.0.1"],
            ["localhost", "::ffff:192.0.2.1", "::"],
        )
        self.assertEqual(list(filter(is_loopback, good + bad)), good)

    def test_the_address_to_dial(self):
        listener = Tls(host="::", port=7000, certificate=Path("c"))
        for server, tls, address in [
            (ServerConfig(host="0.0.0.0", tls=listener), False, ("127.0.0.1", 6667)),
            (ServerConfig(port=5000, tls=listener), True, ("::1", 7000)),
            (ServerConfig(host="spark.example"), True, ("spark.example", 6697)),
            (ServerConfig(host="spark.example", port=443), True, ("spark.example", 443)),
        ]:
            self.assertEqual(server_address(MachineConfig(server, Connect(tls))), address)


class QuietTests(SynchronousTestCase):
    def test_a_try_at_connecting_logs_nothing(self):
        memory = MemoryReactor()
        connect_quietly(TCP4ClientEndpoint(memory, "127.0.0.1", 1), Protocol())
        factory = memory.tcpClients[0][2]
        with capturedLogs() as logged:
            factory.doStart()
            factory.doStop()
        self.assertEqual(logged, [])
