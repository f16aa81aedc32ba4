"""What a peer's event may do to a channel here."""

from dataclasses import replace

from culture.config.mesh import Trust
from culture.config.server import Limits
from culture.protocol.names import fold
from culture.server.actions.rooms import occupants
from culture.server.core.channels import LIST_MODES, MAX_LIST_ENTRIES, PREFIXES
from culture.server.core.events import (
    Chat,
    Event,
    Joined,
    Kicked,
    MetadataChanged,
    ModeChange,
    ModesChanged,
    Parted,
    RoomArchived,
    SeatChanged,
    SettingChanged,
    SettingStamp,
    TopicChanged,
    is_takeover,
    leaver,
)
from culture.server.core.masks import covers
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.federation.lineage import (
    CLOSING_MODES,
    TOPIC,
    Lineage,
    closes,
    mode_setting,
    shuts,
    value_setting,
)
from culture.server.federation.sending.sharing import reach_of
from culture.server.federation.sending.state import listed_as
from culture.server.federation.wire.checks import require
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import Parcel, Terms
from culture.server.federation.wire.shapes import IN_TASKS_CHANNEL, SHAPE_OF

_FOUNDING = (Joined, SeatChanged, ModesChanged, TopicChanged)
_MAX_APART = 100
# Half of what may cross, so that our own later changes still can.
_MAX_RESTRICTED_VERSION = 2**52


class ChannelGate:
    def __init__(
        self,
        server: str,
        peer: str,
        trust: Trust,
        network: Network,
        lineage: Lineage,
        limits: Limits,
    ) -> None:
        self._server = server
        self._peer = peer
        self._trust = trust
        self._network = network
        self._lineage = lineage
        self._limits = limits
        self.apart: set[str] = set()  # Names that mean one channel here and another there.
        self.lacks_a_channel = False

    def shares(self, name: str, parcel: Parcel) -> bool:
        """Whether the parcel's channel is this one. If the two can be merged, they now are."""
        event, terms = parcel.event, parcel.terms
        channel = self._network.channel_named(name)
        reach = reach_of(self._network, name)
        if not reach.includes(self._peer, self._trust):
            return False
        if fold(name) in self._network.task_channels:
            is_allowed = isinstance(event, IN_TASKS_CHANNEL) and not is_takeover(event)
            return is_allowed and channel is not None and channel.settings.kept
        require(terms.kin, "a channel's event has no kin")
        if channel is None:
            return self._may_begin(name, event, terms)
        if self._takes_over(event, channel):
            self._lineage.begin_again(name, terms.kin)
            self.apart.discard(channel.key)
            return True
        kin = self._lineage.kin(name)
        related = not set(kin).isdisjoint(terms.kin)
        guarded = channel.settings.private and fold(self._peer) not in reach.named
        if (guarded or terms.guarded) and not related:
            self.apart.update([channel.key] if len(self.apart) < _MAX_APART else [])
            return False
        self.apart.discard(channel.key)
        # Only news of the present merges two: a backlog's channel may have been closed since.
        is_present = not event.msgid or SHAPE_OF[type(event)].fleeting
        if (related or is_present) and not set(terms.kin) <= set(kin):
            self._lineage.inherit(name, [*kin, *terms.kin])
        return True

    def admit(self, name: str, event: Event, terms: Terms) -> list[Event]:
        channel = self._network.channel_named(name)
        match event:
            case Joined() | SeatChanged():
                return self._seat(event, channel)
            case Parted() | Kicked():
                removable = channel and self._may_remove(leaver(event), channel)
                return [self._shown(event)] if removable else []
            case TopicChanged() | MetadataChanged() | ModesChanged():
                return self._settings(event, terms, channel)
            case RoomArchived() if self._network.channel_named(event.archive):
                return []
        member = self._network.members.get(event.author)
        if self._trust == "restricted" and isinstance(event, Chat) and channel and member:
            muted = member in channel.members and not channel.lets_speak(member)
            return [] if muted or channel.settings.bans(member) else [event]
        return [event]

    def readers(self, name: str, inside: list[str]) -> frozenset[str] | None:
        """Who may read a private message, or None if all may who have a seat here."""
        channel = self._network.channel_named(name)
        seated, peer = occupants(channel) if channel else set(), fold(self._peer)
        outside = {each for each in seated.difference(inside) if home_of(each) != peer}
        return frozenset(seated - outside) if outside else None

    def _may_begin(self, name: str, event: Event, terms: Terms) -> bool:
        if terms.guarded and not closes(event):
            # Stored now, it would be read by whoever next made a channel of this name.
            self.lacks_a_channel = True
            return False
        if isinstance(event, _FOUNDING):
            require(len(self._network.channels) < self._limits.channels, "too many channels")
            self._lineage.inherit(name, terms.kin)
        return True

    def _takes_over(self, event: Event, channel: Channel) -> bool:
        claimed = is_takeover(event) and event.author in self._network.members
        return bool(claimed and self._trust != "restricted" and channel.is_abandoned)

    def _seat(self, event: Joined | SeatChanged, channel: Channel | None) -> list[Event]:
        if isinstance(event, SeatChanged):
            regular = channel.settings.regulars.get(event.author) if channel else None
            return [] if regular and regular.status == event.status else [event]
        member, status = self._network.members.get(event.author), event.status
        if member is None:
            return []
        if channel is None or member not in channel.members:
            takeover = channel is not None and self._takes_over(event, channel)
            return [
                replace(event, source=member.source, real_name=member.real_name, takeover=takeover)
            ]
        held = channel.members[member].status
        changes = tuple(
            ModeChange(mode in status, mode, member.nick, member.identity)
            for mode in PREFIXES
            if (mode in status) != (mode in held)
        )
        change = ModesChanged(self._peer, event.author, {}, event.target, changes=changes)
        stamp = event.origin, event.sequence, event.time, event.msgid, event.position
        return [change.stamped(*stamp)] if changes else []

    def _may_remove(self, identity: str, channel: Channel) -> bool:
        member = self._network.members.get(identity)
        seat = (member and channel.members.get(member)) or channel.settings.regulars.get(identity)
        if seat is None:
            return self._may_govern(identity) and identity in self._lineage.guests(channel.name)
        return self._may_govern(identity) or "o" not in seat.status

    def _shown(self, leaving: Event) -> Event:
        """Clients go by the nick in a KICK, so it must be that of the one who is put out."""
        if not isinstance(leaving, Kicked):
            return leaving
        nick, as_part = self._nick_of(leaving.identity, leaving.kicked_nick), None
        if leaving.as_part is not None and self._trust != "restricted":
            member = self._network.members.get(leaving.identity)
            as_part = member.source if member else nick
        return replace(leaving, kicked_nick=nick, as_part=as_part)

    def _nick_of(self, identity: str, given: str) -> str:
        if member := self._network.members.get(identity):
            return member.nick
        return "*" if self._network.member_named(given) else given

    def _may_govern(self, identity: str) -> bool:
        return self._trust != "restricted" or home_of(identity) == fold(self._peer)

    def _settings(
        self, event: SettingChanged, terms: Terms, channel: Channel | None
    ) -> list[Event]:
        stamp = SettingStamp(*terms.stamp) if terms.stamp else None
        if stamp and self._trust == "restricted":
            require(
                stamp.version <= _MAX_RESTRICTED_VERSION, "a version leaves no room for the next"
            )
        stamps = self._lineage.stamps(event.target)

        def is_newer(setting: str | None) -> bool:
            return bool(setting and stamp and list(stamp) > stamps.get(setting, []))

        if isinstance(event, TopicChanged):
            return [replace(event, stamp=stamp)] if is_newer(TOPIC) else []
        if isinstance(event, MetadataChanged):
            values = {k: v for k, v in event.values.items() if is_newer(value_setting(k))}
            return [replace(event, stamp=stamp, values=values)] if values else []
        changes = [
            taken
            for change in event.changes
            if change.mode in PREFIXES or is_newer(mode_setting(change))
            if (taken := self._taken(change, channel))
        ]
        if not changes:
            return []
        inside = terms.inside
        # Other servers are told this.
        vouched = tuple(inside) if inside is not None and self._trust != "restricted" else None
        events: list[Event] = [replace(event, changes=tuple(changes), stamp=stamp, inside=vouched)]
        if channel and inside is not None:
            events += self._evictions(channel, self._kept_out(channel, changes) - set(inside))
        return events

    def _taken(self, change: ModeChange, channel: Channel | None) -> ModeChange | None:
        if change.mode in PREFIXES:
            shown = change._replace(argument=self._nick_of(change.identity, change.argument))
            return shown if channel and self._may_govern(change.identity) else None
        if self._trust == "restricted":  # It can protect a channel, and not lay it open.
            return change if change.adding and change.mode in CLOSING_MODES else None
        if channel is None or change.mode not in LIST_MODES:
            return change
        listed = listed_as(channel.settings, change.mode, change.argument)
        # Both sides of a split may have filled the list.
        full = len(channel.settings.lists.get(change.mode, ())) >= 2 * MAX_LIST_ENTRIES
        if change.adding and full and not listed:
            return None
        return change._replace(argument=listed or change.argument)

    def _kept_out(self, channel: Channel, changes: list[ModeChange]) -> set[str]:
        """Those with a seat who might not have got it, had the changes been here first."""
        if any(shuts(change, channel) for change in changes):
            return occupants(channel)
        masks = [change.argument for change in changes if change.adding and change.mode == "b"]
        if not masks:
            return set()
        # A mask cannot be tried on an account that is offline, so such a one is not spared.
        return occupants(channel) - {
            member.identity
            for member in channel.members
            if channel.settings.lists_member("e", member)
            or not any(covers(mask, member) for mask in masks)
        }

    def _evictions(self, channel: Channel, unseen: set[str]) -> list[Event]:
        """Put out our own who came in unseen, as during a split, while it was being closed."""
        evictions: list[Event] = []
        why = f"It was closed to you on {self._peer} before you were seen there"
        for identity in sorted(unseen):
            if home_of(identity) or not self._may_remove(identity, channel):
                continue
            member = self._network.members.get(identity)
            if member in channel.members:
                evictions.append(
                    Kicked(
                        self._server,
                        identity,
                        {},
                        channel.name,
                        identity=identity,
                        kicked_nick=member.nick,
                        reason=why,
                    )
                )
            else:
                evictions.append(SeatChanged(self._server, identity, {}, channel.name, reason=why))
        return evictions
