"""A request and an approval as rows of their tables, and back."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import product
from typing import Any, NamedTuple, TypeVar

from culture.protocol.work import OPEN_STATES, ApprovalReport, Kind, RequestReport, State, read
from culture.server.core.events import ErasedMessage, Event, TextMessage

T = TypeVar("T")

REQUEST_COLUMNS = "changed, agent, place, position, private, author, readers, answer, report"
APPROVAL_COLUMNS = "ordinal, agent, report"


class Audience(NamedTuple):
    """What decides who may read a message. A request keeps it after its message has gone."""

    place: str = ""  # A channel's key; for a DM, the identity of the party who is not the agent.
    position: int = 0
    private: bool = True
    author: str = ""
    readers: str | None = None  # `Chat.readers`, with spaces between.

    @classmethod
    def of(cls, message: Event | None, agent: str) -> "Audience":
        """It has no place if the message is unknown, or is a DM between others."""
        if not isinstance(message, TextMessage | ErasedMessage):
            return cls()
        if message.recipient is None:
            place = message.place if message.in_channel else ""
            # Redaction erases the period.
            private = isinstance(message, ErasedMessage) or bool(message.period)
            readers = None if message.readers is None else " ".join(sorted(message.readers))
            return cls(place, message.position, private, message.author, readers)
        if agent not in (message.author, message.recipient):
            return cls()
        other = message.recipient if message.author == agent else message.author
        return cls(other, message.position, True, message.author)


class StoredRequest(NamedTuple):
    changed: int  # The position of the event that last changed it.
    agent: str
    audience: Audience
    answer: str | None
    report: RequestReport

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "StoredRequest":
        changed, agent, place, position, private, author, readers, answer, report = row
        audience = Audience(place, position, bool(private), author, readers)
        return cls(changed, agent, audience, answer, loaded(RequestReport, report))

    @property
    def is_open(self) -> bool:
        return self.report.state in OPEN_STATES


class StoredApproval(NamedTuple):
    ordinal: int  # Counts approvals in the order in which they were first reported.
    agent: str
    report: ApprovalReport

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "StoredApproval":
        return cls(row[0], row[1], loaded(ApprovalReport, row[2]))


class Category(NamedTuple):
    """All that a listing filters by, as one indexed value, so that no filter scans the table."""

    state: State
    poll: bool
    denied: bool
    job: bool

    @classmethod
    def of(cls, report: RequestReport) -> "Category":
        kind = report.kind
        return cls(report.state, kind is Kind.POLL, report.denied > 0, kind is Kind.TASK)

    @property
    def is_listed(self) -> bool:
        """A poll is left out unless it is asked for, or waits for someone."""
        return not self.poll or self.state is State.WAITING

    def __str__(self) -> str:
        return f"{self.state}{' poll' * self.poll}{' job' * self.job}{' denied' * self.denied}"


CATEGORIES = {
    str(each): each
    for each in map(Category._make, product(State, *[(False, True)] * 3))
    if not (each.poll and each.job)
}


def in_categories(categories: Iterable[Category]) -> str:
    quoted = (f"'{each}'" for each in categories)
    return f"category IN ({', '.join(quoted)})"


IS_OPEN = in_categories(each for each in CATEGORIES.values() if each.state in OPEN_STATES)


def dumped(record: Any) -> str:
    return json.dumps(asdict(record), separators=(",", ":"))


def loaded(kind: type[T], text: str) -> T:
    return read(kind, json.loads(text))
