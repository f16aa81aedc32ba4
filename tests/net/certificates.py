"""Certificates for tests."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from culture.net.certificates import self_signed


def _save(case, content):
    path = Path(case.mktemp()).absolute()
    path.write_bytes(content)
    return path


def make(case, name="127.0.0.1", age=0):
    """The paths of a self-signed certificate that lasts a day, and of its key."""
    pems = self_signed([name], datetime.now(UTC) - timedelta(days=age), days=1)
    return [_save(case, pem) for pem in pems]


def make_chain(case):
    """The paths of a root, of a leaf for localhost with its intermediate, and of the leaf's key."""
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    pems, issuer = [], None
    for common_name in ("root", "intermediate", "localhost"):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
        issuer_name, issuer_key = issuer or (name, key)
        dates = now - timedelta(days=1), now + timedelta(days=1)
        pems.append(
            x509.CertificateBuilder(issuer_name, name, key.public_key(), len(pems) + 1, *dates)
            .add_extension(x509.BasicConstraints(len(pems) < 2, None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(common_name)]), critical=False)
            .sign(issuer_key, hashes.SHA256())
            .public_bytes(pem)
        )
        issuer = name, key
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return [_save(case, content) for content in (pems[0], pems[2] + pems[1], secret)]
