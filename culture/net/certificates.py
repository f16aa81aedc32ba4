"""A server's certificate: reading it, reading it again, and making one."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL
from OpenSSL.crypto import X509, PKey
from twisted.internet.interfaces import IOpenSSLServerConnectionCreator
from twisted.internet.ssl import CertificateOptions
from twisted.protocols.tls import TLSMemoryBIOProtocol
from zope.interface import implementer

from culture.config.problems import ConfigError, Problem

_HOST_NAMES = (x509.DNSName, x509.IPAddress)


class CertificateError(ConfigError):
    def __init__(self, path: Path, message: str) -> None:
        super().__init__([Problem(path, None, message)])


@implementer(IOpenSSLServerConnectionCreator)
class ServerCertificate:
    """The TLS context of a listener. With no ``key``, the key is in the certificate's file."""

    def __init__(self, certificate: Path, key: Path | None = None) -> None:
        self._certificate = certificate
        self._key = key or certificate
        self._served: list[x509.Certificate] = []
        self.reload()

    def reload(self) -> bool:
        """
        Read the files for new connections, and say whether the certificates have changed.

        On `CertificateError` the old ones stay in use.
        """
        leaf, *chain = read_certificates(self._certificate)
        options = CertificateOptions(_read_key(self._key), leaf, extraCertChain=chain)
        try:
            self._context = options.getContext()
        except SSL.Error:
            problem = f"is not the key of {self._certificate}, or is too weak"
            raise CertificateError(self._key, problem) from None
        earlier, self._served = self._served, [each.to_cryptography() for each in (leaf, *chain)]
        self.names = _names_in(self._served[0])
        return self._served != earlier

    def serverConnectionForTLS(self, tlsProtocol: TLSMemoryBIOProtocol) -> SSL.Connection:
        return SSL.Connection(self._context)


def read_certificates(path: Path) -> list[X509]:
    """Every certificate in a PEM file: at least one."""
    try:
        return list(map(X509.from_cryptography, x509.load_pem_x509_certificates(_read(path))))
    except ValueError:
        raise CertificateError(path, "holds no certificate in PEM format") from None


def self_signed(names: Sequence[str], now: datetime, days: int) -> tuple[bytes, bytes]:
    """A certificate for these host names and addresses, and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, names[0][:64])])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # Another machine's clock may be behind.
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        # Whoever trusts it does not thereby trust what its key might sign.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem), key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _names_in(certificate: x509.Certificate) -> list[str]:
    """The host names and addresses that it is for, in its own order."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, x509.DuplicateExtension, ValueError):
        return []
    return [str(name.value).lower() for name in names if isinstance(name, _HOST_NAMES)]


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())


def _read_key(path: Path) -> PKey:
    try:
        key = serialization.load_pem_private_key(_read(path), password=None)
        return PKey.from_cryptography_key(key)  # type: ignore[arg-type]
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise CertificateError(path, "holds no PEM private key without a passphrase") from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CertificateError(path, f"cannot be read: {error.strerror}") from None
