"""Deletes what is past the ledger's retention, by a time that can be trusted."""

from collections.abc import Callable
from dataclasses import astuple

from twisted.application.internet import TimerService
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.harness.store.store import Store
from culture.net.clock import SettledTime, wall_time

RETENTION_SECONDS = 30 * 86400
INTERVAL_SECONDS = 3600


class Pruning(TimerService):
    """Runs as the agent starts, and then every hour."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        store: Store,
        forget_sessions: Callable[[float], None],
        prune_checkpoints: Callable[[], None],
    ) -> None:
        super().__init__(INTERVAL_SECONDS, self._prune)
        self.clock = self._clock = clock
        self._store = store
        self._forget_sessions = forget_sessions
        self._prune_checkpoints = prune_checkpoints
        self._last_run = clock.seconds()

    def _prune(self) -> None:
        now, wall = self._clock.seconds(), wall_time(self._clock)
        running, self._last_run = now - self._last_run, now
        with self._log.failuresHandled("Pruning the ledger"):
            settled = SettledTime(*self._store.recall("settled", [wall])).after(running, wall)
            self._store.remember("settled", astuple(settled))
            self._store.prune(settled.now - RETENTION_SECONDS)
            self._forget_sessions(settled.now - RETENTION_SECONDS)
            self._prune_checkpoints()
