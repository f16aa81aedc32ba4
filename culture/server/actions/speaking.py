"""Sending a message to a channel or a member."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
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
from culture.server.store.directory import Directory, Party
from culture.server.store.log import EventLog

_PASSING_TAGS = frozenset((TYPING, "+draft/typing", REPLY, "+draft/reply"))


class Speech:
    def __init__(self, network: Network, directory: Directory, log: EventLog) -> None:
        self._network = network
        self._directory = directory
        self._log = log
        self._amendments: list[Callable[[Event], None]] = []

    def amend(self, amendment: Callable[[Event], None]) -> None:
        """Have ``amendment`` add the server's tags to each message for a channel."""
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
        if tags and ONLY_TO in tags:
            others = {name: value for name, value in tags.items() if name != ONLY_TO}
            return self._only_to(
                tags[ONLY_TO], member, member.event(kind, target, text, tags=others, **data)
            )
        if not target.startswith("#"):
            party = self._directory.party(target)
            return member.event(kind, party.nick, text, tags=tags, recipient=party.identity, **data)
        channel = self._network.channel_named(target)
        if channel is None:
            raise Refusal(n.ERR_NOSUCHCHANNEL, target)
        if not channel.lets_speak(member):
            raise Refusal(n.ERR_CANNOTSENDTOCHAN, channel.name)
        event = member.event(kind, channel.name, text, tags=tags, **data)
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

    def _only_to(self, audience: str, member: Member, draft: Event) -> Event:
        """Like `compose`, for a message that only one identity or one period may receive."""
        if draft.in_channel:
            channel = self._network.channel_named(draft.target)
            if channel and channel.settings.private and channel.settings.period == audience:
                return self.compose(
                    member, draft.kind, draft.target, draft.text, draft.tags, **draft.data
                )
            why = "The channel has been opened since"
        elif party := self._find(audience, draft.target):
            return replace(draft, target=party.nick, recipient=audience)
        else:
            why = "They have left"
        if self._sent_before(draft):  # `send` will find it too, and only echo it.
            return draft
        raise Fail(draft.kind, AUDIENCE_CHANGED, draft.target, text=why)

    def _find(self, identity: str, nick: str) -> Party | None:
        party = self._directory.by_identity(identity)
        if party.nick != "*":
            return party
        # A linked server's account that is offline is listed by name only.
        named = self._directory.find(nick)
        return named if named and named.identity == identity else None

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
