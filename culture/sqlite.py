"""An SQLite file, as the server and each agent's ledger use one: opened, migrated and written."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, compress, cycle
from pathlib import Path
from typing import Any

NEWER = "was written by a newer Culture; upgrade this one"
# A larger file would slow the start, so it gets only the schema's probes.
_FULL_CHECK_BYTES = 32 * 1024 * 1024
_ROWS_PER_INSERT = 32
_OPENING_PATIENCE_SECONDS = 10


class StorageFault(Exception):
    """The disk is full, or the database is locked or damaged. Nothing was changed."""

    @property
    def is_passing(self) -> bool:
        """Whether the same statement may work later. One that breaks a constraint will not."""
        return isinstance(self.__cause__, sqlite3.OperationalError | None)


@dataclass(frozen=True)
class Schema:
    """What a kind of file holds. The number of its migrations is its version."""

    migrations: Sequence[Sequence[str]]
    application_id: int = 0
    probes: Sequence[str] = ()  # Quick queries that fail if the file is damaged.


class Database:
    """The connection that writes. It belongs to one thread. Its methods raise `StorageFault`."""

    def __init__(
        self, path: Path, schema: Schema, *, fsync: bool, patience: float, named_rows: bool = False
    ) -> None:
        """
        A file that is damaged, another program's or too new is refused, and left as it was.

        ``patience`` is how many seconds a write waits for another process's lock.
        """
        self.path = path
        self.committed: Callable[[], None] = lambda: None  # Called after each commit.
        self._patience = patience
        self._impatient = False
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            _check(path, schema)
            path.chmod(0o600)  # SQLite gives its other files the same mode.
            self._connection = sqlite3.connect(
                path, timeout=_OPENING_PATIENCE_SECONDS, isolation_level=None
            )
            self._connection.row_factory = sqlite3.Row if named_rows else None
            self.execute("PRAGMA journal_mode = WAL")
            self.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
            self.execute("PRAGMA journal_size_limit = 16777216")
            self.execute("PRAGMA temp_store = MEMORY")  # Each statement's journal.
            self._migrate(schema)
        except _Refused as refusal:
            raise StorageFault(f"{path} {refusal}") from None
        except (OSError, sqlite3.Error, StorageFault) as error:
            raise StorageFault(f"cannot open {path}: {error}") from error
        self._wait_for_locks(patience)

    def close(self) -> None:
        self._connection.close()

    def execute(
        self, sql: str, arguments: Sequence[object] | Mapping[str, object] = ()
    ) -> sqlite3.Cursor:
        try:
            return self._connection.execute(sql, arguments)
        except sqlite3.Error as error:
            raise StorageFault(str(error)) from error

    def query(self, sql: str, *arguments: object) -> list[Any]:
        """For lookups by key, which take microseconds. Anything longer goes to a `snapshot`."""
        try:
            return self._connection.execute(sql, arguments).fetchall()
        except sqlite3.Error as error:
            raise StorageFault(str(error)) from error

    def write(self, sql: str, *rows: Sequence[object]) -> None:
        """Run a statement once for each of ``rows``."""
        if self._connection.in_transaction:
            self._connection.executemany(sql, rows)
        else:
            with self.transaction():
                self.write(sql, *rows)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows to a statement, which halves what each costs."""
        if self._connection.in_transaction:
            for start in range(0, len(rows), _ROWS_PER_INSERT):
                self._connection.execute(*_insertion(table, rows[start : start + _ROWS_PER_INSERT]))
        else:
            with self.transaction():
                self.insert(table, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another can fail alone, and is committed with the outer."""
        if self._connection.in_transaction:
            yield from self._savepoint()
            return
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            # Waiting out the same lock at every write would stall the reactor.
            self._wait_for_locks(0)
            raise StorageFault(str(error)) from error
        self.committed()
        if self._impatient:
            self._wait_for_locks(self._patience)

    def _savepoint(self) -> Iterator[None]:
        self._connection.execute("SAVEPOINT step")
        try:
            yield
        except BaseException:
            # On a full disk, SQLite has rolled everything back already.
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK TO step")
                self._connection.execute("RELEASE step")
            raise
        self._connection.execute("RELEASE step")

    def _wait_for_locks(self, seconds: float) -> None:
        self._impatient = not seconds
        self._connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def _migrate(self, schema: Schema) -> None:
        if version_of(self._connection) == len(schema.migrations):
            return
        with self.transaction():
            # Another process may have migrated it while this one waited for the lock.
            for statement in chain(*schema.migrations[version_of(self._connection) :]):
                self.execute(statement)
            self.execute(f"PRAGMA application_id = {schema.application_id}")
            self.execute(f"PRAGMA user_version = {len(schema.migrations)}")


class _Refused(Exception):
    """What is wrong with a file, in words that follow its name."""


@contextmanager
def snapshot(path: Path, *, closed: bool = False) -> Iterator[sqlite3.Connection]:
    """
    A read-only view of one moment, for any thread. It never holds up the writer.

    For a file that is known to be ``closed``, it does not even make a write-ahead log.
    """
    uri = f"{path.absolute().as_uri()}?{'immutable=1' if closed else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as reader:
            reader.execute("BEGIN")
            yield reader
    except sqlite3.Error as error:
        raise StorageFault(str(error)) from error


def statements_in(script: str) -> list[str]:
    """A semicolon in a comment, a string or a trigger does not end a statement."""
    statements = [""]
    for part in script.split(";"):
        statements[-1] += f"{part};"
        if sqlite3.complete_statement(statements[-1]):
            statements.append("")
    return statements


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _insertion(table: str, rows: Sequence[Sequence[object]]) -> tuple[str, list[object]]:
    # Binding None is slow, as sqlite3 looks for an adapter each time.
    bound = [column.count(None) < len(rows) for column in zip(*rows, strict=True)]
    places = f"({','.join(['?' if each else 'NULL' for each in bound])})"
    values = compress(chain(*rows), cycle(bound))
    return f"INSERT INTO {table} VALUES {','.join([places] * len(rows))}", [*values]


def _check(path: Path, schema: Schema) -> None:
    """Refuse a file that is not ours to write to, without changing it."""
    try:
        with snapshot(path) as reader:
            if not reader.execute("SELECT 1 FROM sqlite_master").fetchone():
                return
            if reader.execute("PRAGMA application_id").fetchone()[0] != schema.application_id:
                raise _Refused("is another program's database; choose another data directory")
            if version_of(reader) > len(schema.migrations):
                raise _Refused(NEWER)
            for probe in schema.probes:
                reader.execute(probe).fetchone()
            is_small = path.stat().st_size <= _FULL_CHECK_BYTES
            if is_small and reader.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
    except StorageFault as fault:
        if fault.is_passing:
            raise
        cure = "restore a backup, or move it away to start afresh"
        raise _Refused(f"is damaged ({fault}); {cure}") from None
