"""An agent's SQLite file: its schema, its transactions, and small values kept by name."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Append only: a released migration is never edited.
MIGRATIONS = (
    """
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        msgid TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        author TEXT NOT NULL,
        account TEXT,
        target TEXT NOT NULL COLLATE NOCASE,
        thread TEXT NOT NULL,
        trace TEXT NOT NULL,
        chain_root TEXT NOT NULL,
        chain_hops INTEGER NOT NULL,
        chain_account TEXT,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        not_before REAL NOT NULL,
        limit_hits INTEGER NOT NULL,
        told TEXT NOT NULL,
        pasting_until REAL NOT NULL,
        follows INTEGER,
        changed_at REAL NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX requests_by_state ON requests (state, number);
    CREATE INDEX requests_by_paste ON requests (pasting_until);
    CREATE INDEX requests_by_change ON requests (changed_at);
    CREATE TABLE pasted (
        request INTEGER NOT NULL,
        characters INTEGER NOT NULL,
        fences INTEGER NOT NULL,
        line TEXT NOT NULL,
        PRIMARY KEY (request, characters)
    );
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        target TEXT NOT NULL,
        notice INTEGER NOT NULL,
        tags TEXT NOT NULL,
        fallback TEXT,
        text TEXT NOT NULL
    );
    CREATE TABLE heard (id INTEGER PRIMARY KEY, msgid TEXT NOT NULL UNIQUE);
    CREATE TABLE chain_turns (root TEXT, turn TEXT, at REAL NOT NULL, PRIMARY KEY (root, turn));
    CREATE TABLE stopped_chains (root TEXT PRIMARY KEY, at REAL NOT NULL);
    CREATE TABLE spending (
        at REAL NOT NULL,
        turns INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        cost REAL NOT NULL
    );
    CREATE INDEX spending_by_time ON spending (at);
    CREATE TABLE memory (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    """,
)


class UnusableLedger(Exception):
    """The file is damaged, or from a newer Culture. It is left as it was."""


class Database:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=1)
        self._connection.row_factory = sqlite3.Row
        self.execute = self._connection.execute
        try:
            self._migrate()
        except (sqlite3.Error, UnusableLedger) as error:
            self.close()
            raise UnusableLedger(f"cannot use the ledger {path}: {error}") from error

    def _migrate(self) -> None:
        (version,) = self.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise UnusableLedger("a newer Culture wrote it; upgrade this one")
        self.execute("PRAGMA journal_mode = WAL")
        self.execute("PRAGMA synchronous = NORMAL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;"
            )

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Transactions nest."""
        self.execute("SAVEPOINT step")
        try:
            yield
            self.execute("RELEASE step")
        except BaseException:
            # On a full disk, SQLite has rolled everything back already.
            if self._connection.in_transaction:
                self.execute("ROLLBACK TO step")
                self.execute("RELEASE step")
            raise

    @contextmanager
    def surviving_power_loss(self) -> Iterator[None]:
        """Commits made inside reach the disk before they return."""
        self.execute("PRAGMA synchronous = FULL")
        try:
            yield
        finally:
            self.execute("PRAGMA synchronous = NORMAL")

    def recall(self, name: str, default: Any = None) -> Any:
        row = self.execute("SELECT value FROM memory WHERE name = ?", (name,)).fetchone()
        return json.loads(row["value"]) if row else default

    def remember(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO memory VALUES (?, ?)", (name, json.dumps(value)))
