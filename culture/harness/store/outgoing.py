"""The table behind the outbox."""

import json
import sqlite3
from itertools import takewhile

from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.places import Address
from culture.harness.store.database import Database
from culture.protocol.work import data_in


def _row(message: Outgoing) -> dict[str, object]:
    fallback = message.fallback
    return vars(message) | {
        **vars(message.address),
        "fallback_target": fallback and fallback.target,
        "fallback_token": fallback.token if fallback else "",
        "tags": json.dumps(message.tags),
    }


def _message(row: sqlite3.Row) -> Outgoing:
    fallback = row["fallback_target"] and Address(row["fallback_target"], row["fallback_token"])
    return Outgoing(
        OutgoingKind(row["kind"]),
        Address(row["target"], row["token"]),
        row["text"],
        json.loads(row["tags"]),
        fallback,
        row["request"],
        row["key"],
    )


class OutgoingTable:
    """The messages that the server has not yet stored, in the order in which they were posted."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def __len__(self) -> int:
        query = "SELECT count(*) FROM outgoing WHERE kind NOT IN ('report', 'record')"
        return int(self._execute(query).fetchone()[0])

    def __contains__(self, key: str) -> bool:
        return self._execute("SELECT 1 FROM outgoing WHERE key = ?", (key,)).fetchone() is not None

    def put(self, message: Outgoing) -> None:
        """Add a message, or replace the one with its key, which keeps its position."""
        self._execute(
            """REPLACE INTO outgoing VALUES (
                (SELECT id FROM outgoing WHERE key = :key), :key, :kind, :target, :token,
                :fallback_target, :fallback_token, :request, :tags, :text
            )""",
            _row(message),
        )

    def remove(self, key: str) -> None:
        self._execute("DELETE FROM outgoing WHERE key = ?", (key,))

    def first(self) -> Outgoing | None:
        row = self._execute("SELECT * FROM outgoing ORDER BY id LIMIT 1").fetchone()
        return _message(row) if row else None

    def first_records(self, limit: int) -> list[Outgoing]:
        """Those that nothing else waits before."""
        rows = self._execute("SELECT * FROM outgoing ORDER BY id LIMIT ?", (limit,)).fetchall()
        return [_message(row) for row in takewhile(lambda row: row["kind"] == "record", rows)]

    def first_serial(self) -> int | None:
        """That of the first report that is still to be sent."""
        query = "SELECT tags FROM outgoing WHERE kind = 'report' ORDER BY id LIMIT 1"
        row = self._execute(query).fetchone()
        return data_in(json.loads(row["tags"]))["serial"] if row else None

    def reported_requests(self) -> list[str]:
        """The msgids of the requests that have a report still to be sent, each once."""
        query = "SELECT tags FROM outgoing WHERE kind = 'report' AND target = 'REQUEST' ORDER BY id"
        msgids = (data_in(json.loads(row["tags"]))["msgid"] for row in self._execute(query))
        return list(dict.fromkeys(msgids))

    def remove_reports(self) -> None:
        """Remove all that tells only of a state, for when the server knows of later ones."""
        self._execute("DELETE FROM outgoing WHERE kind IN ('report', 'mark')")

    def last_key(self) -> str | None:
        row = self._execute("SELECT key FROM outgoing ORDER BY id DESC LIMIT 1").fetchone()
        return row["key"] if row else None
