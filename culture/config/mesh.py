"""The ``links`` and ``mesh`` blocks of server.yaml: how this server reaches others."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Literal, get_args

from culture.config import values
from culture.config.values import DERIVED, Between, Host, Mark, Port, ServerName, Word, matching
from culture.protocol.names import fold

# Holds a server's --link flags, one to a line: anyone can read a command line.
LINKS_VARIABLE = "CULTURE_LINKS"

# `own` is `full`, and also makes the peer's owners the owners of this server.
Trust = Literal["own", "full", "restricted"]

_NatsUrl = Annotated[
    str, matching(r"(nats|tls)://[^\s/@]+:\d{1,5}", "like tls://host:4222, with no password")
]
_StreamName = Annotated[str, matching(r"[A-Za-z0-9_-]{1,32}", "letters, digits, '-' and '_'")]


@dataclass(frozen=True)
class Link:
    """A direct link. With no host, this side waits to be dialled."""

    host: Host | None = None
    port: Port = 6697
    trust: Trust = "full"
    secret_file: Path | None = None  # By default, links/<name>.secret in the home.
    tls: bool | None = None  # By default, on unless the host is loopback.
    ca_file: Path | None = None
    pinned_certificate: Path | None = None
    allow_plaintext: bool = False
    # From --link or a listed link's password, in place of a file.
    secret: str | None = field(default=None, repr=False, metadata=DERIVED)


@dataclass(frozen=True, kw_only=True)
class ListedLink(Link):
    """A link as an older format has it: an item of a list, with its name and its password."""

    name: ServerName
    password: str | None = field(default=None, repr=False)

    @property
    def link(self) -> Link:
        link = Link(**{each.name: getattr(self, each.name) for each in fields(Link)})
        return replace(link, secret=self.password)


@dataclass(frozen=True)
class Nats:
    """A NATS cluster with JetStream, which is used once it has a server."""

    servers: Annotated[tuple[_NatsUrl, ...], Mark.WORDS] = ()
    stream: _StreamName = "culture"  # Also the first token of every subject.
    replicas: Annotated[int, Between(1, 5)] = 1
    restricted: Annotated[tuple[ServerName, ...], Mark.WORDS] = ()
    own: Annotated[tuple[ServerName, ...], Mark.WORDS] = ()
    user: Word | None = None
    password_file: Path | None = None  # With no user, it holds a token.
    credentials_file: Path | None = None
    ca_file: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    allow_plaintext: bool = False

    def trust_in(self, server: str) -> Trust:
        if fold(server) in map(fold, self.restricted):
            return "restricted"
        return "own" if fold(server) in map(fold, self.own) else "full"


@dataclass(frozen=True)
class Mesh:
    # A peer that misses three in a row is taken to be away.
    heartbeat_seconds: Annotated[float, Between(0.1, 600)] = 10
    nats: Nats = Nats()


def link_flag(text: str, configured: Mapping[str, Link] | None = None) -> tuple[str, Link]:
    """
    Read ``name:host:port:password[:trust]``. An error never quotes the password.

    With no trust given, a peer that is ``configured`` keeps its own.
    """
    trusts = "|".join(get_args(Trust))
    match = re.fullmatch(rf"([^:]*):(\[[^]]*\]|[^:]*):([^:]*):(.+?)(?::({trusts}))?", text)
    if match is None:
        raise ValueError("--link must be name:host:port:password[:own|full|restricted]")
    name, host, port, secret, trust = match.groups()
    if ":" in secret:
        raise ValueError(
            "--link: the trust must be own, full or restricted; a password has no colon"
        )
    if host and not port:
        raise ValueError("--link: a host needs a port; leave both empty to wait to be dialled")
    try:
        return values.server_name(name), Link(
            host=values.host(host.strip("[]")) if host else None,
            port=int(Between(0, 65535)(values.integer(port or "0"))),
            trust=trust or (configured or {}).get(name, Link()).trust,  # type: ignore[arg-type]
            secret=secret,
        )
    except ValueError as error:
        raise ValueError(f"--link: a name, host or port {error}") from None
