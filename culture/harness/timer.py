"""A delayed call that can be moved."""

import math
from collections.abc import Callable

from twisted.internet.interfaces import IDelayedCall, IReactorTime

from culture.net.clock import delay_towards


class Timer:
    """Calls one function at a moment that can be moved or cancelled."""

    def __init__(self, clock: IReactorTime, function: Callable[[], object]) -> None:
        self._clock = clock
        self._function = function
        self._call: IDelayedCall | None = None
        self._closed = False

    @property
    def due(self) -> float:
        return self._call.getTime() if self._call and self._call.active() else math.inf

    @property
    def is_set(self) -> bool:
        return self.due < math.inf

    def at(self, when: float) -> None:
        self.cancel()
        if when < math.inf and not self._closed:
            self._call = self._clock.callLater(max(0, when - self._clock.seconds()), self._function)

    def after(self, seconds: float) -> None:
        self.at(self._clock.seconds() + seconds)

    def towards(self, wall: float) -> None:
        """Call at this time of the wall clock, or sooner, in case that is set meanwhile."""
        self.after(delay_towards(self._clock, wall) if wall < math.inf else wall)

    def soon(self) -> None:
        """Call in the reactor's next turn, and so after the open transaction has ended."""
        if self.due > self._clock.seconds():
            self.after(0)

    def cancel(self) -> None:
        if self._call and self._call.active():
            self._call.cancel()

    def close(self) -> None:
        """Cancel, and ignore whatever would set it again."""
        self._closed = True
        self.cancel()
