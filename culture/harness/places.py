"""Where something was said, which decides the session that may hear it."""

from dataclasses import dataclass, field
from enum import StrEnum

from culture.protocol.chat import Chat
from culture.protocol.extensions import AUDIENCE, ONLY_TO
from culture.protocol.names import fold
from culture.protocol.threads import THREAD

_MAX_AUDIENCE_CHARACTERS = 64


class PlaceKind(StrEnum):
    """The kinds of place that have a session."""

    OPEN = "open"
    CHANNEL = "channel"
    DM = "dm"
    SHARED = "shared"
    TASK = "task"  # The work on one task, or one review. No message is ever said there.


@dataclass(frozen=True)
class Place:
    """All the open channels, one private channel for as long as it stays private, or one DM."""

    kind: PlaceKind
    # The server's token for who is there: a channel's period of privacy, or an identity.
    token: str = ""
    # For a DM from an agent, the private session in which the exchange began.
    audience: str = ""
    # The channel, or the other party of the DM. A name can pass to someone else; a token cannot.
    name: str = field(default="", compare=False)

    @classmethod
    def of(cls, chat: Chat) -> "Place":
        if not chat.direct:
            return cls(PlaceKind.CHANNEL, chat.period, name=chat.target) if chat.period else OPEN
        audience = chat.tags.get(AUDIENCE, "")[:_MAX_AUDIENCE_CHARACTERS] if chat.from_agent else ""
        return cls(PlaceKind.DM, chat.identity, audience, chat.account or chat.sender)

    @classmethod
    def from_key(cls, key: str, name: str = "") -> "Place":
        kind, *parts = key.split(" ", 2)
        token, audience = (*parts, "", "")[:2]
        return cls(PlaceKind(kind), token, audience, name)

    @property
    def key(self) -> str:
        """The place as one string, which is equal for equal places."""
        return " ".join(filter(None, (self.kind, self.token, self.audience)))

    @property
    def is_open(self) -> bool:
        return self.kind is PlaceKind.OPEN

    def may_hear(self, origin: "Place") -> bool:
        """Whether what was said in ``origin`` may be repeated here."""
        return origin.is_open or origin == self

    def is_named(self, names: set[str]) -> bool:
        """Whether it has one of these folded names."""
        return fold(self.name) in names

    def __str__(self) -> str:
        match self.kind:
            case PlaceKind.OPEN:
                return "the open channels"
            case PlaceKind.CHANNEL | PlaceKind.TASK:
                return self.name
            case PlaceKind.DM:
                apart = f", for private place {self.audience[:4]}" if self.audience else ""
                return f"the DM with {self.name}{apart}"
            case PlaceKind.SHARED:
                return "all places"


OPEN = Place(PlaceKind.OPEN)
SHARED = Place(PlaceKind.SHARED)


@dataclass(frozen=True)
class Address:
    """A channel or a nick to write to, and the token that the server must find there."""

    target: str
    token: str = ""

    @property
    def tags(self) -> dict[str, str]:
        return {ONLY_TO: self.token} if self.token else {}


@dataclass(frozen=True)
class ReplyTo:
    """A message that is to be answered, now or after a restart."""

    address: Address
    thread: str
    msgid: str

    @classmethod
    def of(cls, chat: Chat) -> "ReplyTo":
        place = Place.of(chat)
        address = Address(place.name or chat.target, place.token)
        return cls(address, chat.tags.get(THREAD, ""), chat.msgid)


@dataclass(frozen=True)
class Fault:
    """An error from a program. It can quote what the program was told, so it has a place."""

    summary: str  # The daemon's own words, which anyone may read.
    detail: str
    place: Place
    outlook: str = ""  # What happens next, which anyone may read too.

    def describe(self, readable: bool) -> str:
        cause = (
            f": {self.detail}" if readable else " in a private session; `culture status` says why"
        )
        return "; ".join(filter(None, (self.summary + cause, self.outlook)))
