"""The tables of each request's snapshots, and of the undos that a model has yet to hear of."""

from typing import NamedTuple

from culture.harness.places import SHARED, Place
from culture.harness.store.database import Database


class StoredSpan(NamedTuple):
    """A stretch of time in which a request, or an undo of it, had the directory."""

    id: int
    before: str
    after: str | None  # None while it is open.
    is_undo: bool
    is_late: bool  # It was closed only when the agent next started.


class SpanTable:
    """Names the snapshots of each request. The snapshots themselves are in git."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def open(self, request: int, before: str) -> None:
        self._execute("INSERT INTO spans (request, before) VALUES (?, ?)", (request, before))

    def close(self, request: int, after: str, is_late: bool = False) -> None:
        query = "UPDATE spans SET after = ?, is_late = ? WHERE request = ? AND after IS NULL"
        self._execute(query, (after, is_late, request))

    def discard_open(self, request: int) -> None:
        self._execute("DELETE FROM spans WHERE request = ? AND after IS NULL", (request,))

    def discard(self, request: int, only_undo: bool = False) -> None:
        self._execute("DELETE FROM spans WHERE request = ? AND is_undo >= ?", (request, only_undo))

    def add_undo(self, request: int, before: str, after: str, undone: bool) -> None:
        """Only the last undo of a request is kept, since it is what the next one takes back."""
        self.discard(request, only_undo=True)
        self._execute(
            "INSERT INTO spans (request, before, after, is_undo, told) VALUES (?, ?, ?, 1, 1)",
            (request, before, after),
        )
        self._execute("REPLACE INTO undo_notes VALUES (?, ?)", (request, undone))

    def of(self, request: int) -> list[StoredSpan]:
        query = (
            "SELECT id, before, after, is_undo, is_late FROM spans WHERE request = ? ORDER BY id"
        )
        return [StoredSpan(*row) for row in self._execute(query, (request,))]

    def note_told(self, request: int) -> None:
        self._execute("UPDATE spans SET told = 1 WHERE request = ? AND after NOTNULL", (request,))

    def untold(self) -> list[int]:
        """The requests whose latest changes the server has not been told of."""
        return [
            row[0] for row in self._execute("SELECT DISTINCT request FROM spans WHERE NOT told")
        ]

    def latest_with_files(self) -> int | None:
        row = self._execute(
            """SELECT request FROM spans JOIN requests ON number = request
               WHERE json_extract(changes, '$[0]') > 0 AND NOT is_undo ORDER BY id DESC LIMIT 1"""
        ).fetchone()
        return row[0] if row else None

    def snapshots(self) -> list[list[str]]:
        """Those of each request, beginning with the one whose files changed longest ago."""
        groups: dict[int, list[str]] = {}
        for request, *names in self._execute(
            "SELECT request, before, after FROM spans ORDER BY id"
        ):
            groups[request] = [*groups.pop(request, ()), *filter(None, names)]
        return list(groups.values())

    def notes_for(self, place: Place) -> dict[int, bool]:
        """For the session of ``place``: whether each request's changes are now undone."""
        rows = self._execute(
            """SELECT request, undone FROM undo_notes JOIN requests ON number = request
               WHERE ? OR place = ? ORDER BY request""",
            (place == SHARED, place.key),
        )
        return {request: bool(undone) for request, undone in rows}

    def remove_note(self, request: int) -> None:
        self._execute("DELETE FROM undo_notes WHERE request = ?", (request,))

    def prune(self, cutoff: float) -> None:
        for table in ("spans", "undo_notes"):
            self._execute(f"DELETE FROM {table} WHERE request NOT IN (SELECT number FROM requests)")
