"""The one record of anything that happens. History, fan-out and every feature read these."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from culture.protocol.message import nick_in
from culture.protocol.names import fold
from culture.protocol.splitting import Piece

SPEECH = ("PRIVMSG", "NOTICE")
CHAT = (*SPEECH, "TAGMSG")
# What a client with draft/event-playback finds in history.
PLAYBACK = (*CHAT, "TOPIC")


@dataclass(slots=True)
class Event:
    kind: str  # The IRC verb, where there is one.
    source: str  # nick!user@host, at the time.
    author: str  # The identity of the member behind it.
    target: str = ""
    text: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    # Anything else, as JSON. "args" are the parameters between the target and the text.
    data: Mapping[str, Any] = field(default_factory=dict)
    recipient: str | None = None  # The identity to which a direct message was sent.

    # Stamped by the log.
    origin: str = ""  # The server on which it happened.
    sequence: int = 0  # Counts that server's events, with no gaps.
    time: float = 0
    msgid: str = ""
    position: int = 0  # Its place in this server's order of arrival.
    # For chat in a channel: the period of privacy in which it was said, or "" if the channel was
    # open. None if it was stored before periods were.
    period: str | None = None
    # For private chat from a linked server: the identities that may read it. It is None unless
    # someone had a seat here who had none there when it was said.
    readers: frozenset[str] | None = None

    def is_for(self, identity: str) -> bool:
        """Whether one who is in its channel may read it."""
        return self.readers is None or identity in self.readers

    @property
    def nick(self) -> str:
        return nick_in(self.source)

    @property
    def in_channel(self) -> bool:
        return self.target.startswith("#")

    @property
    def place(self) -> str:
        """The conversation that it belongs to."""
        if self.recipient is None:
            return fold(self.target)
        return direct_place(self.author, self.recipient)

    def other_party(self, identity: str) -> str:
        """What the conversation is called by one who is in it: the channel, or the other's nick."""
        return self.nick if self.recipient == identity else self.target

    @property
    def multiline(self) -> bool:
        return self.text is not None and ("\n" in self.text or "joins" in self.data)

    def pieces(self) -> Iterator[Piece]:
        """The text, cut where its sender cut it."""
        text = self.text or ""
        for part, (start, end) in enumerate(pairwise([0, *self.data.get("joins", ()), len(text)])):
            for index, line in enumerate(text[start:end].split("\n")):
                yield Piece(line, continues=part > 0 and index == 0)


def direct_place(one: str, other: str) -> str:
    return " ".join(sorted((one, other)))


def joins_between(pieces: Iterable[Piece]) -> list[int]:
    """Where, in their joined text, one piece runs into the next: an event's ``data["joins"]``."""
    joins = []
    offset = 0
    for index, piece in enumerate(pieces):
        if index and piece.continues:
            joins.append(offset)
        elif index:
            offset += len("\n")
        offset += len(piece.text)
    return joins
