"""
What makes channels on several servers one channel.

A channel's *kin* are the ids under which it was founded, here and wherever it has been merged.
Two of one name with no kin in common merge only while neither is private.

Each of its settings has a *stamp*: a version and an origin, of which the highest holds. A version
is the time, or one more than the version that it replaces, so a slow clock loses no change.
"""

import secrets
from collections.abc import Iterable
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.protocol.names import fold
from culture.server.actions.rooms import occupants
from culture.server.core.channels import LIST_MODES, PREFIXES, Channel, ModeChange, mode_changes
from culture.server.core.events import Event
from culture.server.core.network import Network
from culture.server.federation.parcels import MAX_KIN
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records
from culture.server.store.rows import milliseconds

# Each server decides for itself where a channel goes.
LOCAL_MODES = ("R", "S")
_DOORS = ("i", "k")
CLOSING_MODES = (*_DOORS, "s")
TOPIC = "topic"
_MAX_STAMPS = 1000
_REMEMBERED_SECONDS = 30 * 86400

Stamp = list[Any]


def sets(event: Event, modes: tuple[str, ...]) -> bool:
    changes = mode_changes(event) if event.kind == "MODE" else ()
    return any(change.adding and change.mode in modes for change in changes)


def closes(event: Event) -> bool:
    return sets(event, CLOSING_MODES)


def shuts(event: Event, channel: Channel) -> bool:
    """Whether it closes an open channel, or gives a door to one that was only secret."""
    had_door = not channel.settings.modes.keys().isdisjoint(_DOORS)
    return not had_door and sets(event, _DOORS if channel.settings.private else CLOSING_MODES)


def mode_setting(change: ModeChange) -> str | None:
    """The name of what a change sets. A status is not a setting: its holder's server knows it."""
    if change.mode in (*PREFIXES, *LOCAL_MODES):
        return None
    return f"mode {change.mode} {fold(change.argument) if change.mode in LIST_MODES else ''}"


def value_setting(key: str) -> str:
    return f"value {key}"


def settings_in(event: Event) -> list[str]:
    if event.kind == "MODE":
        return list(filter(None, map(mode_setting, mode_changes(event))))
    if event.kind == "METADATA" and event.in_channel:
        return list(map(value_setting, event.data["values"]))
    return [TOPIC] if event.kind == "TOPIC" else []


class Lineage:
    def __init__(self, clock: IReactorTime, database: Database, network: Network) -> None:
        self._clock = clock
        self._network = network
        self._kin = Records(database, "kin")
        self._stamps = Records(database, "stamps")
        self._inside = Records(database, "inside")
        self._sharers = Records(database, "sharers")

    def kin(self, channel: str) -> list[str]:
        kin: list[str] | None = self._kin.get(SERVER, fold(channel))
        if kin is None:
            kin = [secrets.token_hex(6)]
            self.inherit(channel, kin)
        return kin

    def inherit(self, channel: str, kin: Iterable[str]) -> None:
        self._kin.put(SERVER, fold(channel), list(dict.fromkeys(kin))[:MAX_KIN] or None)

    def stamps(self, channel: str) -> dict[str, Stamp]:
        return dict(self._stamps.get(SERVER, fold(channel), {}))

    def inside(self, channel: str) -> list[str]:
        """Who was in it when it was last closed. Those seen since may have slipped in unasked."""
        return list(self._inside.get(SERVER, fold(channel), []))

    def sharers(self, channel: str) -> list[str]:
        """The servers that ``+S`` named when it was last closed."""
        return list(self._sharers.get(SERVER, fold(channel), []))

    def found(self, join: Event) -> None:
        """Note a local JOIN, which may begin a new channel under an old name."""
        if join.data.get("takeover"):
            self.begin_again(join.target, ())
        elif self._network.channel_named(join.target) is None:
            self.inherit(join.target, ())

    def begin_again(self, channel: str, kin: Iterable[str]) -> None:
        self._stamps.put(SERVER, fold(channel), None)
        self.inherit(channel, kin)

    def record(self, event: Event) -> Stamp | None:
        """Stamp the settings that an event changes. One from a peer brings its stamp along."""
        if not (names := settings_in(event)):
            return None
        if closes(event):
            self._note_closing(event)
        stamps = self.stamps(event.target)
        replaced = (stamps[name][0] + 1 for name in names if name in stamps)
        version = max([milliseconds(event.time), *replaced])
        stamp: Stamp = event.data.get("stamp") or [version, fold(event.origin)]
        stamps.update(dict.fromkeys(names, stamp))
        # Only lifted bans and cleared values can pile up; the oldest of those may go.
        for name in self._lapsed(event.target, stamps)[: max(0, len(stamps) - _MAX_STAMPS)]:
            del stamps[name]
        self._stamps.put(SERVER, fold(event.target), stamps)
        return stamp

    def sweep(self) -> None:
        """Forget channels that are gone, once no peer can still have an older word on them."""
        horizon = milliseconds(self._clock.seconds() - _REMEMBERED_SECONDS)
        for records in (self._kin, self._inside, self._sharers):
            for key in records.all(SERVER).keys() - self._network.channels.keys():
                records.put(SERVER, key, None)
        for key, stamps in self._stamps.all(SERVER).items():
            if key not in self._network.channels and max(stamps.values())[0] < horizon:
                self._stamps.put(SERVER, key, None)

    def _note_closing(self, event: Event) -> None:
        channel, inside = self._network.channel_named(event.target), event.data.get("inside")
        if inside is None:
            inside = sorted(occupants(channel)) if channel else []
        self._inside.put(SERVER, fold(event.target), inside)
        sharers = list(channel.settings.lists.get("S", ())) if channel else []
        self._sharers.put(SERVER, fold(event.target), sharers or None)

    def _lapsed(self, name: str, stamps: dict[str, Stamp]) -> list[str]:
        channel = self._network.channel_named(name)
        lists = channel.settings.lists if channel else {}
        held = {mode_setting(ModeChange(True, m, mask)) for m in lists for mask in lists[m]}
        piling = (each for each in stamps if each != TOPIC and not each.endswith(" "))
        return sorted((each for each in piling if each not in held), key=stamps.__getitem__)
