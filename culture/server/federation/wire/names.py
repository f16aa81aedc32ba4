"""Which server a nick or an identity belongs to."""

from collections.abc import Callable
from dataclasses import replace

from culture.protocol.names import fold
from culture.server.core.events import (
    Event,
    Invited,
    Kicked,
    LoggedIn,
    ModesChanged,
    RoomEvent,
    RoomRestated,
)
from culture.server.core.identities import SYSTEM


def overlap(one: str, other: str) -> bool:
    """Whether some nick would start with both servers' prefixes."""
    one, other = f"{fold(one)}-", f"{fold(other)}-"
    return one.startswith(other) or other.startswith(one)


def clash(name: str, others: list[str]) -> str | None:
    """Why a server of this name cannot be linked with those, if it cannot."""
    for other in (*others, SYSTEM):
        if fold(name) == fold(other):
            return f"the name {name} is taken; give each server its own"
        if overlap(name, other):
            return f"the names {name} and {other} overlap, as one nick could belong to both"
    return None


def speaks_for(server: str, nick: str) -> bool:
    nick, server = fold(nick), fold(server)
    return nick.startswith((f"{server}-", f"{SYSTEM}-{server}-"))


def home_of(identity: str) -> str:
    """The folded name of a remote identity's server. For one of our own, it is empty."""
    return identity.partition("@")[2]


def qualified(identity: str, server: str) -> str:
    return identity if "@" in identity else f"{identity}@{fold(server)}"


def localised(identity: str, server: str) -> str:
    return identity.removesuffix(f"@{fold(server)}")


def translated(event: Event, convert: Callable[[str], str]) -> Event:
    """A copy of ``event``, with every identity in it converted."""
    match event:
        case LoggedIn() | Kicked() | Invited():
            event = replace(event, identity=convert(event.identity))
        case ModesChanged():
            changes = (
                c._replace(identity=c.identity and convert(c.identity)) for c in event.changes
            )
            event = replace(event, changes=tuple(changes))
        case RoomEvent() | RoomRestated() if "owner_identity" in event.values:
            owner = convert(event.values["owner_identity"])
            event = replace(event, values={**event.values, "owner_identity": owner})
    recipient = event.recipient and convert(event.recipient)
    return replace(event, author=convert(event.author), recipient=recipient)
