"""Opening the database, and writing to it."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, compress, cycle
from pathlib import Path
from typing import Any

from culture.server.store.schema import APPLICATION_ID, MIGRATIONS

FILE_NAME = "culture.db"
# A larger file would slow the start, so only its ends are read.
_FULL_CHECK_BYTES = 32 * 1024 * 1024
_ROWS_PER_INSERT = 32


class StorageFault(Exception):
    """The disk is full, or the database is locked or damaged. Nothing was changed."""


class Database:
    """The connection that writes. It belongs to one thread."""

    def __init__(self, directory: Path, *, fsync: bool = True, patience: float = 10) -> None:
        """``patience`` is how many seconds a write waits for another process's lock."""
        self.path = directory / FILE_NAME
        self.committed: Callable[[], None] = lambda: None  # Called after each commit.
        self._patience = patience
        self._impatient = False
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            _check(self.path)
            self.path.chmod(0o600)  # SQLite gives its other files the same mode.
            self._connection = sqlite3.connect(self.path, timeout=10, isolation_level=None)
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
            self._connection.execute("PRAGMA journal_size_limit = 16777216")
            self._connection.execute("PRAGMA temp_store = MEMORY")  # Each statement's journal.
            self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise StorageFault(f"cannot open {self.path}: {error}") from error
        self._wait_for_locks(patience)

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *arguments: object) -> list[Any]:
        """For lookups by key, which take microseconds. Anything longer goes to a worker."""
        try:
            return self._connection.execute(sql, arguments).fetchall()
        except sqlite3.Error as error:
            raise StorageFault(str(error)) from error

    def write(self, sql: str, *rows: Sequence[object]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows to a statement, which halves what each costs."""
        with self.transaction():
            for start in range(0, len(rows), _ROWS_PER_INSERT):
                self._connection.execute(*_insertion(table, rows[start : start + _ROWS_PER_INSERT]))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another is part of the outer."""
        if self._connection.in_transaction:
            yield
            return
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            # Waiting out the same lock at every write would stall all clients.
            self._wait_for_locks(0)
            raise StorageFault(str(error)) from error
        self.committed()
        if self._impatient:
            self._wait_for_locks(self._patience)

    def _wait_for_locks(self, seconds: float) -> None:
        self._impatient = not seconds
        self._connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def _migrate(self) -> None:
        if _version(self._connection) == len(MIGRATIONS):
            return
        with self.transaction():
            for migration in MIGRATIONS[_version(self._connection) :]:
                for statement in migration:
                    self._connection.execute(statement)
            self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self._connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """A read-only view of one moment, for any thread. It never holds up the writer."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as reader:
            reader.execute("BEGIN")
            yield reader
    except sqlite3.Error as error:
        raise StorageFault(str(error)) from error


def _insertion(table: str, rows: Sequence[Sequence[object]]) -> tuple[str, list[object]]:
    # Binding None is slow, as sqlite3 looks for an adapter each time.
    bound = [column.count(None) < len(rows) for column in zip(*rows, strict=True)]
    places = f"({','.join(['?' if each else 'NULL' for each in bound])})"
    values = compress(chain(*rows), cycle(bound))
    return f"INSERT INTO {table} VALUES {','.join([places] * len(rows))}", [*values]


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _check(path: Path) -> None:
    """Refuse a file that is not ours to write to, without changing it."""
    try:
        with snapshot(path) as reader:
            problem = _problem(reader, thorough=path.stat().st_size <= _FULL_CHECK_BYTES)
    except StorageFault as fault:
        if isinstance(fault.__cause__, sqlite3.OperationalError):
            raise StorageFault(f"cannot open {path}: {fault}") from None
        problem = f"is damaged ({fault}); restore a backup, or move it away to start afresh"
    if problem:
        raise StorageFault(f"{path} {problem}")


def _problem(reader: sqlite3.Connection, thorough: bool) -> str | None:
    if not reader.execute("SELECT 1 FROM sqlite_master").fetchone():
        return None
    if reader.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        return "is another program's database; choose another data directory"
    if _version(reader) > len(MIGRATIONS):
        return "was written by a newer Culture; upgrade this one"
    for end in ("min", "max"):
        reader.execute(f"SELECT {end}(position) FROM events").fetchone()
    if thorough and reader.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")
    return None
