"""Trying a carrier again, less and less often."""

from collections.abc import Callable
from random import uniform

from twisted.internet.interfaces import IDelayedCall, IReactorTime

# In heartbeats. The longest wait is one.
_FIRST_WAIT = 1 / 64


class Retrying:
    def __init__(self, clock: IReactorTime, heartbeat: float, attempt: Callable[[], None]) -> None:
        self.stopped = False
        self._clock = clock
        self._heartbeat = heartbeat
        self._attempt = attempt
        self._wait = _FIRST_WAIT
        self._began = 0.0
        self._next: IDelayedCall | None = None

    def now(self) -> None:
        self._next, self._began = None, self._clock.seconds()
        self._attempt()

    def later(self) -> None:
        """An attempt has ended. Only one that lasted makes the next wait short again."""
        if self.stopped or self._next is not None:
            return
        lasted = self._clock.seconds() - self._began > 2 * self._heartbeat
        self._wait = _FIRST_WAIT if lasted else min(1, 2 * self._wait)
        seconds = self._heartbeat * self._wait * uniform(0.5, 1)
        self._next = self._clock.callLater(seconds, self.now)

    def stop(self) -> None:
        self.stopped = True
        if self._next is not None:
            self._next.cancel()
            self._next = None
