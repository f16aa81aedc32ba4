"""One agent: its parts put together, started and stopped."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from twisted.application.service import IService, Service
from twisted.internet.defer import CancelledError, Deferred, maybeDeferred
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.task import LoopingCall

from culture.client.observer import Observer
from culture.config.agent import AgentConfig
from culture.config.machine import MachineConfig
from culture.harness.core.attention import Cadence
from culture.harness.core.permissions import Authority
from culture.harness.core.sleep import Schedule
from culture.harness.core.spending import exhausted
from culture.harness.io.alerts import Alerts
from culture.harness.io.approvals import Approvals
from culture.harness.io.background import Background
from culture.harness.io.bedtime import Bedtime
from culture.harness.io.channels import Channels
from culture.harness.io.commands import Commands
from culture.harness.io.control import Handler
from culture.harness.io.database import Database
from culture.harness.io.dispatcher import Dispatcher
from culture.harness.io.host import Host, record_usage
from culture.harness.io.inbox import Inbox
from culture.harness.io.intake import Intake
from culture.harness.io.judge import Judge
from culture.harness.io.launch import Launch
from culture.harness.io.ledger import LEDGER_FILE, Ledger
from culture.harness.io.link import Link
from culture.harness.io.measures import Measures
from culture.harness.io.outbox import Outbox
from culture.harness.io.outcomes import Outcomes
from culture.harness.io.presence import Presence
from culture.harness.io.program import Program
from culture.harness.io.questions import Questions
from culture.harness.io.reports import Reports
from culture.harness.io.rooms import Rooms
from culture.harness.io.supervisor import Supervisor
from culture.harness.io.switchboard import Switchboard
from culture.harness.io.timers import Pulse
from culture.harness.io.tools import Tools
from culture.harness.io.turn import Desk
from culture.harness.io.worker import Worker
from culture.telemetry.recorder import Recorder

# Last words that take longer than this to send wait in the outbox for the next start.
FAREWELL_SECONDS = 3
PRUNE_SECONDS = 86400


@dataclass(eq=False)
class Agent(Service):
    reactor: Any
    machine: MachineConfig
    config: AgentConfig
    launch: Launch
    state_directory: Path
    connection: Callable[[Observer], IService]
    control: Callable[[Handler], IService]
    make_recorder: Callable[[], Recorder] = Recorder

    def startService(self) -> None:
        self._grace_seconds = self.config.stop_grace_seconds
        self._grace: Deferred[None] | None = None
        self._database = Database(self.state_directory / LEDGER_FILE)
        self._recorder = self.make_recorder()
        self._assemble(self._database)
        for service in self._services:
            service.startService()
        self._pruning.start(PRUNE_SECONDS)
        self._program.start()
        super().startService()

    def stopService(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._stop())

    @property
    def is_busy(self) -> bool:
        return self._dispatcher.is_busy

    def wind_down(self) -> Deferred[None]:
        return self._dispatcher.wind_down()

    def hurry(self) -> None:
        """A stop, begun or to come, is not to wait for the turn."""
        self._grace_seconds = 0
        if self._grace:
            self._grace.cancel()

    async def _stop(self) -> None:
        if not self.running:
            return
        super().stopService()
        self._pruning.stop()
        with suppress(TimedOut, CancelledError):
            self._grace = self.wind_down().addTimeout(self._grace_seconds, self.reactor)
            await self._grace
        await self._dispatcher.stop()
        await self._supervisor.stop()
        with suppress(TimedOut):
            farewell = Deferred.fromCoroutine(self._outbox.drain())
            await farewell.addTimeout(FAREWELL_SECONDS, self.reactor)
        for stop in self._timers:
            stop()
        for service in reversed(self._services):
            await maybeDeferred(service.stopService)
        self._database.close()
        self._recorder.close()

    def _assemble(self, database: Database) -> None:
        clock, machine, config = self.reactor, self.machine, self.config
        changed, link, desk, questions = Pulse(clock), Link(), Desk(), Questions()
        authority = Authority(machine.server, config)
        cadence = Cadence.configured(machine.attention, config.attention, machine.poll_interval)

        measures = Measures(clock, self._recorder, config)
        ledger = Ledger(clock.seconds, database, measures.spent)
        measures.watch_queue(ledger, changed)
        channels = Channels(database, config.channels, machine.buffer_size, cadence)
        bedtime = Bedtime(
            clock, Schedule(machine.sleep_start, machine.sleep_end), database, changed
        )
        outbox = Outbox(clock, database, link, changed)
        outcomes = Outcomes(database, ledger, outbox, link, changed)
        alerts = Alerts(clock, machine.webhooks, config.nick, self.state_directory, outbox.announce)
        alert = alerts.raise_alert

        judge = Judge(clock, self.launch, partial(record_usage, ledger))
        supervisor = Supervisor(
            machine.supervisor,
            judge,
            desk,
            alert,
            lambda: exhausted(config.budget, ledger.spent_today(), begun=True),
        )
        approvals = Approvals(clock, authority, desk, database, channels, outcomes, alert)
        tools = Tools(
            clock, machine.server.name, link, desk, channels, outbox, questions, alert, changed
        )
        host = Host(config.budget, desk, ledger, approvals, tools, supervisor, changed)
        program = Program(
            clock, self.launch, config.rest_after_seconds, host, database, alert, changed
        )
        timeout = config.turn_timeout_seconds
        background = Background(clock, link, authority)
        worker = Worker(
            clock,
            timeout,
            desk,
            program,
            database,
            ledger,
            outcomes,
            supervisor,
            background,
            measures,
            alert,
        )
        dispatcher = Dispatcher(
            clock, config, worker, desk, program, ledger, outcomes, link, channels, bedtime, changed
        )

        presence = Presence(clock, link, desk, program, bedtime, ledger, changed)
        reports = Reports(
            clock,
            config,
            desk,
            program,
            ledger,
            link,
            channels,
            bedtime,
            approvals,
            supervisor,
            alerts,
        )
        commands = Commands(desk, reports, program, ledger, outbox, outcomes, approvals, bedtime)
        switchboard = Switchboard(authority, commands, reports, tools, outbox, changed)
        obey = switchboard.from_chat
        intake = Intake(
            clock, authority, obey, ledger, channels, outbox, outcomes, questions, measures, alert
        )
        rooms = Rooms(database, authority, channels)
        inbox = Inbox(database, link, channels, rooms, intake.hear, changed)

        self._program, self._dispatcher = program, dispatcher
        self._supervisor, self._outbox = supervisor, outbox
        self._services = [self.control(switchboard.from_socket), alerts, self.connection(inbox)]
        self._timers = [changed.stop, outbox.stop, presence.stop, bedtime.stop]
        self._pruning = LoopingCall(ledger.prune)
        self._pruning.clock = clock
