"""The hours in which an agent starts no work."""

import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple


class Phase(NamedTuple):
    """Asleep or awake, and until when."""

    asleep: bool
    until: float  # Infinite when only a command ends it.


@dataclass(frozen=True)
class Schedule:
    """The daily hours of sleep. With no start, there are none."""

    start: time | None
    end: time
    zone: tzinfo | None = None  # None is the machine's own.

    def phase(self, now: float) -> Phase:
        if self.start is None:
            return Phase(False, math.inf)
        today = datetime.fromtimestamp(now, self.zone).date()
        overnight = timedelta(days=self.end < self.start)
        for offset in range(-1, 3):
            day = today + timedelta(days=offset)
            begins = datetime.combine(day, self.start, self.zone).timestamp()
            ends = datetime.combine(day + overnight, self.end, self.zone).timestamp()
            # A clock change can swallow a short sleep whole.
            if begins < ends and now < ends:
                return Phase(True, ends) if begins <= now else Phase(False, begins)
        return Phase(False, math.inf)
