"""The server's database file."""

from pathlib import Path

from culture import sqlite
from culture.server.store.schema import APPLICATION_ID, MIGRATIONS

FILE_NAME = "culture.db"
_PROBES = ("SELECT min(position) FROM events", "SELECT max(position) FROM events")


class Database(sqlite.Database):
    """The one in a data directory."""

    def __init__(self, directory: Path, *, fsync: bool = True, patience: float = 10) -> None:
        schema = sqlite.Schema(MIGRATIONS, APPLICATION_ID, _PROBES)
        super().__init__(directory / FILE_NAME, schema, fsync=fsync, patience=patience)
