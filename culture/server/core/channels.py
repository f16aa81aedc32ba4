"""What lasts of a channel: its modes, its topic and its regulars' seats."""

from dataclasses import dataclass, field

from culture.protocol.extensions import AGENT
from culture.protocol.names import fold
from culture.server.core.events import (
    ChannelEvent,
    Event,
    Joined,
    Kicked,
    ModeChange,
    ModesChanged,
    Parted,
    SeatChanged,
    TopicChanged,
    is_takeover,
    leaver,
)
from culture.server.core.identities import SYSTEM
from culture.server.core.masks import Named, covers
from culture.server.core.periods import name_period, past_period, period_at_origin

LIST_MODES = "beIS"
MAX_LIST_ENTRIES = 100
FLAG_MODES = "imnstR"
SYSTEM_CHANNEL = "#system"
PREFIXES = {"o": "@", "v": "+"}


@dataclass(slots=True)
class Seat:
    """One member's standing in a channel."""

    since: int  # The log position at which they came in.
    status: str = ""

    def change(self, change: ModeChange) -> None:
        others = self.status.replace(change.mode, "")
        self.status = "".join(sorted(others + change.mode)) if change.adding else others

    def prefixes(self, every: bool) -> str:
        return "".join(PREFIXES[mode] for mode in (self.status if every else self.status[:1]))


@dataclass(slots=True)
class Settings:
    """What outlives the last member and a restart. Memory and the store apply the same events."""

    name: str
    created: float
    topic: str = ""
    topic_by: str = ""
    topic_at: float = 0
    modes: dict[str, str] = field(default_factory=lambda: {"n": ""})
    # For each list mode, each mask with who set it and when.
    lists: dict[str, dict[str, tuple[str, int]]] = field(default_factory=dict)
    # Accounts keep their seats while they are offline, until they part or are kicked.
    regulars: dict[str, Seat] = field(default_factory=dict)
    # The log position at which it last stopped being private.
    public_since: int = 0
    # While it is private: the name of this period of privacy, and the position at which it began.
    period: str = ""
    private_since: int = 0
    # The server itself runs it. Nobody can change its modes, and each person in it reads it all.
    kept: bool = False

    def __post_init__(self) -> None:
        if self.private and not self.period:  # It was stored before periods were.
            self.period = name_period(fold(self.name), self.created, self.public_since)
            self.private_since = self.public_since

    @property
    def private(self) -> bool:
        return not self.modes.keys().isdisjoint("iks")

    @property
    def blank(self) -> bool:
        """Whether forgetting it would lose nothing."""
        changed = self.modes != {"n": ""} or any(self.lists.values())
        return not (changed or self.topic or self.regulars or self.public_since)

    def likely_period(self, event: Event) -> str:
        """The period of a message that was stored without one. In doubt, it was private."""
        if event.position <= self.public_since:
            return past_period(event)
        if self.private and event.position > self.private_since:
            return self.period
        return period_at_origin(event)

    def lists_member(self, mode: str, member: Named) -> bool:
        return mode in self.lists and any(covers(mask, member) for mask in self.lists[mode])

    def bans(self, member: Named) -> bool:
        return self.lists_member("b", member) and not self.lists_member("e", member)

    def has_door_for(self, member: Named) -> bool:
        """Whether an invitation would take ``member`` past something."""
        return not self.modes.keys().isdisjoint("ikl") or self.bans(member)

    @classmethod
    def before(cls, event: ChannelEvent, settings: "Settings | None") -> "Settings":
        """The settings on which ``event`` acts: a JOIN can make a channel, or take one over."""
        if is_takeover(event):
            return cls(event.target, event.time, public_since=event.position)
        return settings or cls(event.target, event.time)

    def apply(self, event: ChannelEvent) -> None:
        match event:
            case Joined() if "account" in event.tags:
                self.regulars[event.author] = seat_for(event, self)
            case Parted() | Kicked() | SeatChanged(status=None):
                self.regulars.pop(leaver(event), None)
            case SeatChanged():
                self.regulars[event.author] = seat_for(event, self)
            case TopicChanged():
                self.topic, self.topic_by, self.topic_at = event.topic, event.nick, event.time
            case ModesChanged() if not self.kept:
                self.kept = event.author == SYSTEM and event.kept
                was_private = self.private
                for change in event.changes:
                    self._change(change, event)
                if was_private and not self.private:
                    self.public_since, self.period = event.position, ""
                elif self.private and not was_private:
                    # A restored server repeats positions, but never a msgid.
                    self.period = name_period(event.position, event.msgid)
                    self.private_since = event.position

    def _change(self, change: ModeChange, event: Event) -> None:
        if change.mode in PREFIXES:
            if seat := self.regulars.get(change.identity):
                seat.change(change)
        elif change.mode in LIST_MODES:
            masks = self.lists.setdefault(change.mode, {})
            masks.pop(change.argument, None)
            if change.adding:
                masks[change.argument] = (event.nick, int(event.time))
        elif change.adding:
            self.modes[change.mode] = change.argument
        else:
            self.modes.pop(change.mode, None)


def seat_for(join: Joined | SeatChanged, settings: Settings) -> Seat:
    earlier = settings.regulars.get(join.author)
    if settings.kept and AGENT not in join.tags and not earlier:
        return Seat(settings.private_since)
    return Seat(earlier.since if earlier else join.position, join.status or "")


def is_system_channel(name: str) -> bool:
    return name.lower() == SYSTEM_CHANNEL
