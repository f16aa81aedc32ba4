"""Members, the channels that they are in, and their connections. Each refers to the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from culture.protocol.extensions import AGENT, STRANGER
from culture.protocol.names import fold
from culture.server.core.channels import Seat, Settings
from culture.server.core.events import Event
from culture.server.core.identities import Account, is_stranger

E = TypeVar("E", bound=Event)
P = ParamSpec("P")

# For a topic, an away message and a parting word. Longer ones are cut.
MAX_TEXT_BYTES = 300
# For what shares a line with more names: a real name, and the reason for a kick or a redaction.
MAX_SHORT_TEXT_BYTES = 255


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

    @property
    def is_owner(self) -> bool:
        """Whether it logged in here with what was then an owner's account."""
        return any(each.account and each.account.owner for each in self.sessions)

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


@dataclass(eq=False, slots=True)
class Channel:
    """A channel as it is now: its settings, and who is in it."""

    settings: Settings
    members: dict[Member, Seat] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def key(self) -> str:
        return fold(self.settings.name)

    @property
    def is_abandoned(self) -> bool:
        """Invite-only, with nobody left who could ever invite."""
        settings = self.settings
        return "i" in settings.modes and not (
            settings.kept or self.members or settings.regulars or settings.lists.get("I")
        )

    @property
    def has_operator(self) -> bool:
        """One who is offline counts."""
        seats = chain(self.members.values(), self.settings.regulars.values())
        return any("o" in seat.status for seat in seats)

    def is_run_by(self, member: Member) -> bool:
        if self.settings.kept:
            return False
        seat = self.members.get(member)
        return member.is_operator or (seat is not None and "o" in seat.status)

    def is_visible_to(self, member: Member) -> bool:
        return "s" not in self.settings.modes or member in self.members

    def lets_speak(self, member: Member) -> bool:
        seat = self.members.get(member)
        if seat is None and ("n" in self.settings.modes or self.settings.private):
            return False
        if seat is not None and seat.status:
            return True
        settings = self.settings
        return "m" not in settings.modes and not (settings.lists and settings.bans(member))

    def readable_after(self, member: Member) -> int:
        """The log position up to which history is hidden: the member could not have been there."""
        since = self.members[member].since
        return since if self.settings.private else min(since, self.settings.public_since)

    def hidden_until(self, reader: str) -> int | None:
        """
        Like `readable_after`, for an identity or a period. None if all of the history is hidden.

        Any other reader counts as someone who has only just come to the channel.
        """
        since = self.inside_since(reader)
        if self.settings.private:
            return since
        public_since = self.settings.public_since
        return public_since if since is None else min(since, public_since)

    def inside_since(self, reader: str) -> int | None:
        """The log position at which an identity got its seat, or the present period began."""
        settings = self.settings
        if settings.private and reader == settings.period:
            return settings.private_since
        present = (seat for member, seat in self.members.items() if member.identity == reader)
        seat = settings.regulars.get(reader) or next(present, None)
        return seat.since if seat else None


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
