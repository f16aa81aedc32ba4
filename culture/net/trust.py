"""Which certificates a client believes."""

from pathlib import Path

from OpenSSL import SSL
from OpenSSL.crypto import X509
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from twisted.internet.ssl import (
    Certificate,
    CertificateOptions,
    optionsForClientTLS,
    trustRootFromCertificates,
)
from twisted.protocols.tls import TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from zope.interface import implementer

from culture.config.connection import Connect
from culture.net.certificates import read_certificates
from culture.net.system_roots import system_trust_root


class NotThePinnedCertificate(Exception):
    pass


def client_options(host: str, connect: Connect) -> IOpenSSLClientConnectionCreator:
    """Trust the pinned certificate, or else the CA file, or else the system's roots."""
    if connect.pinned_certificate is not None:
        return _Pinned(connect.pinned_certificate)
    if connect.ca_file is None:
        roots = system_trust_root()
    else:
        roots = trustRootFromCertificates(map(Certificate, read_certificates(connect.ca_file)))
    return optionsForClientTLS(host, roots)


@implementer(IOpenSSLClientConnectionCreator)
class _Pinned:
    """Exactly one certificate, whatever its names, dates and issuer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._digest = read_certificates(path)[0].digest("sha256")
        self._context = CertificateOptions().getContext()

    def clientConnectionForTLS(self, tlsProtocol: TLSMemoryBIOProtocol) -> SSL.Connection:
        def verify(_: SSL.Connection, shown: X509, error: int, depth: int, trusted: int) -> bool:
            if depth > 0 or shown.digest("sha256") == self._digest:
                return True
            why = (
                f"TLS verification failed: the certificate is not the pinned one in {self._path}; "
                "if the server's was replaced, copy the new one there"
            )
            tlsProtocol.failVerification(Failure(NotThePinnedCertificate(why)))
            return False

        connection = SSL.Connection(self._context)
        connection.set_verify(SSL.VERIFY_PEER, verify)
        return connection
