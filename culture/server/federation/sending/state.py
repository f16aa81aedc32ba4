"""How things stand on this server, told as the events that would make them so."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from culture.config.mesh import Trust
from culture.protocol.names import fold
from culture.server.core.channels import LIST_MODES, Settings
from culture.server.core.events import (
    AwayChanged,
    Connected,
    Event,
    IconChanged,
    Joined,
    MetadataChanged,
    ModeChange,
    ModesChanged,
    PresenceReported,
    RealNameChanged,
    RoomRestated,
    SeatChanged,
    TagsChanged,
    TopicChanged,
    UserModesChanged,
)
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.federation.lineage import TOPIC, Lineage, Stamp, closes
from culture.server.federation.sending.sharing import Sharing, reach_of
from culture.server.federation.wire.names import home_of, qualified
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.records import Records
from culture.server.store.rooms import StoredRooms

# The author of what no member did.
NOBODY = "server"

_Told = tuple[Event, Stamp | None]


class State:
    """It makes the events that a peer needs to catch up, and says which of a peer's are news."""

    def __init__(
        self,
        server: str,
        database: Database,
        network: Network,
        log: EventLog,
        accounts: Accounts,
        lineage: Lineage,
    ) -> None:
        self._server = server
        self._network = network
        self._accounts = accounts
        self._lineage = lineage
        self._sharing = Sharing(network, lineage)
        self._metadata = Records(database, "metadata")
        self._profiles = Records(database, "profile")
        self._rooms = StoredRooms(database)
        log.project(RoomRestated, self._rooms.take_state)

    def accounts(self) -> dict[str, str]:
        return {each.name: qualified(each.identity, self._server) for each in self._accounts.all()}

    def defences(self, peer: str, trust: Trust) -> list[dict[str, Any]]:
        """The settings of private channels, which a peer must have before what was said there."""
        private = [each for each in self._network.channels.values() if each.settings.private]
        return self._pack([told for each in private for told in self._settings(each)], peer, trust)

    def whole(self, peer: str, trust: Trust) -> list[dict[str, Any]]:
        members = [each for each in self._network.members.values() if each.server == self._server]
        told: list[_Told] = [(event, None) for each in members for event in self._member(each)]
        for channel in self._network.channels.values():
            told += self._settings(channel)
            told += [(event, None) for event in self._seats(channel)]
        for name, values, stamps in self._rooms.states():
            room = RoomRestated(
                self._server, NOBODY, {}, name, values=values, stamps=stamps, tags_strangers=True
            )
            told.append((room, None))
        return self._pack(told, peer, trust)

    def withheld_rooms(self) -> list[str]:
        """The ids of the rooms with ``+R``. Unlike its name, an id tells nothing of a room."""
        return [
            room.values["room_id"]
            for room in self._rooms.all_open()
            if not reach_of(self._network, room.name).everyone
        ]

    def forget_rooms(self, peer: str, ids: set[str]) -> None:
        """Only those that it owns: the others go on without it."""
        for room in self._rooms.all_open() if ids else ():
            home = home_of(room.values["owner_identity"])
            if room.values["room_id"] in ids and home == fold(peer):
                self._rooms.forget(room)

    def already_holds(self, event: Event) -> bool:
        """Whether a peer's word on a member's values, or on a room, is no news."""
        match event:
            case PresenceReported():
                known = self._network.reports.get(self._network.members[event.author])
                return known == event.report
            case TagsChanged():
                return tuple(self._profiles.get(event.author, "tags", ())) == event.current
            case IconChanged():
                return bool(self._profiles.get(event.author, "icon", "") == event.icon)
            case MetadataChanged() if not event.in_channel:
                values = self._metadata.all(event.author)
                return all(values.get(key) == each for key, each in event.values.items())
        return isinstance(event, RoomRestated) and not self._rooms.is_news(event)

    def clearing_the_rest(self, event: MetadataChanged) -> MetadataChanged:
        """A state gives all of a member's values, so any others have been cleared."""
        cleared = dict.fromkeys(self._metadata.all(event.author))
        return replace(event, values={**cleared, **event.values})

    def _pack(self, told: list[_Told], peer: str, trust: Trust) -> list[dict[str, Any]]:
        offers = ((event, self._sharing.offer(event, stamp)) for event, stamp in told)
        packed = (offer.pack(event, self._server, peer, trust) for event, offer in offers if offer)
        return list(filter(None, packed))

    def _member(self, member: Member) -> Iterator[Event]:
        yield Connected(
            member.source,
            member.identity,
            {},
            real_name=member.real_name,
            account=member.account,
            agent=member.agent,
            time=member.signed_on,
        )
        yield member.event(RealNameChanged, real_name=member.real_name)
        yield member.event(UserModesChanged, member.nick, modes=member.modes)
        yield member.event(AwayChanged, reason=member.away)
        profile = self._profiles.all(member.identity)
        tags = tuple(profile.get("tags", ()))
        yield member.event(TagsChanged, current=tags, previous=tags)
        yield member.event(IconChanged, icon=profile.get("icon", ""))
        yield member.event(MetadataChanged, member.nick, values=self._metadata.all(member.identity))
        if member in self._network.reports:
            yield member.event(PresenceReported, report=self._network.reports[member])

    def _seats(self, channel: Channel) -> Iterator[Event]:
        for member, seat in channel.members.items():
            if member.server == self._server:
                yield member.event(Joined, channel.name, status=seat.status)
        for identity, seat in channel.settings.regulars.items():
            if not home_of(identity) and self._network.members.get(identity) not in channel.members:
                yield SeatChanged(self._server, identity, {}, channel.name, status=seat.status)

    def _settings(self, channel: Channel) -> list[_Told]:
        """Those that close it come first."""
        stamps = self._lineage.stamps(channel.name)
        told: list[_Told] = [(self._setting(channel, name), stamps[name]) for name in stamps]
        return sorted(told, key=lambda each: not closes(each[0]))

    def _setting(self, channel: Channel, name: str) -> Event:
        kind, _, rest = name.partition(" ")
        settings = channel.settings
        if kind == TOPIC:
            return TopicChanged(
                self._server, NOBODY, {}, channel.name, topic=settings.topic, time=settings.topic_at
            )
        if kind == "mode":
            change = _mode_as_it_stands(settings, *rest.split(" "))
            return ModesChanged(self._server, NOBODY, {}, channel.name, changes=(change,))
        values = {rest: self._metadata.get(channel.key, rest)}
        return MetadataChanged(self._server, NOBODY, {}, channel.name, values=values)


def listed_as(settings: Settings, mode: str, mask: str) -> str | None:
    return next((each for each in settings.lists.get(mode, ()) if fold(each) == fold(mask)), None)


def _mode_as_it_stands(settings: Settings, mode: str, mask: str) -> ModeChange:
    if mode in LIST_MODES:
        listed = listed_as(settings, mode, mask)
        return ModeChange(listed is not None, mode, listed or mask)
    if mode in settings.modes:
        return ModeChange(True, mode, settings.modes[mode])
    return ModeChange(False, mode, "*" if mode == "k" else "")
