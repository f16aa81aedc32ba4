"""Getting commits onto the disk, in threads, so that no client waits for it."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.server.store.database import Database
from culture.server.store.workers import Workers
from culture.sqlite import StorageFault

# The other half of the promised second is for the disk.
SYNC_SECONDS = 0.5
# The write-ahead log is cut back to this when it starts over, so a longer one is due a checkpoint.
# The commit that starts it over waits for the disk, and so do all clients. At this size, fewer than
# one message in 500 does that.
CHECKPOINT_BYTES = 16 * 1024 * 1024
# It starts over only if no commit came during a checkpoint. When commits never pause, the writer
# itself finishes one at this length, and by then little is left to copy.
_MOST_PAGES = 8192
_MOST_PASSES = 8
_CHECKPOINT = "PRAGMA wal_checkpoint(PASSIVE)"
_log = Logger()


class Disk:
    """Syncs soon after each commit, or at once for whoever waits. One sync runs at a time."""

    def __init__(self, clock: IReactorTime, database: Database, workers: Workers) -> None:
        """``workers`` are for this alone, so that no search can hold up a sync."""
        self._clock = clock
        self._path = database.path
        self._workers = workers
        self._due: IDelayedCall | None = None
        self._wanted = False
        self._waiting: list[Deferred[None]] = []
        self._syncing = self._checkpointing = self._faulty = self._stopped = False
        database.query(f"PRAGMA wal_autocheckpoint = {_MOST_PAGES}")
        database.query(f"PRAGMA journal_size_limit = {CHECKPOINT_BYTES}")
        database.committed = self._sync_soon
        self._sync_soon()

    def synced(self) -> Deferred[None]:
        """Fires once every commit so far would outlive a power cut, or with `StorageFault`."""
        waiter: Deferred[None] = Deferred()
        self._waiting.append(waiter)
        self._sync()
        return waiter

    async def stop(self) -> None:
        self._stopped = True
        with suppress(StorageFault):  # It has been logged.
            await self.synced()
        await self._workers.stop()

    def _sync_soon(self) -> None:
        if self._due is None and not self._stopped:
            self._due = self._clock.callLater(SYNC_SECONDS, self._sync)

    def _sync(self) -> None:
        if self._due is not None and self._due.active():
            self._due.cancel()
        self._due = None
        # A sync that has begun may miss the latest commit, so another follows it.
        self._wanted = self._syncing
        if not self._syncing:
            self._syncing = True
            waiting, self._waiting = self._waiting, []
            self._workers.run(_sync_log, self._path).addBoth(self._synced, waiting)

    def _synced(self, outcome: int | Failure, waiting: list[Deferred[None]]) -> None:
        self._syncing = False
        if isinstance(outcome, Failure):
            if not self._faulty:
                _log.error("Cannot sync the database: {fault}", fault=outcome.value)
            self._sync_soon()
        elif outcome > CHECKPOINT_BYTES and not (self._checkpointing or self._stopped):
            self._checkpointing = True
            self._workers.run(_checkpoint, self._path).addBoth(self._checkpointed)
        self._faulty = isinstance(outcome, Failure)
        if self._wanted:
            self._sync()
        for waiter in waiting:
            if isinstance(outcome, Failure):
                waiter.errback(outcome)
            else:
                waiter.callback(None)

    def _checkpointed(self, outcome: Failure | None) -> None:
        self._checkpointing = False
        if outcome is not None:
            _log.warn("Cannot checkpoint the database: {fault}", fault=outcome.value)


def _sync_log(path: Path) -> int:
    """Returns the size of the write-ahead log."""
    # A commit is in that log until a checkpoint, which waits for the disk itself.
    # Closing either of SQLite's other files here would drop this process's locks on them.
    try:
        with open(f"{path}-wal", "rb+") as log:
            os.fsync(log.fileno())
            return os.fstat(log.fileno()).st_size
    except OSError as error:
        raise StorageFault(str(error)) from error


def _checkpoint(path: Path) -> None:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as connection:
        # Each pass copies what was committed during the one before, and so is shorter.
        copied = -1
        for _ in range(_MOST_PASSES):
            before, (_, _, copied) = copied, connection.execute(_CHECKPOINT).fetchone()
            if copied <= before:
                break
