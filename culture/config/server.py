"""The ``server`` block of server.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from culture.config.values import (
    Between,
    Count,
    Host,
    Mark,
    Networks,
    Port,
    PositiveCount,
    PositiveSeconds,
    Prose,
    ServerName,
    WebOrigin,
    Word,
    Words,
    matching,
)
from culture.protocol.framing import MAX_LINE_BYTES

_Hostname = Annotated[str, matching(r"[A-Za-z0-9._-]{1,63}", "a host name of up to 63 letters")]
_Line = Annotated[str, matching(r"[^\0\r\n]{1,100}", "one line of up to 100 characters")]


@dataclass(frozen=True)
class Tls:
    """A TLS listener, which is on once it has a certificate."""

    host: Host | None = None  # By default, the server's host.
    port: Port = 6697
    http_port: Annotated[Port | None, Mark.MAY_BE_OFF] = (
        7643  # For the console, files and webhooks.
    )
    certificate: Path | None = None
    key: Path | None = None  # By default, the key is in the certificate's file.


@dataclass(frozen=True)
class Limits:
    # A line without its tags, as it is sent and as it is relayed.
    line_bytes: Annotated[int, Between(512, MAX_LINE_BYTES)] = 512
    # The text of one multiline message, and the lines that carry it.
    message_bytes: Annotated[int, Between(4096, 2**24)] = 512 * 1024
    message_lines: Annotated[int, Between(16, 2**20)] = 32768
    # How far a client may fall behind in reading before it is dropped.
    send_queue_bytes: Annotated[int, Between(65536)] = 8 * 1024 * 1024
    # Time allowed to log in, and to finish a multiline message.
    registration_seconds: PositiveSeconds = 60
    batch_seconds: PositiveSeconds = 60
    # A quiet client is pinged after the first, and dropped if it is quiet for the second too.
    ping_seconds: PositiveSeconds = 60
    ping_timeout_seconds: PositiveSeconds = 60
    # Open connections from one address.
    connections_per_address: PositiveCount = 64
    # A client that has used up its burst is slowed to this rate.
    lines_per_second: Annotated[float, Between(0.1)] = 20
    burst_lines: PositiveCount = 400
    # Whether loopback is free of the limits on connections and rate.
    exempt_loopback: bool = True
    # Channels on the server, of which one member may have made a tenth, and that one may be in.
    channels: PositiveCount = 10000
    channels_per_member: PositiveCount = 250


@dataclass(frozen=True)
class History:
    # How long messages are kept. 0 keeps them for ever.
    retention_days: Annotated[float, Between(0, 36500)] = 30
    # The most missed messages replayed, for each channel, to a client without chathistory.
    replay_messages: Count = 500
    # Wait for the disk at every commit, so that messages outlive a power cut too.
    fsync: bool = False


@dataclass(frozen=True)
class Files:
    # The most that one uploaded file, all of an account's, and all on the server may take.
    file_bytes: Count = 50 * 2**20
    account_bytes: Count = 2 * 2**30
    server_bytes: Count = 10 * 2**30


@dataclass(frozen=True)
class Registration:
    # Whether anyone who may connect can make an account with REGISTER.
    enabled: bool = False
    # Whether that works before logging on, and so for those who could not connect as guests.
    before_connect: bool = False


@dataclass(frozen=True)
class ServerConfig:
    name: ServerName = "culture"
    host: Host = "localhost"
    port: Port = 6667
    http_host: Host | None = None  # Where the HTTP listener binds. By default, host.
    http_port: Port = 7680
    data_dir: Path | None = None
    nick_policy: Literal["prefix", "strict", "open"] = "prefix"
    guests: Literal["self", "loopback", "never", "always"] = "self"
    hostname: _Hostname | None = None  # What the server calls itself to clients. By default, name.
    description: _Line = "Culture"  # Shown in WHOIS.
    motd: Prose | None = None  # The message of the day.
    password: str | None = field(default=None, repr=False)  # Guests must send it with PASS.
    opers: Mapping[Word, str] = field(default_factory=dict, repr=False)  # Name: password, for OPER.
    allowed_origins: Words = ()  # Web pages, beside the server's own, that may open a WebSocket.
    public_url: WebOrigin | None = None  # Where other devices reach the HTTP listener.
    trusted_proxies: Networks = ()  # They end TLS, and say who their clients are.
    tls: Tls = Tls()
    limits: Limits = Limits()
    history: History = History()
    files: Files = Files()
    registration: Registration = Registration()
