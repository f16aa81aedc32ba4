"""When events arrived, by a wall clock that may have been set back or ahead meanwhile."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from itertools import pairwise
from math import inf
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import SettledTime, wall_time
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records
from culture.sqlite import StorageFault

Query = Callable[..., list[Any]]

# The position of each event that has an earlier time than the one before it. Each is kept, with
# how long the server has run since, until that event is pruned.
_SETBACKS = "setbacks"
_UPDATE_SECONDS = 60


def note_setback(database: Database, position: int) -> None:
    Records(database, _SETBACKS).put(SERVER, str(position), 0)


def last_arrival(query: Query) -> int:
    found = query("SELECT arrived FROM events ORDER BY position DESC LIMIT 1")
    return int(found[0][0]) if found else 0


def positions_at(query: Query, moment: int) -> range:
    """
    The positions that arrived in that millisecond. If none did, it is empty and starts at the next.

    Between two setbacks times rise with positions, so they need no index. If the clock passed the
    moment more than once, the pass with the nearest event is meant: a client names a time that it
    has from a message.
    """

    def arrived(position: int) -> int:
        return int(query("SELECT arrived FROM events WHERE position >= ? LIMIT 1", position)[0][0])

    [(first, last)] = query(
        "SELECT (SELECT min(position) FROM events), (SELECT max(position) FROM events)"
    )
    if first is None:
        return range(1, 1)
    noted = query("SELECT key FROM records WHERE owner = ? AND collection = ?", SERVER, _SETBACKS)
    setbacks = sorted(int(key) for (key,) in noted if first < int(key) <= last)
    nearest, found = inf, range(first, first)
    for start, end in pairwise([first, *setbacks, last + 1]):
        too_early = start != first and moment < arrived(start)
        too_late = end <= last and moment > arrived(end - 1)
        if too_early or too_late:
            continue
        at, after = (bisect_left(range(end), m, start, key=arrived) for m in (moment, moment + 1))
        distance = min(abs(arrived(each) - moment) for each in (at - 1, at) if start <= each < end)
        if distance < nearest:
            nearest, found = distance, range(at, after)
    return found


class EventAges:
    """Which events are surely old enough to prune. See `SettledTime`."""

    def __init__(self, clock: IReactorTime, database: Database) -> None:
        self._clock = clock
        self._database = database
        self._records = Records(database, "clock")
        self._setbacks = Records(database, _SETBACKS)
        self._updated = clock.seconds()
        wall = wall_time(clock)
        stored = self._records.get(SERVER, "settled", [last_arrival(database.query) / 1000 or wall])
        self._settled = SettledTime(*stored).after(0, wall)
        self._save(0)

    def update(self) -> None:
        now = self._clock.seconds()
        if (running := now - self._updated) >= _UPDATE_SECONDS:
            self._settled = self._settled.after(running, wall_time(self._clock))
            self._updated = now
            self._save(running)

    def older_than(self, seconds: float) -> Callable[[int, int], bool]:
        """A test of an event's position and arrival."""
        moment = 1000 * (min(self._settled.now, wall_time(self._clock)) - seconds)
        # What a clock stamped while it was ahead would otherwise stay for that much longer.
        ages = self._setbacks.all(SERVER)
        before = max((int(key) for key, age in ages.items() if age >= seconds), default=0)
        return lambda position, arrived: arrived < moment or position < before

    def _save(self, running: float) -> None:
        # On a full disk, pruning must go on.
        with suppress(StorageFault), self._database.transaction():
            self._records.put(SERVER, "settled", astuple(self._settled))
            [(first,)] = self._database.query("SELECT coalesce(min(position), 0) FROM events")
            for key, age in self._setbacks.all(SERVER).items():
                self._setbacks.put(SERVER, key, age + running if int(key) > first else None)
