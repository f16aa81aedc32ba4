"""``culture tls``: a self-signed certificate, and the settings that use it."""

import json
import os
import re
import socket
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from pathlib import Path

from culture.cli.errors import CommandError
from culture.config.home import Home

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MAX_DAYS = 36500
_ADVICE = """\
Made a certificate for {names}.
Its SHA-256 fingerprint is {fingerprint}

In this machine's server.yaml:

  server:
    tls:
      host: 0.0.0.0
      certificate: {certificate}
      key: {key}

After `culture reload`, `culture console` prints a link for other devices.

Copy certificate.pem, and not the key, to each other machine. In its server.yaml:

  server:
    name: NAME-OF-THIS-SERVER
    host: {host}
  connect:
    tls: true
    pinned_certificate: /path/to/certificate.pem"""


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture tls spark.example.net 192.0.2.7"
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a host name or address that clients will use (default: this machine's name)",
    )
    parser.add_argument(
        "--directory", type=Path, metavar="DIR", help="where to write (default: ~/.culture/tls)"
    )
    parser.add_argument("--days", type=int, default=3650, help="how long it lasts (default: 3650)")
    parser.add_argument("--force", action="store_true", help="replace an existing certificate")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from culture.net.certificates import read_certificates, self_signed

    names = list(dict.fromkeys([*(arguments.names or [socket.gethostname()]), *_LOOPBACK]))
    for name in names:
        if not re.fullmatch(
            r"(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,7}", name
        ):
            raise CommandError(f"{name!r} is not a host name or an address")
    if not 1 <= arguments.days <= _MAX_DAYS:
        raise CommandError(f"--days must be from 1 to {_MAX_DAYS}")
    directory = (arguments.directory or Home.locate().root / "tls").expanduser().absolute()
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    if not arguments.force and (certificate.exists() or key.exists()):
        raise CommandError(
            f"{directory} has a certificate already, which clients may have pinned; "
            "--force replaces it"
        )
    try:
        certificate_pem, key_pem = self_signed(names, datetime.now(UTC), arguments.days)
    except ValueError as error:
        raise CommandError(f"a certificate cannot hold those names: {error}") from None
    if arguments.directory is None:
        directory.parent.mkdir(0o700, parents=True, exist_ok=True)
    directory.mkdir(0o700, parents=True, exist_ok=True)
    _write(key, key_pem, 0o600)
    _write(certificate, certificate_pem, 0o644)
    digest = read_certificates(certificate)[0].digest("sha256")
    print(
        _ADVICE.format(
            names=", ".join(names),
            fingerprint=digest.decode().replace(":", "").lower(),
            certificate=json.dumps(str(certificate), ensure_ascii=False),
            key=json.dumps(str(key), ensure_ascii=False),
            host=json.dumps(names[0], ensure_ascii=False),
        )
    )


def _write(path: Path, content: bytes, mode: int) -> None:
    # A new file, since an old one would keep its mode.
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
