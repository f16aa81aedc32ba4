"""A token bucket."""


class Allowance:
    __slots__ = ("_burst", "_left", "_per_second", "_updated")

    def __init__(self, burst: float, per_second: float, now: float) -> None:
        self._burst = self._left = burst
        self._per_second = per_second
        self._updated = now

    def wait(self, now: float) -> float:
        """Seconds until there is a whole token to spend."""
        earned = max(0, now - self._updated) * self._per_second
        self._left, self._updated = min(self._burst, self._left + earned), now
        return 0 if self._left > 0.999 else (1 - self._left) / self._per_second

    def spend(self, tokens: float = 1) -> None:
        self._left -= tokens
