"""Writes that must not be lost to a disk that is full, or a ledger that is locked, for a while."""

from collections import deque
from collections.abc import Callable

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.harness.events import Events, StorageChanged
from culture.harness.store.database import Database
from culture.harness.timer import Timer
from culture.sqlite import StorageFault

RETRY_SECONDS = 2
# Only a running turn adds to the queue, and no other begins until it is empty.
MAX_WAITING = 10_000


class WriteQueue:
    """Makes each write at once if it can. Otherwise it keeps them in order, and tries again."""

    _log = Logger()

    def __init__(self, clock: IReactorTime, database: Database, events: Events) -> None:
        self.fault: str | None = None  # Why the first write in the queue could not be made.
        self._database = database
        self._events = events
        self._waiting: deque[Callable[[], object]] = deque()
        self._waiters: list[Deferred[None]] = []
        self._retry = Timer(clock, self._flush)
        self._closed = False

    def add(self, write: Callable[[], object]) -> None:
        """``write`` is one transaction, and may be called again after it has failed."""
        if self.fault is None:
            if not self._try(write):
                self._waiting.append(write)
        elif len(self._waiting) < MAX_WAITING:
            self._waiting.append(write)

    async def complete(self, write: Callable[[], object]) -> None:
        """Wait until ``write`` is made. Raises `CancelledError` if the agent stops first."""
        await self.when_empty()
        self.add(write)
        await self.when_empty()

    def when_empty(self) -> Deferred[None]:
        if self.fault is None:
            return succeed(None)
        if self._closed:
            raise CancelledError
        self._waiters.append(Deferred(self._waiters.remove))
        return self._waiters[-1]

    def close(self) -> None:
        """Try once more, and then no longer."""
        self._closed = True
        self._retry.close()
        if self.fault is not None:
            self._flush()
        for waiter in list(self._waiters):
            waiter.cancel()

    def _flush(self) -> None:
        while self._waiting:
            with self._log.failuresHandled("Writing to the ledger"):
                if not self._try(self._waiting[0]):
                    return
            self._waiting.popleft()
        self._log.info("The ledger can be written again")
        self.fault = None
        self._events.publish(StorageChanged(None))
        while self._waiters and self.fault is None:
            self._waiters.pop(0).callback(None)

    def _try(self, write: Callable[[], object]) -> bool:
        try:
            with self._database.transaction():
                write()
        except StorageFault as error:
            if not error.is_passing:
                raise
            if self.fault is None:
                self._log.warn("Cannot write to the ledger for now: {error}", error=str(error))
            self.fault = str(error)
            self._events.publish(StorageChanged(self.fault))
            self._retry.after(RETRY_SECONDS)
            return False
        return True
