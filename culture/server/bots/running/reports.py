"""Telling of a bot's runs and problems: to the log, ``culture bot``, #system and its owner."""

from contextlib import suppress

from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.net.clock import wall_time
from culture.server.bots.defining.defusing import Part, defuse
from culture.server.bots.running.members import line_breaks
from culture.server.bots.system.channel import system_member
from culture.server.bots.system.events import SystemEvents
from culture.server.core.events import Notice
from culture.server.core.naming import Naming
from culture.server.store.bots import BotRecords
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.sqlite import StorageFault

QUIET_SECONDS = 600
_log = Logger()


class Reports:
    def __init__(
        self,
        clock: IReactorTime,
        naming: Naming,
        directory: Directory,
        log: EventLog,
        records: BotRecords,
        system_events: SystemEvents,
    ) -> None:
        self._clock = clock
        self._naming = naming
        self._directory = directory
        self._events = log
        self._records = records
        self._system_events = system_events
        self._voice = system_member(naming.server)
        self._quiet_until: dict[str, float] = {}

    def changed(self, name: str) -> None:
        """After an edit, the next problem is news."""
        self._quiet_until.pop(name, None)

    def ran(self, name: str) -> None:
        name = self._naming.short(name)
        with suppress(StorageFault):
            runs = self._records.get(name).runs + 1
            self._records.update(name, runs=runs, last_run=wall_time(self._clock), failing=False)

    def problem(self, name: str, owner: str | None, why: str) -> None:
        """The cause may quote a file or a payload, so #system is not told it."""
        why = defuse([Part(why)])
        nick, now = self._naming.full(name), self._clock.seconds()
        with suppress(StorageFault):
            record = self._records.get(self._naming.short(name))
            if not record.failing or record.problem != why:
                self._records.update(
                    self._naming.short(name),
                    problem=why,
                    problem_at=wall_time(self._clock),
                    failing=True,
                )
        if now < self._quiet_until.get(name, now):
            return
        self._quiet_until[name] = now + QUIET_SECONDS
        _log.warn("The bot {name}: {why}", name=name, why=why)
        self._system_events.report("bot.error", nick, reason=f"see `culture bot inspect {name}`")
        with suppress(StorageFault):
            if owner and (party := self._directory.find(owner)):
                text = f"The bot {name}: {why}"
                self._events.post(
                    self._voice.event(
                        Notice,
                        party.nick,
                        text=text,
                        recipient=party.identity,
                        joins=line_breaks(text),
                    )
                )
