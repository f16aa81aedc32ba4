"""
Everything that can happen on the server, as one frozen class for each kind of event.

History, fan-out and every feature read these. `store/codec.py` says how each is stored and how it
crosses a link.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import groupby, pairwise
from typing import Any, ClassVar, NamedTuple, Self

from culture.protocol.message import nick_in
from culture.protocol.names import fold
from culture.protocol.splitting import Piece
from culture.protocol.work import ApprovalReport, RequestReport, SpendingReport, StatusReport


@dataclass(frozen=True, slots=True)
class Event:
    """What all events have. The log gives out a copy that has its stamp: see `stamped`."""

    source: str  # nick!user@host, at the time.
    author: str  # The identity of the member behind it.
    tags: Mapping[str, str]
    target: str = ""  # A channel or a nick.
    _: KW_ONLY
    recipient: str | None = None  # The identity to which a direct message was sent.

    origin: str = ""  # The server on which it happened.
    sequence: int = 0  # Counts that server's events, with no gaps.
    time: float = 0
    msgid: str = ""
    position: int = 0  # Its place in this server's order of arrival.

    @property
    def nick(self) -> str:
        return nick_in(self.source)

    @property
    def in_channel(self) -> bool:
        return self.target.startswith("#")

    @property
    def place(self) -> str:
        """The conversation that it belongs to."""
        if self.recipient is None:
            return fold(self.target)
        return direct_place(self.author, self.recipient)

    def other_party(self, identity: str) -> str:
        """What the conversation is called by one who is in it: the channel, or the other's nick."""
        return self.nick if self.recipient == identity else self.target

    def with_tags(self, tags: Mapping[str, str]) -> Self:
        """A copy that has these tags too."""
        return replace(self, tags={**self.tags, **tags})

    def without_tags(self, *names: str) -> Self:
        return replace(self, tags={k: v for k, v in self.tags.items() if k not in names})

    def stamped(self, origin: str, sequence: int, time: float, msgid: str, position: int) -> Self:
        return replace(
            self, origin=origin, sequence=sequence, time=time, msgid=msgid, position=position
        )


def direct_place(one: str, other: str) -> str:
    return " ".join(sorted((one, other)))


# Chat


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat(Event):
    """A message to a channel or to a member, with or without text."""

    verb: ClassVar[str]

    # In a channel: the period of privacy in which it was said, or "" if the channel was open. None
    # for a direct message, or if it was stored before periods were.
    period: str | None = None
    # For private chat from a linked server: the identities that may read it. It is None unless
    # someone had a seat here who had none there when it was said.
    readers: frozenset[str] | None = None
    hops: int = 0  # How many bots led up to it, each setting off the next.

    def is_for(self, identity: str) -> bool:
        """Whether one who is in its channel may read it."""
        return self.readers is None or identity in self.readers


@dataclass(frozen=True, slots=True, kw_only=True, init=False)
class TextMessage(Chat):
    text: str
    joins: tuple[int, ...] = ()  # Where in the text a line was cut, to be joined again.

    def __init__(
        self,
        source: str,
        author: str,
        tags: Mapping[str, str],
        target: str = "",
        recipient: str | None = None,
        origin: str = "",
        sequence: int = 0,
        time: float = 0,
        msgid: str = "",
        position: int = 0,
        period: str | None = None,
        readers: frozenset[str] | None = None,
        hops: int = 0,
        text: str = "",
        joins: tuple[int, ...] = (),
    ) -> None:
        # A frozen dataclass takes a function call to set each field, which would be a sixth of all
        # that a message costs. So a message is filled in as a `_Writable`, and frozen after that.
        frozen = type(self)
        object.__setattr__(self, "__class__", _Writable)
        new: Any = self
        new.source, new.author, new.tags = source, author, tags
        new.target, new.recipient = target, recipient
        new.origin, new.sequence, new.time = origin, sequence, time
        new.msgid, new.position = msgid, position
        new.period, new.readers, new.hops = period, readers, hops
        new.text, new.joins = text, joins
        new.__class__ = frozen

    @property
    def multiline(self) -> bool:
        return "\n" in self.text or bool(self.joins)

    def pieces(self) -> Iterator[Piece]:
        """The text, cut where its sender cut it."""
        for part, (start, end) in enumerate(pairwise([0, *self.joins, len(self.text)])):
            for index, line in enumerate(self.text[start:end].split("\n")):
                yield Piece(line, continues=part > 0 and index == 0)

    def stamped(self, origin: str, sequence: int, time: float, msgid: str, position: int) -> Self:
        """Written out, as every message comes here and `replace` takes five times as long."""
        return type(self)(
            self.source,
            self.author,
            self.tags,
            self.target,
            self.recipient,
            origin,
            sequence,
            time,
            msgid,
            position,
            self.period,
            self.readers,
            self.hops,
            self.text,
            self.joins,
        )


class _Writable(TextMessage):
    """What a message is while its ``__init__`` runs."""

    __slots__ = ()
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__


def joins_between(pieces: Iterable[Piece]) -> tuple[int, ...]:
    """Where, in their joined text, one piece runs into the next."""
    joins = []
    offset = 0
    for index, piece in enumerate(pieces):
        if index and piece.continues:
            joins.append(offset)
        elif index:
            offset += len("\n")
        offset += len(piece.text)
    return tuple(joins)


class Privmsg(TextMessage):
    __slots__ = ()
    verb = "PRIVMSG"


class Notice(TextMessage):
    """A message that wakes no agent."""

    __slots__ = ()
    verb = "NOTICE"


class Tagmsg(Chat):
    """Tags with no text, such as a reaction."""

    __slots__ = ()
    verb = "TAGMSG"


TEXT_MESSAGES: Mapping[str, type[TextMessage]] = {each.verb: each for each in (Privmsg, Notice)}


@dataclass(frozen=True, slots=True, kw_only=True)
class MessageRedacted(Event):
    message: str  # The msgid of the message that is taken out of history.
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ErasedMessage(Event):
    """What the store keeps of a redacted message: who sent it where, and who could read it."""

    readers: frozenset[str] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Wallops(Event):
    """An operator's message to everyone who has user mode w."""

    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class CustomEvent(Event):
    """An event that names its own type: one that a bot fires, or news of a link."""

    type: str
    data: Mapping[str, Any]
    hops: int = 0  # As in `Chat`.


# Members


@dataclass(frozen=True, slots=True, kw_only=True)
class Login(Event):
    """Either of the events that say which account a member has."""

    account: str | None = None
    agent: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Connected(Login):
    """A member comes onto the network."""

    real_name: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedIn(Login):
    """A guest who is on the network logs in. The target is the account's name."""

    identity: str  # The account's, which takes the place of the guest's.


@dataclass(frozen=True, slots=True, kw_only=True)
class Quit(Event):
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Killed(Event):
    """An operator closes the target's connections. It is shown to the target, and not stored."""

    reason: str


class NickChanged(Event):
    """The target is the new nick."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class AwayChanged(Event):
    reason: str | None = None  # None if the member is back.


@dataclass(frozen=True, slots=True, kw_only=True)
class RealNameChanged(Event):
    real_name: str


@dataclass(frozen=True, slots=True, kw_only=True)
class UserModesChanged(Event):
    modes: str  # All that the member has now.
    change: str = ""  # As the member is shown it, such as "+B-i". A linked server does not say.


@dataclass(frozen=True, slots=True, kw_only=True)
class PresenceReported(Event):
    report: Mapping[str, Any]  # JSON of the member's own making.


@dataclass(frozen=True, slots=True, kw_only=True)
class TagsChanged(Event):
    """The tags by which a member is matched with rooms. They are not a message's tags."""

    current: tuple[str, ...]
    previous: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class IconChanged(Event):
    icon: str


# Channels


class ChannelEvent(Event):
    """A change to the seats or the settings of the target channel."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Joined(ChannelEvent):
    status: str  # The member's modes in the channel.
    real_name: str = ""
    takeover: bool = False  # The channel was abandoned, and begins anew.


@dataclass(frozen=True, slots=True, kw_only=True)
class Parted(ChannelEvent):
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Kicked(ChannelEvent):
    # Of the one who is put out.
    identity: str
    kicked_nick: str
    reason: str | None = None
    as_part: str | None = None  # If it is set, clients are shown a PART from this source.


@dataclass(frozen=True, slots=True, kw_only=True)
class SeatChanged(ChannelEvent):
    """An account gets or loses a seat, without coming or going. Nobody is shown it."""

    status: str | None = None  # None if it has no seat any more.
    reason: str | None = None


class SettingStamp(NamedTuple):
    """Of the changes to one setting on linked servers, that with the highest stamp holds."""

    version: int
    origin: str


class ModeChange(NamedTuple):
    adding: bool
    mode: str
    argument: str = ""
    identity: str = ""  # Whose status changes.


@dataclass(frozen=True, slots=True, kw_only=True)
class ModesChanged(ChannelEvent):
    changes: tuple[ModeChange, ...]
    takeover: bool = False  # As in `Joined`.
    kept: bool = False  # From now on the server itself runs the channel.
    # Only a change from a linked server has these two.
    stamp: SettingStamp | None = None
    inside: tuple[str, ...] | None = None  # Who was in it there, at a change that keeps people out.

    @property
    def words(self) -> list[str]:
        """The parameters of the MODE line that shows it."""
        letters = "".join(
            "-+"[adding] + "".join(change.mode for change in run)
            for adding, run in groupby(self.changes, lambda change: change.adding)
        )
        return [letters, *(change.argument for change in self.changes if change.argument)]


@dataclass(frozen=True, slots=True, kw_only=True)
class TopicChanged(ChannelEvent):
    topic: str
    stamp: SettingStamp | None = None  # As in `ModesChanged`.


@dataclass(frozen=True, slots=True, kw_only=True)
class MetadataChanged(Event):
    """The values of the target channel, or else the author's own."""

    values: Mapping[str, str | None]  # None clears one.
    stamp: SettingStamp | None = None  # As in `ModesChanged`.


@dataclass(frozen=True, slots=True, kw_only=True)
class Invited(Event):
    """The target is the guest's nick."""

    identity: str  # The guest's.
    channel: str
    room: bool = False  # The guest is also told what the room is for.


SettingChanged = ModesChanged | TopicChanged | MetadataChanged
# What a client with draft/event-playback finds in history.
PLAYBACK = (Chat, TopicChanged)


def leaver(event: Event) -> str:
    """The identity that a departure removes."""
    return event.identity if isinstance(event, Kicked) else event.author


def is_takeover(event: Event) -> bool:
    return isinstance(event, Joined | ModesChanged) and event.takeover


def mode_changes(event: Event) -> tuple[ModeChange, ...]:
    return event.changes if isinstance(event, ModesChanged) else ()


# Rooms


@dataclass(frozen=True, slots=True, kw_only=True)
class RoomEvent(Event):
    """A member sets some of the values of the target room."""

    values: Mapping[str, str]
    version: int
    previous_tags: str  # The room's, before this.


class RoomCreated(RoomEvent):
    __slots__ = ()


class RoomChanged(RoomEvent):
    __slots__ = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RoomArchived(RoomEvent):
    archive: str  # The name under which it is kept.


class RoomStamp(NamedTuple):
    """Who wrote one of a room's values. The rest orders the changes to that value."""

    writer: str
    version: int
    time: int  # In milliseconds.
    origin: str
    sequence: int


@dataclass(frozen=True, slots=True, kw_only=True)
class RoomRestated(Event):
    """A room as it stands, for a linked server that missed the events which made it so."""

    values: Mapping[str, str]
    stamps: Mapping[str, RoomStamp]
    tags_strangers: bool = False  # Whether its server marks the writers who were strangers.


@dataclass(frozen=True, slots=True, kw_only=True)
class RoomDescribed(Event):
    """What the target room is for. It is shown to an invited guest, and not stored."""

    guest: str  # A nick.
    text: str


# Work


class WorkEvent(Event):
    """A change to the tables of work. Except for `TasksChanged`, its author is the agent."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestReported(WorkEvent):
    report: RequestReport


@dataclass(frozen=True, slots=True, kw_only=True)
class ApprovalReported(WorkEvent):
    report: ApprovalReport


@dataclass(frozen=True, slots=True, kw_only=True)
class StatusReported(WorkEvent):
    report: StatusReport


@dataclass(frozen=True, slots=True, kw_only=True)
class SpendingReported(WorkEvent):
    report: SpendingReport


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordChanged(WorkEvent):
    """A request has new steps or a new diff. The event holds nothing of them."""

    request: str  # Its msgid.


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestCopied(WorkEvent):
    """A request's row, as a linked server has it."""

    report: RequestReport
    answer: str | None  # A msgid.


@dataclass(frozen=True, slots=True, kw_only=True)
class ApprovalCopied(WorkEvent):
    """An approval's row, as a linked server has it."""

    report: ApprovalReport


@dataclass(frozen=True, slots=True, kw_only=True)
class TasksChanged(WorkEvent):
    """It marks the place in the log with which these tasks' rows are sent to linked servers."""

    numbers: tuple[int, ...]


class UnknownEvent(Event):
    """A stored event of a kind that this version does not know. Nothing acts on it."""

    __slots__ = ()
