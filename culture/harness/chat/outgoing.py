"""A message that waits in the outbox."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from secrets import token_urlsafe

from culture.harness.places import Address


class OutgoingKind(StrEnum):
    """What a message is for, which decides how it is sent."""

    ANSWER = "answer"  # The model's answer to a request.
    MESSAGE = "message"  # What the model sends with a tool.
    NOTICE = "notice"  # The daemon's own words.
    ALERT = "alert"  # A notice for a channel that the agent may have to join first.
    MARK = "mark"  # Tags with no text, for clients that read them.
    REPORT = "report"  # A record for the server's tables. Its target is the record's type.
    RECORD = "record"  # A report of a step or a diff, which no later report makes up for.


@dataclass(frozen=True)
class Outgoing:
    """Something to say, and where."""

    kind: OutgoingKind
    address: Address
    text: str
    tags: Mapping[str, str] = field(default_factory=dict)
    fallback: Address | None = None  # Where it goes if the address refuses it.
    request: int | None = None  # The number of the request that it is about.
    # The server stores one message for each key, however often it is sent.
    key: str = field(default_factory=lambda: token_urlsafe(12))

    @property
    def is_notice(self) -> bool:
        return self.kind in (OutgoingKind.NOTICE, OutgoingKind.ALERT)
