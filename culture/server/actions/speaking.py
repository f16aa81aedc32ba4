"""Sending a message to a channel or a member."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from culture.protocol import numerics as n
from culture.protocol.extensions import KEY, ONLY_TO, REPLY, TYPING
from culture.protocol.numerics import AUDIENCE_CHANGED
from culture.protocol.splitting import Piece, split_text
from culture.server.core.events import Event, joins_between
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store import rows
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

_PASSING_TAGS = frozenset((TYPING, "+draft/typing", REPLY, "+draft/reply"))


class _AudienceChanged(Fail):
    """The identity or the period that alone may receive a message is no longer there."""

    def __init__(self, event: Event, why: str) -> None:
        super().__init__(event.kind, AUDIENCE_CHANGED, event.target, text=why)


class Speech:
    def __init__(self, network: Network, directory: Directory, log: EventLog) -> None:
        self._network = network
        self._directory = directory
        self._log = log
        self._amendments: list[Callable[[Event], None]] = []

    def amend(self, amendment: Callable[[Event], None]) -> None:
        """Have ``amendment`` add the server's tags to each message, once it is addressed."""
        self._amendments.append(amendment)

    def passed_on(self, tags: Mapping[str, str]) -> dict[str, str]:
        """Which of the tags on a client's line go into its message, or say who may receive it."""
        passed = client_tags(tags)
        if ONLY_TO in tags:
            passed[ONLY_TO] = tags[ONLY_TO]
        return passed

    def compose(
        self,
        member: Member,
        kind: str,
        target: str,
        text: str | None,
        tags: Mapping[str, str] | None = None,
        **data: Any,
    ) -> Event:
        """The event, if ``member`` may speak there. Raises `Refusal`."""
        event = member.event(kind, target, text, tags=tags, **data)
        audience = event.tags.get(ONLY_TO)
        if audience is not None:
            event.tags = {name: value for name, value in event.tags.items() if name != ONLY_TO}
        try:
            if event.in_channel:
                self._address_to_channel(event, member, audience)
            else:
                self._address_to_party(event, audience)
        except _AudienceChanged:
            if not self._sent_before(event):  # A resend goes on to `send`, which only echoes it.
                raise
        for amendment in self._amendments:
            amendment(event)
        return event

    def send(self, event: Event, reply: Reply) -> None:
        if event.kind == "TAGMSG" and _PASSING_TAGS.issuperset(client_tags(event.tags)):
            self._log.relay(event, reply)
        elif KEY in event.tags and (earlier := self._sent_before(event)):
            if "echo-message" in reply.session.caps:
                reply.show(earlier)
        else:
            self._log.post(event, reply)
        if event.recipient is not None and event.kind == "PRIVMSG":
            self._warn_if_away(event.recipient, reply)

    def _address_to_channel(self, event: Event, member: Member, period: str | None) -> None:
        channel = self._network.channel_named(event.target)
        if period is not None and not (period and channel and channel.settings.period == period):
            raise _AudienceChanged(event, "The channel has been opened since")
        if channel is None:
            raise Refusal(n.ERR_NOSUCHCHANNEL, event.target)
        if not channel.lets_speak(member):
            raise Refusal(n.ERR_CANNOTSENDTOCHAN, channel.name)
        event.target = channel.name

    def _address_to_party(self, event: Event, identity: str | None) -> None:
        if identity is None:
            party = self._directory.party(event.target)
        elif (party := self._directory.by_identity(identity)).nick == "*":
            raise _AudienceChanged(event, "They have left")
        event.target, event.recipient = party.nick, party.identity

    def _sent_before(self, event: Event) -> Event | None:
        self._log.flush()
        key = rows.key_of(event)
        return self._log.find_keyed(event.author, key) if key else None

    def _warn_if_away(self, identity: str, reply: Reply) -> None:
        recipient = self._network.members.get(identity)
        if recipient is not None and recipient.away is not None:
            self._log.flush()
            reply.numeric(n.RPL_AWAY, recipient.nick, text=recipient.away)


def client_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that a client may set for others to see."""
    return {name: value for name, value in tags.items() if name[0] == "+"}


def fit_to_lines(event: Event, line_bytes: int, pieces: Iterable[Piece] = ()) -> None:
    """Note where the text is cut: as in ``pieces``, and wherever a line would be too long."""
    room = text_room(event, line_bytes)
    fitted = (part for piece in pieces or event.pieces() for part in _fit(piece, room))
    if joins := joins_between(fitted):
        event.data = {**event.data, "joins": joins}


def _fit(piece: Piece, room: int) -> list[Piece]:
    """A line that fitted as it was sent may not once the source is put before it."""
    if len(piece.text.encode()) <= room:
        return [piece]
    first, *rest = split_text(piece.text, room)
    return [Piece(first.text, piece.continues), *rest]


def text_room(event: Event, line_bytes: int) -> int:
    """The bytes of text that fit in one line, once the server has put the source before it."""
    return line_bytes - len(f":{event.source} {event.kind} {event.target} :\r\n".encode())
