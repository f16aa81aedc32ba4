"""The ``connect`` block of server.yaml: how this machine's agents and commands reach the server."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Connect:
    tls: bool = False
    ca_file: Path | None = None
    pinned_certificate: Path | None = None
    allow_plaintext_password: bool = False
