"""Copies of the rows of tasks that are in the backlogs of linked servers."""

import json
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from culture.protocol.names import fold
from culture.protocol.tasks import TaskState
from culture.server.store.database import Database

MAX_COPIES = 5000  # For each server. The ended tasks that changed longest ago make room.

_MAKE_ROOM = f"""
    DELETE FROM task_copies WHERE server = ?1 AND number IN (
        SELECT number FROM task_copies WHERE server = ?1
        ORDER BY state IN ('{TaskState.ACCEPTED}', '{TaskState.DROPPED}'), changed_at DESC
        LIMIT -1 OFFSET ?2
    )
"""


class TaskCopy(NamedTuple):
    row: dict[str, Any]
    steered_by: list[str]  # The folded accounts of this server for which its `may` holds.


class TaskCopies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, server: str, after: int, limit: int, states: Iterable[TaskState], since: float
    ) -> list[TaskCopy]:
        found = self._database.query(
            "SELECT copy FROM task_copies WHERE server = ? AND number > ? AND changed_at >= ? "
            "AND state IN (SELECT value FROM json_each(?)) ORDER BY number LIMIT ?",
            *(fold(server), after, since, json.dumps(list(states)), limit),
        )
        return [TaskCopy(*json.loads(copy)) for (copy,) in found]

    def take(self, server: str, copies: list[TaskCopy], *, whole: bool) -> list[TaskCopy]:
        """Store them, and return those that were news. A ``whole`` list replaces all before it."""
        server, database = fold(server), self._database
        same = "SELECT 1 FROM task_copies WHERE server = ? AND number = ? AND copy = ?"
        with database.transaction():
            news = [
                each
                for each in copies
                if not database.query(same, server, each.row["number"], json.dumps(each))
            ]
            if whole:
                database.write(
                    "DELETE FROM task_copies WHERE server = ? "
                    "AND number NOT IN (SELECT value FROM json_each(?))",
                    (server, json.dumps([each.row["number"] for each in copies])),
                )
            if news:
                database.write(
                    "INSERT OR REPLACE INTO task_copies VALUES (?, ?, ?, ?, ?)",
                    *((server, *_indexed(each.row), json.dumps(each)) for each in news),
                )
                database.write(_MAKE_ROOM, (server, MAX_COPIES))
        return news

    def keep_only(self, servers: Container[str]) -> None:
        """``servers`` has folded names."""
        for (server,) in self._database.query("SELECT DISTINCT server FROM task_copies"):
            if server not in servers:
                self._database.write("DELETE FROM task_copies WHERE server = ?", (server,))


def _indexed(row: dict[str, Any]) -> tuple[int, str, float]:
    return row["number"], row["state"], row["changed_at"]
