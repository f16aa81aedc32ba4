"""The later lines of pasted requests, kept apart so that each does not rewrite all before it."""

from dataclasses import replace
from typing import NamedTuple

from culture.harness.requests.request import Request
from culture.harness.store.database import Database

_FENCE = "```"


class Extent(NamedTuple):
    """How long a paste is, and how many code fences it has."""

    characters: int
    fences: int


class PasteTable:
    """The lines that have come for queued requests."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def extent(self, request: Request) -> Extent:
        """Of the whole text so far."""
        query = "SELECT characters, fences FROM pasted WHERE request = ? ORDER BY characters DESC"
        last = self._database.execute(f"{query} LIMIT 1", (request.number,)).fetchone()
        return Extent(*last) if last else Extent(len(request.text), request.text.count(_FENCE))

    def add(self, request: Request, msgid: str, line: str) -> None:
        characters, fences = self.extent(request)
        self._database.execute(
            "INSERT INTO pasted VALUES (?, ?, ?, ?, ?)",
            (request.number, characters + 1 + len(line), fences + line.count(_FENCE), line, msgid),
        )

    def remove(self, msgid: str) -> None:
        self._database.execute("DELETE FROM pasted WHERE msgid = ?", (msgid,))

    def gather(self, request: Request) -> Request:
        """The request with its lines moved into its text."""
        execute, number = self._database.execute, request.number
        rows = execute("SELECT line FROM pasted WHERE request = ? ORDER BY characters", (number,))
        if not (lines := [row["line"] for row in rows]):
            return request
        text = "\n".join([request.text, *lines])
        with self._database.transaction():
            execute("UPDATE requests SET text = ? WHERE number = ?", (text, number))
            execute("DELETE FROM pasted WHERE request = ?", (number,))
        return replace(request, text=text)
