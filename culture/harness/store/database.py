"""An agent's SQLite file: its transactions, and small values kept by name."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from culture.harness.store.migrations import MIGRATIONS


class UnusableLedger(Exception):
    """The file is damaged, or from a newer Culture. It is left as it was."""


class Database:
    """A connection to the ledger, which is migrated as it is opened."""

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

    def recall(self, name: str, default: Any = None) -> Any:
        row = self.execute("SELECT value FROM memory WHERE name = ?", (name,)).fetchone()
        return json.loads(row["value"]) if row else default

    def remember(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO memory VALUES (?, ?)", (name, json.dumps(value)))
