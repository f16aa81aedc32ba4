"""The ``server`` block of server.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Tls:
    """A TLS listener, which is on once it has a certificate."""

    host: str | None = None
    port: int = 6697
    certificate: Path | None = None
    key: Path | None = None


@dataclass(frozen=True)
class ServerConfig:
    name: str = "culture"
    host: str = "localhost"
    port: int = 6667
    http_port: int = 7680
    data_dir: Path | None = None
    nick_policy: Literal["prefix", "strict", "open"] = "prefix"
    guests: Literal["loopback", "never", "always"] = "loopback"
    tls: Tls = Tls()
