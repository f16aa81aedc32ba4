"""Reading pages of the log, off the reactor's thread."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar, cast

from twisted.internet.defer import Deferred

from culture.protocol.tags import format_tags
from culture.server.core.events import Event, TextMessage, TopicChanged
from culture.server.core.rendering import MAX_TAGGED_LINES
from culture.server.store import codec, rows, search
from culture.server.store.arrivals import positions_at
from culture.server.store.log import EventLog
from culture.server.store.scopes import IN_PLACE, Scope
from culture.server.store.workers import Workers
from culture.sqlite import snapshot

T = TypeVar("T")
E = TypeVar("E", bound=Event)

MAX_PAGE = 1000
END = 2**62
# About what the tags, source and target add to a line of text.
_LINE_OVERHEAD = 200


@dataclass(frozen=True)
class Span:
    """The positions next to a point in the log: the first at or after it, the last not after it."""

    first: int
    last: int


class Reader:
    """The log up to the position ``last``. By the time it is read, the asker may be shut out."""

    def __init__(self, connection: Connection, page_bytes: int, last: int) -> None:
        self.last = last
        self._connection = connection
        self._page_bytes = page_bytes

    def query(self, sql: str, *arguments: object) -> list[Any]:
        return self._connection.execute(sql, arguments).fetchall()

    def rows(self, sql: str, *arguments: object) -> Iterator[Any]:
        """Like `query`, but each row is read only when it is asked for."""
        return self._connection.execute(sql, arguments)

    def at_msgid(self, msgid: str) -> Span | None:
        found = self._connection.execute("SELECT position FROM events WHERE msgid = ?", (msgid,))
        return next((Span(position, position) for (position,) in found), None)

    def at_time(self, seconds: float) -> Span:
        found = positions_at(self.query, rows.milliseconds(seconds))
        return Span(found.start, found.stop - 1)

    def page(
        self,
        scopes: Iterable[Scope],
        limit: int,
        *,
        after: int = 0,
        before: int = END,
        newest: bool = False,
    ) -> list[TextMessage]:
        """The oldest or the newest messages between two positions, oldest first."""
        return self.events((TextMessage,), scopes, limit, after=after, before=before, newest=newest)

    def events(
        self,
        classes: tuple[type[E], ...],
        scopes: Iterable[Scope],
        limit: int,
        *,
        after: int = 0,
        before: int = END,
        newest: bool = False,
    ) -> list[E]:
        """Like `page`, for the events of those classes."""
        streams = [self._stream(scope, after, before, newest, classes) for scope in scopes]
        return self._take(streams, limit, newest)

    def newest(self, scopes: Iterable[Scope], limit: int) -> Iterator[TextMessage]:
        """Messages from the newest back, each read only when it is asked for."""
        streams = [self._stream(scope, 0, self.last + 1, True, (TextMessage,)) for scope in scopes]
        return islice(heapq.merge(*streams, key=_position, reverse=True), limit)

    def search(
        self, scopes: Iterable[Scope], texts: Sequence[str], limit: int, before: int = END
    ) -> list[TextMessage]:
        """The newest messages that hold all of ``texts`` in any letter case, oldest first."""
        streams = [search.matches(self._connection, scope, texts, before) for scope in scopes]
        return self._take(streams, limit, newest=True)

    def latest_by_place(self, scopes: Iterable[Scope]) -> list[Event]:
        """The last message of each conversation, oldest first."""
        latest: dict[str, Event] = {}
        for scope in scopes:
            if scope.condition.startswith(IN_PLACE):
                events: Sequence[Event] = self.page([scope], 1, newest=True)
            else:
                found = self._connection.execute(
                    f"{rows.SELECT} WHERE position IN (SELECT max(position) FROM events WHERE "
                    f"{scope.condition} AND kind IN (?, ?) GROUP BY +place)",
                    (*scope.arguments, *codec.kinds_of(TextMessage)),
                )
                events = list(map(rows.from_row, found))
            for event in events:
                latest[event.place] = max(event, latest.get(event.place, event), key=_position)
        return sorted(latest.values(), key=_position)

    def _stream(
        self, scope: Scope, after: int, before: int, newest: bool, classes: tuple[type[E], ...]
    ) -> Iterator[E]:
        kinds = codec.kinds_of(*classes)
        found = self._connection.execute(
            f"{rows.SELECT} WHERE {scope.condition} AND position > ? AND position < ? "
            f"AND kind IN ({', '.join('?' * len(kinds))}) "
            f"ORDER BY position {'DESC' if newest else 'ASC'}",
            (*scope.arguments, max(after, scope.after), before, *kinds),
        )
        return cast(Iterator[E], map(rows.from_row, found))

    def _take(self, streams: list[Iterator[E]], limit: int, newest: bool) -> list[E]:
        """Up to ``limit`` events, fewer if they would crowd the send queue, but never none."""
        events: list[E] = []
        room = self._page_bytes
        merged = heapq.merge(*streams, key=_position, reverse=newest)
        for event in islice((each for each in merged if each.position <= self.last), limit):
            room -= wire_size(event)
            if events and room < 0:
                break
            events.append(event)
        return events[::-1] if newest else events


class History:
    def __init__(self, path: Path, log: EventLog, workers: Workers, page_bytes: int) -> None:
        self._path = path
        self._log = log
        self._workers = workers
        self.page_bytes = page_bytes

    def read(self, question: Callable[[Reader], T]) -> Deferred[T]:
        """Ask ``question`` in a thread. It must not touch the server's live state."""
        return self._workers.run(self._read, question, self._log.position)

    def _read(self, question: Callable[[Reader], T], last: int) -> T:
        with snapshot(self._path) as connection:
            return question(Reader(connection, self.page_bytes, last))


def wire_size(event: Event) -> int:
    text, lines = "", 1
    if isinstance(event, TextMessage):
        text, lines = event.text, 1 + event.text.count("\n") + len(event.joins)
    elif isinstance(event, TopicChanged):
        text = event.topic
    tags = len(format_tags(event.tags).encode()) * min(lines, MAX_TAGGED_LINES)
    return len(text.encode()) + lines * _LINE_OVERHEAD + tags


def _position(event: Event) -> int:
    return event.position
