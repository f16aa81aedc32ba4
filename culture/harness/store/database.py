"""An agent's database file, with the small values that it keeps by name."""

import json
from pathlib import Path
from typing import Any

from culture import sqlite
from culture.harness.store.migrations import MIGRATIONS


class Database(sqlite.Database):
    """The ledger. Its commits do not wait for the disk."""

    def __init__(self, path: Path) -> None:
        schema = sqlite.Schema([sqlite.statements_in(script) for script in MIGRATIONS])
        super().__init__(path, schema, fsync=False, patience=1, named_rows=True)

    def recall(self, name: str, default: Any = None) -> Any:
        row = self.execute("SELECT value FROM memory WHERE name = ?", (name,)).fetchone()
        return json.loads(row["value"]) if row else default

    def remember(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO memory VALUES (?, ?)", (name, json.dumps(value)))
