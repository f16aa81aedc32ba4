"""The two kinds of timer that the daemon is built on. Neither ticks."""

import math
from collections.abc import Callable

from twisted.internet.interfaces import IDelayedCall, IReactorTime


class Alarm:
    """Calls one function at a moment that can be moved."""

    def __init__(self, clock: IReactorTime, ring: Callable[[], object]) -> None:
        self._clock = clock
        self._ring = ring
        self._call: IDelayedCall | None = None

    @property
    def due(self) -> float:
        return self._call.getTime() if self._call and self._call.active() else math.inf

    @property
    def is_set(self) -> bool:
        return self.due < math.inf

    def at(self, when: float) -> None:
        self.cancel()
        if when < math.inf:
            self._call = self._clock.callLater(max(0, when - self._clock.seconds()), self._ring)

    def after(self, seconds: float) -> None:
        self.at(self._clock.seconds() + seconds)

    def cancel(self) -> None:
        if self._call and self._call.active():
            self._call.cancel()


class Pulse:
    """
    Says "something changed" to those who act on the daemon's state.

    They hear it once, in the next turn of the reactor, and so only after the change is committed.
    """

    def __init__(self, clock: IReactorTime) -> None:
        self._listeners: list[Callable[[], object]] = []
        self._alarm = Alarm(clock, self._tell)

    def listen(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def __call__(self) -> None:
        if self._listeners and not self._alarm.is_set:
            self._alarm.after(0)

    def stop(self) -> None:
        self._listeners.clear()
        self._alarm.cancel()

    def _tell(self) -> None:
        for listener in self._listeners:
            listener()
