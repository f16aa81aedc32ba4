"""What a peer's event may do here, given how things stand. Nothing else lets one into the log."""

from collections.abc import Iterator
from dataclasses import replace

from culture.config.mesh import Trust
from culture.config.server import Limits
from culture.protocol.extensions import PRIVATE, RESTRICTED, STRANGER
from culture.protocol.names import fold
from culture.protocol.splitting import Piece, split_text
from culture.server.actions.speaking import text_room
from culture.server.core.events import (
    AwayChanged,
    Chat,
    Connected,
    CustomEvent,
    Event,
    Joined,
    LoggedIn,
    MessageRedacted,
    MetadataChanged,
    NickChanged,
    Parted,
    Quit,
    RealNameChanged,
    RoomRestated,
    SeatChanged,
    TextMessage,
    UserModesChanged,
    joins_between,
)
from culture.server.core.identities import is_stranger
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.core.rooms import unvouched
from culture.server.federation.receiving.channel_gate import ChannelGate
from culture.server.federation.sending.state import State
from culture.server.federation.wire.checks import require
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import Parcel, Terms, channel_of
from culture.server.federation.wire.shapes import SHAPE_OF
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.records import SERVER, Records

MAX_MEMBERS = 50_000  # For each peer.
_MAX_EARLY_REDACTIONS = 1000


class EarlyRedactions:
    """Redactions that came before their message, which is on its way from a third server."""

    def __init__(self, database: Database) -> None:
        self._records = Records(database, "mesh")
        self._places: dict[str, str] = self._records.get(SERVER, "redactions", {})

    def add(self, redaction: MessageRedacted) -> None:
        places = {**self._places, redaction.message: redaction.place}
        self._places = dict(list(places.items())[-_MAX_EARLY_REDACTIONS:])
        self._records.put(SERVER, "redactions", self._places)

    def covers(self, message: Event) -> bool:
        return message.msgid in self._places and self._places[message.msgid] == message.place


class Gate:
    def __init__(
        self,
        peer: str,
        trust: Trust,
        network: Network,
        log: EventLog,
        state: State,
        channels: ChannelGate,
        redactions: EarlyRedactions,
        limits: Limits,
    ) -> None:
        self.channels = channels
        self._peer = peer
        self._trust = trust
        self._network = network
        self._log = log
        self._state = state
        self._redactions = redactions
        self._limits = limits

    def admit(self, parcel: Parcel) -> list[Event]:
        """The events to log, which are none if it is no news. Raises `Malformed`."""
        event = parcel.event
        if self._trust == "restricted":
            if SHAPE_OF[type(event)].full_trust:
                return []
            event = event.with_tags({RESTRICTED: ""})
        event = _with_strangers_tagged(event)
        if isinstance(event, TextMessage):
            event = self._fitted(event)
        if (name := channel_of(event)) is not None and not self.channels.shares(name, parcel):
            return []
        if isinstance(event, MessageRedacted):
            return [event] if self._may_redact(event) else []
        if isinstance(event, Chat) and self._redactions.covers(event):
            return []
        if name is not None:
            if isinstance(event, Chat):
                event = self._with_privacy(event, parcel.terms)
            is_known = self._state.already_holds(event)
            return [] if is_known else self.channels.admit(name, event, parcel.terms)
        if event.recipient is not None or isinstance(event, CustomEvent):
            return [event]
        return self._about_member(event)

    def departures(self, parcels: list[Parcel], reason: str) -> Iterator[Event]:
        """A QUIT for each of the peer's members that a whole state leaves out."""
        present = {
            (event.author, event.source, event.account)
            for event in (parcel.event for parcel in parcels)
            if isinstance(event, Connected)
        }
        for member in list(self._network.members.values()):
            who = member.identity, member.source, member.account
            if member.server == self._peer and who not in present:
                yield self._as_peer(member.event(Quit, reason=reason))

    def vacancies(self, parcels: list[Parcel]) -> Iterator[Event]:
        """Likewise, an end to each seat that it leaves out."""
        held = {
            (type(parcel.event), parcel.event.author, fold(parcel.event.target))
            for parcel in parcels
            if isinstance(parcel.event, Joined | SeatChanged)
            and self.channels.shares(parcel.event.target, parcel)
        }
        for channel in list(self._network.channels.values()):
            for member in [each for each in channel.members if each.server == self._peer]:
                if (Joined, member.identity, channel.key) not in held:
                    yield self._as_peer(member.event(Parted, channel.name))
            for identity in list(channel.settings.regulars):
                kept = any((kind, identity, channel.key) in held for kind in (Joined, SeatChanged))
                if home_of(identity) == fold(self._peer) and not kept:
                    yield self._as_peer(SeatChanged(self._peer, identity, {}, channel.name))

    def _as_peer(self, event: Event) -> Event:
        restricted = {} if self._trust != "restricted" else {RESTRICTED: ""}
        return replace(event, origin=self._peer, tags={**event.tags, **restricted})

    def _with_privacy(self, message: Chat, terms: Terms) -> Chat:
        """A channel's message, with who may read it if it was private where it was said."""
        if terms.guarded and PRIVATE not in message.tags:
            # Its server is of a version that keeps no periods. This value changes when the channel
            # is founded anew there, or is opened again here.
            channel = self._network.channel_named(message.target)
            opened = channel.settings.public_since if channel else 0
            message = message.with_tags({PRIVATE: f"{terms.kin[0]}-{opened}"})
        if terms.inside is not None:
            message = replace(message, readers=self.channels.readers(message.target, terms.inside))
        return message

    def _fitted(self, message: TextMessage) -> TextMessage:
        """Cut its lines again if they are too long here: the peer's limit may be higher."""
        text, joins = message.text, message.joins
        require(text.strip("\n"), "a message is empty")
        # Its own server may have cut each line in two, or quoted it, once it had passed the limits.
        require(len(text.encode()) <= 2 * self._limits.message_bytes, "a message is too long")
        require(text.count("\n") + len(joins) <= 2 * self._limits.message_lines, "too many lines")
        return self.cut_again(message)

    def cut_again(self, message: TextMessage) -> TextMessage:
        """If its lines are not cut so that they can be sent."""
        room = text_room(message, self._limits.line_bytes)
        if _is_cut_well(message, room):
            return message
        return replace(message, joins=joins_between(split_text(message.text, room)))

    def _may_redact(self, redaction: MessageRedacted) -> bool:
        original = self._log.find(redaction.message)
        moderated = redaction.in_channel and self._trust != "restricted"
        if original is None:
            if moderated:
                self._redactions.add(redaction)
            return False
        is_there = isinstance(original, Chat) and original.place == redaction.place
        return is_there and (moderated or home_of(original.author) == fold(self._peer))

    def _about_member(self, event: Event) -> list[Event]:
        member = self._network.members.get(event.author)
        if isinstance(event, Connected):
            require(self._network.census[self._peer] < MAX_MEMBERS, "too many members")
            return [] if member or self._network.member_named(event.nick) else [event]
        if isinstance(event, MetadataChanged) and not event.msgid:
            event = self._state.clearing_the_rest(event)
        if member is None or not self._changes(member, event):
            return []
        return [replace(event, source=member.source)]

    def _changes(self, member: Member, event: Event) -> bool:
        match event:
            case NickChanged():
                return self._network.member_named(event.target) in (None, member)
            case LoggedIn():
                return event.identity not in self._network.members
            case AwayChanged():
                return event.reason != member.away
            case RealNameChanged():
                return event.real_name != member.real_name
            case UserModesChanged():
                return event.modes != member.modes
        return not self._state.already_holds(event)


def _with_strangers_tagged(event: Event) -> Event:
    """A peer that does not check its guests' OS user tags none of them, so that is done here."""
    if is_stranger(event.author):
        event = event.with_tags({STRANGER: ""})
    if isinstance(event, RoomRestated) and not event.tags_strangers:
        stamps = {k: v._replace(writer=unvouched(v.writer)) for k, v in event.stamps.items()}
        event = replace(event, stamps=stamps)
    return event


def _is_cut_well(message: TextMessage, room: int) -> bool:
    def is_sendable(piece: Piece) -> bool:
        return len(piece.text.encode()) <= room and bool(piece.text or not piece.continues)

    return list(message.joins) == sorted(message.joins) and all(map(is_sendable, message.pieces()))
