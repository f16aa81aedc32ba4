"""Whether an agent is asleep: by its schedule, or because someone said so."""

import math

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime

from culture.harness.events import Events, SleepChanged
from culture.harness.oversight.schedule import Phase, Schedule
from culture.harness.store.store import Store
from culture.harness.timer import Timer
from culture.net.clock import wall_time


class Sleep(Service):
    """Knows the present phase, and announces each change of it."""

    def __init__(
        self, clock: IReactorTime, schedule: Schedule, store: Store, events: Events
    ) -> None:
        self._clock = clock
        self._schedule = schedule
        self._store = store
        self._events = events
        self._chosen = Phase(*store.recall("sleep", (False, 0)))
        self._announced: Phase | None = None
        self._edge = Timer(clock, self._announce)

    def startService(self) -> None:
        super().startService()
        self._announce()

    def stopService(self) -> None:
        super().stopService()
        self._edge.close()

    @property
    def phase(self) -> Phase:
        now = wall_time(self._clock)
        scheduled = self._schedule.phase(now)
        # A choice made with no schedule gives way to one that was written since.
        outlived = self._chosen.until == math.inf != scheduled.until
        if now >= self._chosen.until or outlived:
            return scheduled
        if self._chosen.asleep and not scheduled.asleep and scheduled.until < math.inf:
            return self._schedule.phase(scheduled.until)  # It runs on into the night's sleep.
        return self._chosen

    @property
    def is_by_choice(self) -> bool:
        """Whether someone has put it to sleep. That lasts through the night that follows."""
        until = self._chosen.until
        if until < math.inf and (following := self._schedule.phase(until)).asleep:
            until = following.until
        phase = self.phase
        return self._chosen.asleep and phase.asleep and phase.until == until

    def choose(self, asleep: bool) -> None:
        """Holds until the schedule's next edge."""
        self._chosen = Phase(asleep, self._schedule.phase(wall_time(self._clock)).until)
        self._store.remember("sleep", self._chosen)
        self._announced = None  # At night the phase stays the same, but tasks stop or go on.
        self._announce()

    def _announce(self) -> None:
        self._edge.towards(self._schedule.phase(wall_time(self._clock)).until)
        if self.phase != self._announced:
            self._announced = self.phase
            self._events.publish(SleepChanged(self._announced))
