"""The log's events under the names, and in the form, that bots and #system use."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.extensions import AGENT, CHAIN, STRANGER
from culture.server.core.channels import is_system_channel
from culture.server.core.events import (
    Chat,
    Connected,
    CustomEvent,
    Event,
    Joined,
    Kicked,
    Parted,
    Privmsg,
    Quit,
    RoomArchived,
    RoomChanged,
    RoomCreated,
    RoomEvent,
    TagsChanged,
    leaver,
)
from culture.server.core.identities import BOT, SYSTEM
from culture.server.core.network import Network
from culture.server.store.log import EventLog

_ROOM_TYPES = {RoomCreated: "room.create", RoomChanged: "room.meta", RoomArchived: "room.archive"}
_ROOM_INTERNALS = ("owner_identity", "owner_is_agent")
BUILT_IN_TYPES = frozenset(
    (
        *("message", "user.join", "user.part", "user.quit", "agent.connect", "agent.disconnect"),
        *("tags.update", "server.wake", "server.sleep", "bot.error"),
        *_ROOM_TYPES.values(),
        *("server.link", "server.unlink", "server.gap"),
    )
)


@dataclass(frozen=True)
class SystemEvent:
    type: str
    timestamp: float
    nick: str
    channel: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    cause: Event | None = None

    @property
    def direct(self) -> bool:
        """Whether it is a direct message, or follows from one."""
        return self.cause is not None and self.cause.recipient is not None

    @property
    def stranger(self) -> bool:
        """Whether a stranger did it, or set off the bot that did."""
        return self.cause is not None and STRANGER in self.cause.tags

    def fields(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "channel": self.channel,
            "nick": self.nick,
            "timestamp": self.timestamp,
            "data": self.data,
        }


class SystemEvents:
    """It reads the log only once someone follows it, and chat only once someone asks for that."""

    def __init__(self, clock: IReactorTime, server: str, network: Network, log: EventLog) -> None:
        self._clock = clock
        self._server = server
        self._network = network
        self._log = log
        self._followers: list[Callable[[SystemEvent], None]] = []

    def follow(self, follower: Callable[[SystemEvent], None], *, chat: bool = False) -> None:
        if not self._followers:
            self._log.listen(
                (Connected, Quit, Joined, Parted, Kicked, TagsChanged, CustomEvent, RoomEvent),
                self._read,
            )
        self._followers.append(follower)
        if chat:
            self._log.listen(Privmsg, lambda event: self._read_chat(event, follower))

    def report(self, type: str, nick: str | None = None, **data: Any) -> None:
        """Tell of something that concerns this server alone, and so is not in the log."""
        data["server"] = self._server
        self._tell(SystemEvent(type, wall_time(self._clock), nick or self._server, None, data))

    def fall_asleep(self) -> None:
        """The last word: the departures that follow a stop are no news."""
        self.report("server.sleep")
        self._followers.clear()
        self._log.flush()

    def is_public(self, system_event: SystemEvent) -> bool:
        cause = system_event.cause
        if system_event.direct or (isinstance(cause, Chat) and cause.period):
            return False
        if system_event.channel is None or cause is None:
            return True
        if system_event.type == "room.archive":  # The channel has been renamed by now.
            return not system_event.data.get("private")
        if channel := self._network.channel_named(system_event.channel):
            return not channel.settings.private
        # Here, only a public channel is forgotten. Another server's may have been anything.
        return cause.origin == self._server

    def hops(self, system_event: SystemEvent) -> int:
        """How many bots led up to it, even by way of an agent that one of them put to work."""
        event = system_event.cause
        if event is not None and AGENT in event.tags and CHAIN in event.tags:
            event = self._log.find(event.tags[CHAIN].rpartition(",")[2])
        return event.hops if isinstance(event, Chat | CustomEvent) else 0

    def _tell(self, system_event: SystemEvent) -> None:
        for follower in self._followers:
            follower(system_event)

    def _read(self, event: Event) -> None:
        # A bot comes and goes with its server, or as its file is edited.
        if leaver(event).startswith(BOT) and not isinstance(event, CustomEvent):
            return
        nick = event.kicked_nick if isinstance(event, Kicked) else event.nick
        channel = event.target if event.in_channel else None
        for type, data in _meanings(event):
            self._tell(SystemEvent(type, event.time, nick, channel, data, event))

    def _read_chat(self, event: Privmsg, follower: Callable[[SystemEvent], None]) -> None:
        if follower in self._followers and not is_system_channel(event.target):
            channel = event.target if event.in_channel else None
            data = {"text": event.text, "msgid": event.msgid, **_who(event)}
            follower(SystemEvent("message", event.time, event.nick, channel, data, event))


def place_of(fields: Mapping[str, Any]) -> str | None:
    """Where to answer an event: in its channel, or to who sent a direct message."""
    place = fields.get("channel") or (fields.get("type") == "message" and fields["nick"])
    return str(place) if place else None


def _meanings(event: Event) -> Iterator[tuple[str, Mapping[str, Any]]]:
    match event:
        case Connected(agent=True):
            yield "agent.connect", {"server": event.origin}
        case Quit():
            yield "user.quit", {"reason": event.reason or "", **_who(event)}
            if AGENT in event.tags:
                yield "agent.disconnect", {"reason": event.reason or "", "server": event.origin}
        case Joined():
            yield "user.join", _who(event)
        case Parted():
            yield "user.part", {"reason": event.reason or "", **_who(event)}
        case Kicked():
            yield "user.part", {"reason": event.reason or "", "by": event.nick}
        # With no sequence, it is a linked server's reminder of an old change.
        case TagsChanged() if event.sequence:
            yield "tags.update", {"tags": list(event.current), "previous": list(event.previous)}
        case RoomEvent() if event.sequence:
            values = {key: each for key, each in event.values.items() if key not in _ROOM_INTERNALS}
            yield _ROOM_TYPES[type(event)], values
        case CustomEvent() if event.author == SYSTEM or event.type not in BUILT_IN_TYPES:
            yield event.type, event.data


def _who(event: Event) -> dict[str, str | None]:
    kind = "agent" if AGENT in event.tags else "bot" if "bot" in event.tags else "person"
    return {"kind": kind, "account": event.tags.get("account"), "server": event.origin}
