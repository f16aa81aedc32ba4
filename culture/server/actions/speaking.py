"""Sending a message to a channel or a member."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from culture.protocol import numerics as n
from culture.protocol.extensions import KEY, ONLY_TO, REPLY, TYPING
from culture.protocol.numerics import AUDIENCE_CHANGED
from culture.protocol.splitting import Piece, split_text
from culture.server.core.events import (
    TEXT_MESSAGES,
    Chat,
    Event,
    Privmsg,
    Tagmsg,
    TextMessage,
    joins_between,
)
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store import rows
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog, Receipt

T = TypeVar("T", bound=TextMessage)

_PASSING_TAGS = frozenset((TYPING, "+draft/typing", REPLY, "+draft/reply"))


class Speech:
    def __init__(self, network: Network, directory: Directory, log: EventLog) -> None:
        self._network = network
        self._directory = directory
        self._log = log
        self._amendments: list[Callable[[TextMessage], Mapping[str, str]]] = []

    def amend(self, amendment: Callable[[TextMessage], Mapping[str, str]]) -> None:
        """``amendment`` is asked for tags to add to each message, once it is addressed."""
        self._amendments.append(amendment)

    def passed_on(self, tags: Mapping[str, str]) -> dict[str, str]:
        """Which of the tags on a client's line go into its message, or say who may receive it."""
        passed = client_tags(tags) if tags else {}
        if ONLY_TO in tags:
            passed[ONLY_TO] = tags[ONLY_TO]
        return passed

    def compose(
        self,
        member: Member,
        message_class: type[T],
        target: str,
        text: str,
        tags: Mapping[str, str] | None = None,
    ) -> T:
        """The message, if ``member`` may speak there. Raises `Refusal`."""
        tags = member.tags(tags)
        target, recipient, period = self._address(member, message_class.verb, target, tags)
        message = message_class(
            member.source, member.identity, tags, target, recipient, period=period, text=text
        )
        for amendment in self._amendments:
            if added := amendment(message):
                message = message.with_tags(added)
        return message

    def compose_tagmsg(self, member: Member, target: str, tags: Mapping[str, str]) -> Tagmsg:
        """Raises `Refusal`."""
        tags = member.tags(tags)
        target, recipient, _ = self._address(member, Tagmsg.verb, target, tags)
        return Tagmsg(member.source, member.identity, tags, target, recipient=recipient)

    def send(self, message: Chat, reply: Reply, receipt: Receipt | None = None) -> bool:
        """Returns whether it was posted. Typing is only passed on, and a resend only echoed."""
        posted = False
        if isinstance(message, Tagmsg) and _PASSING_TAGS.issuperset(client_tags(message.tags)):
            self._log.relay(message, reply)
        elif (
            KEY in message.tags
            and isinstance(message, TextMessage)
            and (earlier := self._sent_before(message.author, message.tags))
        ):
            if "echo-message" in reply.session.caps:
                reply.show(earlier)
        else:
            self._log.post(message, reply, receipt)
            posted = True
        if message.recipient is not None and isinstance(message, Privmsg):
            self._warn_if_away(message.recipient, reply)
        return posted

    def _address(
        self, member: Member, verb: str, target: str, tags: dict[str, str]
    ) -> tuple[str, str | None, str | None]:
        """A message's target, recipient and period. It takes ``ONLY_TO`` out of ``tags``."""
        only_to = tags.pop(ONLY_TO, None)
        if only_to is not None and (why := self._why_gone(only_to, target)):
            if verb in TEXT_MESSAGES and self._sent_before(member.identity, tags):
                return target, None, None  # A resend goes on to `send`, which only echoes it.
            raise Fail(verb, AUDIENCE_CHANGED, target, text=why)
        if not target.startswith("#"):
            directory = self._directory
            party = directory.party(target) if only_to is None else directory.by_identity(only_to)
            return party.nick, party.identity, None
        if (channel := self._network.channel_named(target)) is None:
            raise Refusal(n.ERR_NOSUCHCHANNEL, target)
        if not channel.lets_speak(member):
            raise Refusal(n.ERR_CANNOTSENDTOCHAN, channel.name)
        return channel.settings.name, None, channel.settings.period

    def _why_gone(self, only_to: str, target: str) -> str | None:
        """If the identity or the period that alone may receive a message is no longer there."""
        if not target.startswith("#"):
            return "They have left" if self._directory.by_identity(only_to).nick == "*" else None
        channel = self._network.channel_named(target)
        lasts = only_to and channel and channel.settings.period == only_to
        return None if lasts else "The channel has been opened since"

    def _sent_before(self, author: str, tags: Mapping[str, str]) -> Event | None:
        self._log.flush()
        key = rows.key_in(tags)
        return self._log.find_keyed(author, key) if key else None

    def _warn_if_away(self, identity: str, reply: Reply) -> None:
        recipient = self._network.members.get(identity)
        if recipient is not None and recipient.away is not None:
            self._log.flush()
            reply.numeric(n.RPL_AWAY, recipient.nick, text=recipient.away)


def client_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that a client may set for others to see."""
    return {name: value for name, value in tags.items() if name[0] == "+"}


def fitted_to_lines(message: T, line_bytes: int, pieces: Iterable[Piece] = ()) -> T:
    """The message with its text cut: as in ``pieces``, and wherever a line would be too long."""
    room = text_room(message, line_bytes)
    fitted = (part for piece in pieces or message.pieces() for part in _fit(piece, room))
    return replace(message, joins=joins_between(fitted))


def _fit(piece: Piece, room: int) -> list[Piece]:
    """A line that fitted as it was sent may not once the source is put before it."""
    if len(piece.text.encode()) <= room:
        return [piece]
    first, *rest = split_text(piece.text, room)
    return [Piece(first.text, piece.continues), *rest]


def text_room(event: Chat, line_bytes: int) -> int:
    """The bytes of text that fit in one line, once the server has put the source before it."""
    return line_bytes - len(f":{event.source} {event.verb} {event.target} :\r\n".encode())
