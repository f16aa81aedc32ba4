"""What a peer's event may do here, given how things stand. Nothing else lets one into the log."""

from collections.abc import Iterator
from dataclasses import replace

from culture.config.mesh import Trust
from culture.config.server import Limits
from culture.protocol.extensions import PRIVATE, RESTRICTED, STRANGER
from culture.protocol.names import fold
from culture.protocol.splitting import Piece, split_text
from culture.server.actions.speaking import text_room
from culture.server.core.channels import SEAT
from culture.server.core.events import CHAT, SPEECH, Event, joins_between
from culture.server.core.members import Member, is_stranger
from culture.server.core.network import Network
from culture.server.core.rooms import unvouched
from culture.server.federation.receiving.channel_gate import ChannelGate
from culture.server.federation.receiving.redactions import EarlyRedactions
from culture.server.federation.sending.state import State
from culture.server.federation.wire.checks import require
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import Parcel, channel_of
from culture.server.federation.wire.shapes import ROOM_STATE, SHAPES
from culture.server.store.log import EventLog

MAX_MEMBERS = 50_000  # For each peer.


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
            if SHAPES[event.kind].full_trust:
                return []
            event.tags = {**event.tags, RESTRICTED: ""}
        _tag_strangers(event)
        if event.kind in SPEECH:
            self._fit(event)
        if (name := channel_of(event)) is not None and not self.channels.shares(name, parcel):
            return []
        if event.kind == "REDACT":
            return [event] if self._may_redact(event) else []
        if event.kind in CHAT and self._redactions.covers(event):
            return []
        if name is not None:
            if parcel.terms.guarded and event.kind in CHAT:
                self._mark_private(name, parcel)
            if parcel.terms.inside is not None and event.kind in CHAT:
                event.readers = self.channels.readers(name, parcel.terms.inside)
            return [] if self._state.already_holds(event) else self.channels.admit(name, parcel)
        if event.recipient is not None or event.kind == "EVENT":
            return [event]
        return self._about_member(event)

    def departures(self, parcels: list[Parcel], reason: str) -> Iterator[Event]:
        """A QUIT for each of the peer's members that a whole state leaves out."""
        present = {
            (event.author, event.source, event.data.get("account"))
            for event in (parcel.event for parcel in parcels)
            if event.kind == "CONNECT"
        }
        for member in list(self._network.members.values()):
            who = member.identity, member.source, member.account
            if member.server == self._peer and who not in present:
                yield self._as_peer(member.event("QUIT", text=reason))

    def vacancies(self, parcels: list[Parcel]) -> Iterator[Event]:
        """Likewise, an end to each seat that it leaves out."""
        held = {
            (parcel.event.kind, parcel.event.author, fold(parcel.event.target))
            for parcel in parcels
            if parcel.event.kind in ("JOIN", SEAT)
            and self.channels.shares(parcel.event.target, parcel)
        }
        for channel in list(self._network.channels.values()):
            for member in [each for each in channel.members if each.server == self._peer]:
                if ("JOIN", member.identity, channel.key) not in held:
                    yield self._as_peer(member.event("PART", channel.name))
            for identity in list(channel.settings.regulars):
                kept = any((kind, identity, channel.key) in held for kind in ("JOIN", SEAT))
                if home_of(identity) == fold(self._peer) and not kept:
                    yield self._as_peer(Event(SEAT, self._peer, identity, channel.name))

    def _as_peer(self, event: Event) -> Event:
        restricted = {} if self._trust != "restricted" else {RESTRICTED: ""}
        return replace(event, origin=self._peer, tags={**event.tags, **restricted})

    def _mark_private(self, name: str, parcel: Parcel) -> None:
        """
        Tag a private message, if its server is of a version that keeps no periods.

        The value changes when the channel is founded anew there, or is opened again here.
        """
        channel = self._network.channel_named(name)
        opened = channel.settings.public_since if channel else 0
        parcel.event.tags = {PRIVATE: f"{parcel.terms.kin[0]}-{opened}", **parcel.event.tags}

    def _fit(self, event: Event) -> None:
        """Cut its lines again if they are too long here: the peer's limit may be higher."""
        text, joins = event.text or "", event.data.get("joins", [])
        require(text.strip("\n"), "a message is empty")
        # Its own server may have cut each line in two, or quoted it, once it had passed the limits.
        require(len(text.encode()) <= 2 * self._limits.message_bytes, "a message is too long")
        require(text.count("\n") + len(joins) <= 2 * self._limits.message_lines, "too many lines")
        self.cut_again(event)

    def cut_again(self, event: Event) -> None:
        """If its lines are not cut so that they can be sent."""
        text, room = event.text or "", text_room(event, self._limits.line_bytes)
        if not _is_cut_well(event, room):
            data = {key: value for key, value in event.data.items() if key != "joins"}
            joins = joins_between(split_text(text, room))
            event.data = {**data, "joins": joins} if joins else data

    def _may_redact(self, redaction: Event) -> bool:
        original = self._log.find(redaction.data["args"][0])
        moderated = redaction.in_channel and self._trust != "restricted"
        if original is None:
            if moderated:
                self._redactions.add(redaction)
            return False
        is_there = original.kind in CHAT and original.place == redaction.place
        return is_there and (moderated or home_of(original.author) == fold(self._peer))

    def _about_member(self, event: Event) -> list[Event]:
        member = self._network.members.get(event.author)
        if event.kind == "CONNECT":
            require(self._network.census[self._peer] < MAX_MEMBERS, "too many members")
            return [] if member or self._network.member_named(event.nick) else [event]
        if event.kind == "METADATA" and not event.msgid:
            self._state.clear_the_rest(event)
        if member is None or not self._changes(member, event):
            return []
        return [replace(event, source=member.source)]

    def _changes(self, member: Member, event: Event) -> bool:
        match event.kind:
            case "NICK":
                return self._network.member_named(event.target) in (None, member)
            case "ACCOUNT":
                return event.data["identity"] not in self._network.members
            case "AWAY":
                return event.text != member.away
            case "SETNAME":
                return event.text != member.real_name
            case "UMODE":
                return bool(event.data["modes"] != member.modes)
        return not self._state.already_holds(event)


def _tag_strangers(event: Event) -> None:
    """A peer that does not check its guests' OS user tags none of them, so that is done here."""
    if is_stranger(event.author):
        event.tags = {**event.tags, STRANGER: ""}
    if event.kind == ROOM_STATE and not event.data.get("tags_strangers"):
        stamps = event.data["stamps"].items()
        tagged = {key: [unvouched(writer), *rest] for key, (writer, *rest) in stamps}
        event.data = {**event.data, "stamps": tagged}


def _is_cut_well(event: Event, room: int) -> bool:
    def is_sendable(piece: Piece) -> bool:
        return len(piece.text.encode()) <= room and bool(piece.text or not piece.continues)

    joins = event.data.get("joins", [])
    return joins == sorted(joins) and all(map(is_sendable, event.pieces()))
