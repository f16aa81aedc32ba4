"""
Substring search, on an index of trigrams.

Indexing a message costs more than delivering it, so it is done later, in small steps. A search
scans the messages that the index has not reached.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from sqlite3 import Connection
from typing import Any, cast

from culture.server.core.events import TextMessage
from culture.server.store import rows
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records
from culture.server.store.scopes import Scope

_SEARCHED = "+place IS NOT NULL AND kind IN ('PRIVMSG', 'NOTICE')"
_STEP_EVENTS = 200
_STEP_CHARACTERS = 32768
# What a scan and the index each read in one turn of a search. The two take about as long.
_TURN_ROWS, _TURN_HITS = 50, 100


class SearchIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._progress = Records(database, "search")

    def extend(self) -> bool:
        """Index a few more messages. Returns whether there were any events to look at."""
        start = self._progress.get(SERVER, "indexed", 0)
        sizes = self._database.query(
            "SELECT position, length(text) FROM events WHERE position > ? LIMIT ?",
            start,
            _STEP_EVENTS,
        )
        if not sizes:
            return False
        end = step_end(sizes)
        with self._database.transaction():
            self._database.write(
                "INSERT INTO trigrams (rowid, text) VALUES (?, ?)", *self._texts(start + 1, end)
            )
            self._progress.put(SERVER, "indexed", end)
        return True

    def remove(self, first: int, last: int) -> None:
        """Call in the transaction that deletes or redacts these events, before it does."""
        last = min(last, self._progress.get(SERVER, "indexed", 0))
        self._database.write(
            "INSERT INTO trigrams (trigrams, rowid, text) VALUES ('delete', ?, ?)",
            *self._texts(first, last),
        )

    def _texts(self, first: int, last: int) -> list[tuple[int, str]]:
        found = self._database.query(
            f"SELECT position, text FROM events WHERE position BETWEEN ? AND ? AND {_SEARCHED}",
            first,
            last,
        )
        return [(position, text.casefold()) for position, text in found]


def step_end(sizes: list[tuple[int, int | None]]) -> int:
    """The position at which a step over events of these lengths has done enough."""
    room = _STEP_CHARACTERS
    for position, length in sizes:
        room -= length or 0
        if room < 0:
            return position
    return sizes[-1][0]


def matches(
    connection: Connection, scope: Scope, texts: Sequence[str], before: int
) -> Iterator[TextMessage]:
    """The messages in ``scope`` that hold all of ``texts``, newest first."""
    needles = [text.casefold() for text in texts]
    for row in _candidates(connection, scope, needles, before):
        text = row[-1].casefold()
        if all(needle in text for needle in needles):
            yield cast(TextMessage, rows.from_row(row))


def _candidates(
    connection: Connection, scope: Scope, needles: list[str], before: int
) -> Iterator[Any]:
    """
    The rows that may hold ``needles``, newest first.

    The index covers every conversation, so most of what it finds may be outside the scope. A scan
    of the scope and the index therefore take turns, each going on from where the other stopped.
    The search ends with whichever has less to read.
    """
    trigrams = {each[start : start + 3] for each in needles for start in range(len(each) - 2)}
    progress = connection.execute(
        "SELECT value FROM records WHERE owner = ? AND collection = 'search'", (SERVER,)
    ).fetchone()
    indexed = int(progress[0]) if progress and trigrams else 0

    def select(positions: str, *arguments: int) -> Iterator[Any]:
        return connection.execute(
            f"{rows.SELECT} WHERE {scope.condition} AND {_SEARCHED} AND position {positions} "
            "ORDER BY position DESC",
            (*scope.arguments, *arguments),
        )

    yield from select("BETWEEN ? AND ?", max(indexed, scope.after) + 1, before - 1)
    hits = _hits(connection, trigrams, scope.after, before)
    unread = min(indexed, before - 1)  # The newest position that neither has dealt with.
    while unread > scope.after:
        scanned = 0
        for row in islice(select("BETWEEN ? AND ?", scope.after + 1, unread), _TURN_ROWS):
            scanned, unread = scanned + 1, row[0] - 1
            yield row
        if scanned < _TURN_ROWS:
            return
        found = list(islice(hits, _TURN_HITS))
        if new := [position for position in found if position <= unread]:
            yield from select(f"IN ({','.join('?' * len(new))})", *new)
            unread = new[-1] - 1
        if len(found) < _TURN_HITS:
            return


def _hits(connection: Connection, trigrams: set[str], after: int, before: int) -> Iterator[int]:
    """The positions of the messages that have all of ``trigrams``, newest first."""
    query = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)
    for (position,) in connection.execute(
        "SELECT rowid FROM trigrams WHERE trigrams MATCH ? AND rowid > ? AND rowid < ? "
        "ORDER BY rowid DESC",
        (query, after, before),
    ):
        yield position
