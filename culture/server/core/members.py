"""Who is on the network, and the connections through which they are."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

from culture.protocol.extensions import AGENT, STRANGER
from culture.server.core.events import Event

if TYPE_CHECKING:
    from culture.server.core.channels import Channel

E = TypeVar("E", bound=Event)
P = ParamSpec("P")

ACCOUNT = "account-"
GUEST = "guest-"
# A guest whom its server knew to be its own OS user. Every other guest is a stranger.
OWN_GUEST = f"{GUEST}own-"
BOT = "bot-"
SYSTEM = "system"  # The author of what the server itself says.
# For a topic, an away message and a parting word. Longer ones are cut.
MAX_TEXT_BYTES = 300
# For what shares a line with more names: a real name, and the reason for a kick or a redaction.
MAX_SHORT_TEXT_BYTES = 255


def new_identity(prefix: str) -> str:
    """What history and rights are tied to. Unlike a name, it never passes to someone else."""
    return prefix + secrets.token_hex(8)


def is_local_account(identity: str) -> bool:
    return identity.startswith(ACCOUNT) and "@" not in identity


def is_stranger(identity: str) -> bool:
    """It goes by the identity, so it also holds for the guests of a server that does not check."""
    return identity.startswith(GUEST) and not identity.startswith(OWN_GUEST)


def stranger_tag(stranger: bool) -> dict[str, str]:
    return {STRANGER: ""} if stranger else {}


@dataclass(frozen=True, slots=True)
class Account:
    name: str  # As the account tag shows it.
    identity: str
    agent: bool = False
    salt: bytes = field(default=b"", compare=False, repr=False)  # Each password gets a new one.
    owner: bool = field(default=False, compare=False)  # Whether it may command the agents.


@dataclass(eq=False, slots=True)
class Member:
    """
    One nick on the network, wherever it lives.

    It acts by putting events in the log. It hears through its sessions, or, if it has none on this
    server, by reading the log.
    """

    identity: str
    nick: str
    user: str
    host: str
    real_name: str
    server: str
    signed_on: float = 0
    spoke_at: float = 0
    account: str | None = None
    agent: bool = False
    modes: str = ""
    away: str | None = None
    channels: "dict[str, Channel]" = field(default_factory=dict)
    invitations: "list[Channel]" = field(default_factory=list)
    sessions: "list[Session]" = field(default_factory=list)

    @property
    def source(self) -> str:
        return f"{self.nick}!{self.user}@{self.host}"

    @property
    def is_operator(self) -> bool:
        return "o" in self.modes

    def event(
        self,
        event_class: Callable[Concatenate[str, str, Mapping[str, str], P], E],
        /,
        *args: P.args,
        **fields: P.kwargs,
    ) -> E:
        """Something that this member does. Its source, author and tags are filled in."""
        return event_class(self.source, self.identity, self.tags(), *args, **fields)

    def tags(self, given: Mapping[str, str] | None = None) -> dict[str, str]:
        """The tags for an event of this member: ``given``, and those that only the server sets."""
        tags = {**given} if given else {}
        if self.account is not None:
            tags["account"] = self.account
        elif is_stranger(self.identity):
            tags[STRANGER] = ""
        if self.agent:
            tags[AGENT] = ""
        if "B" in self.modes:
            tags["bot"] = ""
        return tags


class Link(Protocol):
    """A client's connection, whatever carries it."""

    def write(self, data: bytes) -> None:
        """Send whole lines. Never waits."""

    def close(self, reason: str) -> None:
        """End the session, and tell the client why."""

    def probe(self) -> None:
        """Find out soon whether the client is still there."""

    async def is_own_user(self) -> bool:
        """Whether the client is known to run as the server's own OS user."""

    def hand_over(self, protocol: Any) -> None:
        """End the session, and give the socket to ``protocol``: the client is another server."""


@dataclass(eq=False, slots=True)
class Session:
    link: Link
    host: str
    loopback: bool
    secure: bool = False  # Over TLS.
    dialled: str | None = None  # The name or address by which a TLS client reached the server.
    websocket: bool = False
    exposed: bool = False  # A WebSocket in clear from another machine, which carries no secret.
    own_user: bool = False  # The server's own OS user. It is looked up only for a guest.
    caps: frozenset[str] = frozenset()
    account: Account | None = None
    member: Member | None = None  # Set once it has registered.
    wanted_nick: str | None = None
    nick_refused: bool = False
    negotiating: bool = False  # CAP is holding up registration.
    open_batch: str | None = None
    batched_lines: int = 0  # Lines that it has sent inside batches.
    # The log's position when the client last showed that it was there.
    heard_at: int = 0
    closed: bool = False

    @property
    def nick(self) -> str:
        return self.member.nick if self.member else self.wanted_nick or "*"
