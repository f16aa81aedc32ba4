"""
Substring search, on an index of trigrams.

Indexing a message costs more than delivering it, so it is done later, in small steps. A search
scans the messages that the index has not reached.
"""

from collections.abc import Iterator
from sqlite3 import Connection

from culture.server.core.events import Event
from culture.server.store import rows
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records
from culture.server.store.scopes import Scope

_SEARCHED = "+place IS NOT NULL AND kind IN ('PRIVMSG', 'NOTICE')"
_STEP_EVENTS = 200
_STEP_CHARACTERS = 32768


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


def matches(connection: Connection, scope: Scope, text: str) -> Iterator[Event]:
    """The messages in ``scope`` that hold ``text``, newest first."""
    needle = text.casefold()
    for row in _candidates(connection, scope, needle):
        if needle in row[-1].casefold():
            yield rows.from_row(row)


def _candidates(connection: Connection, scope: Scope, needle: str) -> Iterator[tuple[str, ...]]:
    trigrams = {needle[start : start + 3] for start in range(len(needle) - 2)}
    progress = connection.execute(
        "SELECT value FROM records WHERE owner = ? AND collection = 'search'", (SERVER,)
    ).fetchone()
    indexed = int(progress[0]) if progress and trigrams else 0
    where = f"WHERE {scope.condition} AND {_SEARCHED}"
    yield from connection.execute(
        f"{rows.SELECT} {where} AND position > ? ORDER BY position DESC",
        (*scope.arguments, max(indexed, scope.after)),
    )
    if indexed:
        query = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)
        found = connection.execute(
            "SELECT rowid FROM trigrams WHERE trigrams MATCH ? AND rowid > ? ORDER BY rowid DESC",
            (query, scope.after),
        )
        for (position,) in found:
            yield from connection.execute(
                f"{rows.SELECT} {where} AND position = ?", (*scope.arguments, position)
            )
