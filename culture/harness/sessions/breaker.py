"""When to restart a program that crashed, and when to stop trying for a while."""

CRASHES = 3
WINDOW_SECONDS = 300
FIRST_PAUSE_SECONDS = 300
LONGEST_PAUSE_SECONDS = 3600


class Breaker:
    """Counts crashes. Once it has tripped, each pause is twice the last."""

    def __init__(self) -> None:
        self._crashes: list[float] = []
        self._pause = 0

    @property
    def tripped(self) -> bool:
        return self._pause > 0

    def crashed(self, now: float) -> float:
        """How long to wait before the next start."""
        self._crashes = [*(at for at in self._crashes if now - at < WINDOW_SECONDS), now]
        if not self.tripped and len(self._crashes) < CRASHES:
            return 2.0 ** (len(self._crashes) - 1)
        self._pause = min(self._pause * 2 or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
        return self._pause

    def reset(self) -> None:
        self._crashes, self._pause = [], 0
