"""Whether an agent is asleep: by its schedule, or because someone said so."""

import math

from twisted.internet.interfaces import IReactorTime

from culture.harness.core.sleep import Phase, Schedule
from culture.harness.core.wording import moment
from culture.harness.io.database import Database
from culture.harness.io.timers import Alarm, Pulse


class Bedtime:
    def __init__(
        self, clock: IReactorTime, schedule: Schedule, database: Database, changed: Pulse
    ) -> None:
        self._clock = clock
        self._schedule = schedule
        self._database = database
        self._changed = changed
        self._chosen = Phase(*database.recall("sleep", (False, 0)))
        self._edge = Alarm(clock, changed)
        changed.listen(self._watch_edge)

    @property
    def phase(self) -> Phase:
        now = self._clock.seconds()
        scheduled = self._schedule.phase(now)
        # A choice made with no schedule gives way to one that was written since.
        outlived = self._chosen.until == math.inf != scheduled.until
        if now >= self._chosen.until or outlived:
            return scheduled
        if self._chosen.asleep and not scheduled.asleep and scheduled.until < math.inf:
            return self._schedule.phase(scheduled.until)  # It runs on into the night's sleep.
        return self._chosen

    @property
    def notice(self) -> str | None:
        """How long the sleep lasts, in words; None while awake."""
        asleep, until = self.phase
        if not asleep:
            return None
        when = "woken" if until == math.inf else moment(until, self._clock.seconds())
        return f"asleep until {when}"

    def choose(self, asleep: bool) -> None:
        """Holds until the schedule's next edge."""
        self._chosen = Phase(asleep, self._schedule.phase(self._clock.seconds()).until)
        self._database.remember("sleep", self._chosen)
        self._changed()

    def stop(self) -> None:
        self._edge.cancel()

    def _watch_edge(self) -> None:
        if not self._edge.is_set:
            self._edge.at(self._schedule.phase(self._clock.seconds()).until)
