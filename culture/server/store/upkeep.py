"""Pruning and indexing, in steps too small for a client to notice."""

from collections.abc import Callable
from itertools import takewhile

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.logger import Logger

from culture.config.machine import MachineConfig
from culture.server.core.features import Feature
from culture.server.store.arrivals import EventAges
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.search import SearchIndex, step_end
from culture.sqlite import StorageFault

REST_SECONDS = 60
_STEP_SECONDS = 0.02
_STEP_EVENTS = 200
_log = Logger()


class Upkeep(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        database: Database,
        log: EventLog,
        retention_days: float,
        prune_work: Callable[[], bool],
    ) -> None:
        """``prune_work`` takes one step, and says whether there may be more."""
        self._prune_work = prune_work
        self._clock = clock
        self._database = database
        self._events = log
        self._ages = EventAges(clock, database)
        self._index = SearchIndex(database)
        self._retention_seconds = retention_days * 86400
        self._next: IDelayedCall | None = None

    def reconfigure(self, machine: MachineConfig) -> None:
        self._retention_seconds = machine.server.history.retention_days * 86400

    def start(self) -> None:
        self._next = self._clock.callLater(0, self._step)

    def stop(self) -> None:
        if self._next is not None and self._next.active():
            self._next.cancel()

    def _step(self) -> None:
        self._next = self._clock.callLater(REST_SECONDS, self._step)
        try:
            self._events.settle()
            self._ages.update()
            if self._prune() or self._prune_work() or self._index.extend():
                self._next.reset(_STEP_SECONDS)
        except StorageFault as fault:
            _log.warn("Cannot prune or index history: {fault}", fault=fault)

    def _prune(self) -> bool:
        if not self._retention_seconds:
            return False
        oldest = self._database.query(
            "SELECT position, arrived, length(text) FROM events ORDER BY position LIMIT ?",
            _STEP_EVENTS,
        )
        is_old = self._ages.older_than(self._retention_seconds)
        # An event goes no sooner than those before it, whatever time a slow clock gave it.
        expired = [(row[0], row[2]) for row in takewhile(lambda row: is_old(*row[:2]), oldest)]
        if not expired:
            return False
        last = step_end(expired)
        with self._database.transaction():
            self._index.remove(0, last)
            self._database.write("DELETE FROM events WHERE position <= ?", (last,))
            self._database.write("DELETE FROM long_answers WHERE position <= ?", (last,))
        return True
