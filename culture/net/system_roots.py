"""The certificate authorities that the operating system trusts."""

import os
import subprocess
import sys
from functools import cache
from typing import Any

from cryptography.x509 import load_pem_x509_certificates
from OpenSSL.crypto import X509
from twisted.internet.ssl import Certificate, trustRootFromCertificates
from twisted.logger import Logger

# Not System.keychain, which also holds certificates that nobody trusts.
EXPORT_COMMAND = (
    "/usr/bin/security",
    *("find-certificate", "-a", "-p"),
    "/System/Library/Keychains/SystemRootCertificates.keychain",
)
EXPORT_SECONDS = 10

_log = Logger()


def system_roots(platform: str = sys.platform) -> str | None:
    """As PEM, or None where OpenSSL finds them itself. On macOS it does not read the Keychain."""
    if platform != "darwin" or os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return None
    try:
        return _export(EXPORT_COMMAND)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        _log.warn("Cannot read the Keychain, so OpenSSL's roots are used: {why}", why=str(error))
        return None


def system_trust_root(platform: str = sys.platform) -> Any:
    """The same, as Twisted's ``trustRoot``."""
    if (pem := system_roots(platform)) is None:
        return None
    certificates = map(X509.from_cryptography, load_pem_x509_certificates(pem.encode()))
    return trustRootFromCertificates(map(Certificate, certificates))


@cache
def _export(command: tuple[str, ...]) -> str:
    pem = subprocess.run(command, capture_output=True, check=True, timeout=EXPORT_SECONDS).stdout
    load_pem_x509_certificates(pem)  # Raises ValueError unless it holds some.
    return pem.decode("ascii")
