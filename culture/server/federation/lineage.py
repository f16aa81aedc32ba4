"""
What makes channels on several servers one channel.

A channel's *kin* are the ids under which it was founded, here and wherever it has been merged.
Two of one name with no kin in common merge only while neither is private.

Each of its settings has a *stamp*: a version and an origin, of which the highest holds. A version
is higher than any that its server has heard of, so no clock has a say.
"""

import secrets
from collections.abc import Iterable
from typing import Any

from culture.protocol.names import fold
from culture.server.actions.rooms import occupants
from culture.server.core.channels import LIST_MODES, PREFIXES
from culture.server.core.events import (
    Event,
    Joined,
    Kicked,
    LoggedIn,
    MetadataChanged,
    ModeChange,
    ModesChanged,
    Parted,
    Quit,
    SettingChanged,
    TopicChanged,
    leaver,
    mode_changes,
)
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.federation.progress import RunningTime
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import MAX_KIN
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records

# Each server decides for itself where a channel goes.
LOCAL_MODES = ("R", "S")
_DOORS = ("i", "k")
CLOSING_MODES = (*_DOORS, "s")
_BARRING = (*CLOSING_MODES, "b")
TOPIC = "topic"
_MAX_STAMPS = 1000
_REMEMBERED_SECONDS = 30 * 86400
# A higher version holds for its own setting only, or one peer could use up those of all channels.
_MAX_FOLLOWED_VERSION = 2**48

Stamp = list[Any]


def sets(event: Event, modes: tuple[str, ...]) -> bool:
    return any(change.adding and change.mode in modes for change in mode_changes(event))


def closes(event: Event) -> bool:
    return sets(event, CLOSING_MODES)


def bars(event: Event, channel: Channel | None) -> bool:
    """Whether it keeps people out of what is private: it closes a channel, or bans from one."""
    return closes(event) or bool(channel and channel.settings.private and sets(event, ("b",)))


def shuts(change: ModeChange, channel: Channel) -> bool:
    """Whether it closes an open channel, or gives a private one another door or key."""
    modes = _DOORS if channel.settings.private else CLOSING_MODES
    is_new = channel.settings.modes.get(change.mode) != change.argument
    return change.adding and change.mode in modes and is_new


def _barring_modes(event: Event) -> list[str]:
    return [each.mode for each in mode_changes(event) if each.adding and each.mode in _BARRING]


def mode_setting(change: ModeChange) -> str | None:
    """The name of what a change sets. A status is not a setting: its holder's server knows it."""
    if change.mode in (*PREFIXES, *LOCAL_MODES):
        return None
    return f"mode {change.mode} {fold(change.argument) if change.mode in LIST_MODES else ''}"


def value_setting(key: str) -> str:
    return f"value {key}"


def settings_in(event: Event) -> list[str]:
    if isinstance(event, ModesChanged):
        return list(filter(None, map(mode_setting, event.changes)))
    if isinstance(event, MetadataChanged) and event.in_channel:
        return list(map(value_setting, event.values))
    return [TOPIC] if isinstance(event, TopicChanged) else []


class Lineage:
    """The stored kin, stamps and occupants of each channel."""

    def __init__(self, running: RunningTime, database: Database, network: Network) -> None:
        self._running = running
        self._network = network
        self._kin = Records(database, "kin")
        self._stamps = Records(database, "stamps")
        self._inside = Records(database, "inside")
        self._inside_by_mode = {mode: Records(database, f"inside {mode}") for mode in _BARRING}
        self._sharers = Records(database, "sharers")
        self._guests = Records(database, "guests")
        self._gone_at = Records(database, "gone")
        self._mesh = Records(database, "mesh")
        self.version: int = self._mesh.get(SERVER, "version", 0)  # The highest that is known.
        for stamps in self._stamps.all(SERVER).values():
            self.hear_of(max(stamps.values())[0])

    def hear_of(self, version: int) -> None:
        if self.version < version <= _MAX_FOLLOWED_VERSION:
            self.version = version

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

    def inside(self, barring: Event) -> list[str] | None:
        """Who was in it when that mode was last set. Those seen since may have slipped in."""
        key, mode = fold(barring.target), _barring_modes(barring)[0]
        inside: list[str] | None = self._inside_by_mode[mode].get(SERVER, key)
        if inside is None and mode != "b":  # It was closed before each mode had a list.
            inside = self._inside.get(SERVER, key, [])
        return inside

    def guests(self, channel: str) -> list[str]:
        """Other servers' guests who are in it. They seem to quit in a split, and are still in."""
        return list(self._guests.get(SERVER, fold(channel), []))

    def occupants(self, channel: Channel) -> set[str]:
        """All who have a seat in a private channel, as far as this server knows."""
        return occupants(channel).union(self.guests(channel.name))

    def follow_guests(self, event: Event) -> None:
        """Note an event that has yet to be applied."""
        if isinstance(event, Joined) and home_of(event.author) and "account" not in event.tags:
            self._change_guests(event.target, add=[event.author])
        elif isinstance(event, Parted | Kicked) and home_of(leaver(event)):
            self._change_guests(event.target, remove=[leaver(event)])
        # A QUIT with no sequence was made up here, for a split.
        elif isinstance(event, Quit | LoggedIn) and event.sequence and home_of(event.author):
            member = self._network.members.get(event.author)
            renamed = [event.identity] if isinstance(event, LoggedIn) else []
            for key in member.channels if member else ():
                self._change_guests(key, add=renamed, remove=[event.author])

    def forget_absent_guests(self, server: str) -> None:
        """That server has said who is there, or is no peer any more."""
        for key, guests in self._guests.all(SERVER).items():
            theirs = {each for each in guests if home_of(each) == fold(server)}
            channel = self._network.channels.get(key)
            self._change_guests(key, remove=theirs - occupants(channel) if channel else theirs)

    def sharers(self, channel: str) -> list[str]:
        """The servers that ``+S`` named when it was last closed."""
        return list(self._sharers.get(SERVER, fold(channel), []))

    def found(self, join: Joined) -> None:
        """Note a local JOIN, which may begin a new channel under an old name."""
        if join.takeover:
            self.begin_again(join.target, ())
        elif self._network.channel_named(join.target) is None:
            self.inherit(join.target, ())
            self._guests.put(SERVER, fold(join.target), None)

    def begin_again(self, channel: str, kin: Iterable[str]) -> None:
        self._stamps.put(SERVER, fold(channel), None)
        self._guests.put(SERVER, fold(channel), None)
        self.inherit(channel, kin)

    def record(self, event: Event) -> Stamp | None:
        """Stamp the settings that an event changes. One from a peer brings its stamp along."""
        if not (isinstance(event, SettingChanged) and (names := settings_in(event))):
            return None
        channel = self._network.channel_named(event.target)
        if isinstance(event, ModesChanged) and bars(event, channel):
            self._note_inside(event)
        stamps = self.stamps(event.target)
        replaced = (stamps[name][0] + 1 for name in names if name in stamps)
        version = max([self.version + 1, *replaced])
        stamp: Stamp = list(event.stamp or (version, fold(event.origin)))
        self.hear_of(stamp[0])
        self._mesh.put(SERVER, "version", self.version)
        stamps.update(dict.fromkeys(names, stamp))
        # Only lifted bans and cleared values can pile up; the oldest of those may go.
        for name in self._lapsed(event.target, stamps)[: max(0, len(stamps) - _MAX_STAMPS)]:
            del stamps[name]
        self._stamps.put(SERVER, fold(event.target), stamps)
        self._gone_at.put(SERVER, fold(event.target), None)
        return stamp

    def sweep(self) -> None:
        """Forget channels that are gone, once no peer can still have an older word on them."""
        lists = self._inside, *self._inside_by_mode.values(), self._sharers, self._guests
        for records in (self._kin, *lists):
            for key in records.all(SERVER).keys() - self._network.channels.keys():
                records.put(SERVER, key, None)
        now, gone_at = self._running.seconds(), self._gone_at.all(SERVER)
        gone = self._stamps.all(SERVER).keys() - self._network.channels.keys()
        for key in gone.symmetric_difference(gone_at):
            self._gone_at.put(SERVER, key, now if key in gone else None)
        for key in gone:
            if now - gone_at.get(key, now) > _REMEMBERED_SECONDS:
                self._stamps.put(SERVER, key, None)

    def _note_inside(self, event: ModesChanged) -> None:
        key, inside = fold(event.target), event.inside
        channel = self._network.channels.get(key)
        if channel and not channel.settings.private:
            # Whoever closes it cannot see the guests across a split, so they are not let in.
            self._change_guests(key, remove=set(self.guests(key)) - occupants(channel))
        if inside is None:
            inside = tuple(sorted(self.occupants(channel))) if channel else ()
        for mode in _barring_modes(event):
            self._inside_by_mode[mode].put(SERVER, key, inside)
        if closes(event):
            sharers = list(channel.settings.lists.get("S", ())) if channel else []
            self._sharers.put(SERVER, key, sharers or None)

    def _change_guests(
        self, channel: str, add: Iterable[str] = (), remove: Iterable[str] = ()
    ) -> None:
        before = set(self.guests(channel))
        if (after := before.difference(remove).union(add)) != before:
            self._guests.put(SERVER, fold(channel), sorted(after) or None)

    def _lapsed(self, name: str, stamps: dict[str, Stamp]) -> list[str]:
        channel = self._network.channel_named(name)
        lists = channel.settings.lists if channel else {}
        held = {mode_setting(ModeChange(True, m, mask)) for m in lists for mask in lists[m]}
        piling = (each for each in stamps if each != TOPIC and not each.endswith(" "))
        return sorted((each for each in piling if each not in held), key=stamps.__getitem__)
