import subprocess
import sys

from twisted.trial.unittest import SynchronousTestCase

_IMPORT = """
import sys
from culture.net.late_tls import tls_on_first_use
with tls_on_first_use():
    from twisted.internet import endpoints, reactor
    from twisted.web import client
print("cryptography" in sys.modules, "OpenSSL" in sys.modules)
"""
_CONNECT = """
from twisted.internet import protocol, ssl, task
from twisted.protocols.wire import Echo

class Greeter(protocol.Protocol):
    def connectionMade(self):
        self.transport.write(b"hello")

    def dataReceived(self, data):
        print(data.decode(), self.transport.getPeerCertificate().to_cryptography().subject)
        self.heard.callback(None)

async def main(reactor):
    from twisted.internet.defer import Deferred
    certificate = endpoints.KeyPair.generate(size=2048).selfSignedCert(1, CN="spark")
    echo = protocol.Factory.forProtocol(Echo)
    port = reactor.listenSSL(0, echo, certificate.options(), interface="127.0.0.1").getHost().port
    plain = endpoints.TCP4ClientEndpoint(reactor, "127.0.0.1", port)
    for endpoint in (
        endpoints.wrapClientTLS(ssl.CertificateOptions(), plain),
        endpoints.SSL4ClientEndpoint(reactor, "127.0.0.1", port, ssl.CertificateOptions()),
    ):
        greeter = Greeter()
        greeter.heard = Deferred().addTimeout(60, reactor)
        await endpoints.connectProtocol(endpoint, greeter)
        await greeter.heard
    print(type(client.BrowserLikePolicyForHTTPS().creatorForNetloc(b"spark", 443)).__name__)

task.react(main)
"""


class LateTlsTests(SynchronousTestCase):
    def test_the_libraries_are_left_out_until_tls_is_used_and_then_it_works(self):
        printed = subprocess.check_output([sys.executable, "-c", _IMPORT + _CONNECT], text=True)
        expected = ["False False", *["hello <Name(CN=spark)>"] * 2, "ClientTLSOptions"]
        self.assertEqual(printed.splitlines(), expected)
