import os
from datetime import UTC, datetime
from pathlib import Path

from twisted.internet.protocol import Factory, Protocol
from twisted.internet.ssl import PrivateCertificate, optionsForClientTLS
from twisted.internet.task import Clock
from twisted.protocols.tls import TLSMemoryBIOFactory
from twisted.test.iosim import connectedServerAndClient
from twisted.trial.unittest import SynchronousTestCase

from culture.net import system_roots
from culture.net.certificates import self_signed


class KeychainTests(SynchronousTestCase):
    def setUp(self):
        environment = {name: value for name, value in os.environ.items() if "SSL_CERT" not in name}
        self.patch(os, "environ", environment)
        self.certificate, self.key = self_signed(["chat.example"], datetime.now(UTC), 2)
        self.exported = Path(self.mktemp()).absolute()
        self.patch(system_roots, "EXPORT_COMMAND", ("/bin/cat", str(self.exported)))

    def connects(self, platform):
        def wrapped(options, is_client):
            plain = Factory.forProtocol(Protocol)
            return TLSMemoryBIOFactory(options, is_client, plain, Clock()).buildProtocol(None)

        shown = PrivateCertificate.loadPEM(self.certificate + self.key).options()
        trusted = optionsForClientTLS("chat.example", system_roots.system_trust_root(platform))
        client, _, _ = connectedServerAndClient(
            lambda: wrapped(shown, False), lambda: wrapped(trusted, True)
        )
        return not client.transport.disconnecting

    def test_what_it_exports_is_trusted_on_macos_alone(self):
        self.exported.write_bytes(self.certificate)
        self.assertEqual((self.connects("darwin"), self.connects("linux")), (True, False))

    def test_the_users_own_file_comes_first(self):
        self.exported.write_bytes(self.certificate)
        os.environ["SSL_CERT_FILE"] = "/roots.pem"
        self.assertIsNone(system_roots.system_roots("darwin"))

    def test_a_failed_export_leaves_the_choice_to_openssl(self):
        self.assertIsNone(system_roots.system_trust_root("darwin"))
        self.exported.write_text("nonsense")
        self.assertIsNone(system_roots.system_trust_root("darwin"))
