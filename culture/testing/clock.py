"""A fake clock whose wall time can be set, as a machine's can."""

from twisted.internet.task import Clock


class SettableClock(Clock):
    """Like a reactor after `culture.net.clock.use_monotonic_time`."""

    def __init__(self) -> None:
        super().__init__()
        self._offset = 0.0

    def wall_seconds(self) -> float:
        return self.seconds() + self._offset

    def step(self, seconds: float) -> None:
        """Set the wall clock forward or back. No timer is moved."""
        self._offset += seconds
