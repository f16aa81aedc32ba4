"""Something that happens once, and that any number may wait for."""

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime


class Milestone:
    """An event that happens once. Any number of callers may wait for it, before or after."""

    def __init__(self, clock: IReactorTime) -> None:
        self.reached = False
        self._clock = clock
        self._waiting: list[Deferred[bool]] = []

    def wait(self, timeout: float | None = None) -> Deferred[bool]:
        """Fires with True once it is reached, or with False after ``timeout`` seconds."""
        if self.reached:
            return succeed(True)
        waiter: Deferred[bool] = Deferred(self._waiting.remove)
        self._waiting.append(waiter)
        if timeout is not None:
            waiter.addTimeout(timeout, self._clock, lambda *_: False)
        return waiter

    def reach(self) -> None:
        self.reached = True
        while self._waiting:
            self._waiting.pop(0).callback(True)
