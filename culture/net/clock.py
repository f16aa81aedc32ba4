"""
The two kinds of time.

``clock.seconds()`` only ever moves forward, at a steady pace, and stands still while the machine
sleeps: it is for every wait, time-out and order. `wall_time` is for schedules, for what is shown,
and for what is stored with a date.
"""

import time
from dataclasses import dataclass

from twisted.internet.interfaces import IReactorTime

# The wall clock can be set at any moment, so a wait for a time of day looks again this often.
RECHECK_SECONDS = 60.0
_SETTLING_SECONDS = 86400
_DRIFT_SECONDS = 60


def use_monotonic_time(reactor: IReactorTime) -> None:
    """Twisted's timers follow the wall clock. From now on this reactor's do not."""
    if not hasattr(reactor, "wall_seconds"):
        # The two start out equal, so that calls which are scheduled already keep their times.
        offset = time.time() - time.monotonic()
        vars(reactor).update(wall_seconds=time.time, seconds=lambda: time.monotonic() + offset)


def wall_time(clock: IReactorTime) -> float:
    """Seconds since the epoch. A clock with only one kind of time gives that."""
    return float(getattr(clock, "wall_seconds", clock.seconds)())


def delay_towards(clock: IReactorTime, when: float) -> float:
    """How long to wait before looking again whether the wall clock has reached ``when``."""
    return min(max(0.0, when - wall_time(clock)), RECHECK_SECONDS)


@dataclass(frozen=True)
class SettledTime:
    """
    The wall time as far as it can be trusted, for deciding what is old enough to delete.

    A clock that has jumped ahead looks the same as a long stop. Either is believed only after it
    has held for a day of running. Its owner stores it between runs.
    """

    now: float
    jump: float = 0  # How far ahead of `now` the wall clock has been, at the least.
    held: float = 0  # For how long it has been ahead.

    def after(self, running: float, wall: float) -> "SettledTime":
        """As it is after so much more running, when the wall clock says ``wall``."""
        now = self.now + running
        if wall <= now + _DRIFT_SECONDS:
            return SettledTime(wall)
        if not self.jump:
            return SettledTime(now, wall - now)
        jump, held = min(self.jump, wall - now), self.held + running
        return (
            SettledTime(now + jump) if held >= _SETTLING_SECONDS else SettledTime(now, jump, held)
        )
