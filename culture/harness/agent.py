"""One agent: its parts put together, started and stopped."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from twisted.application.service import IService, MultiService
from twisted.internet.defer import CancelledError, Deferred, maybeDeferred
from twisted.internet.defer import TimeoutError as TimedOut

from culture.client.files import FileHost
from culture.client.protocol import Observer
from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.harness.chat.attention import Cadence
from culture.harness.chat.background import Background
from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.inbox import Inbox
from culture.harness.chat.intake import Intake
from culture.harness.chat.outbox import Outbox
from culture.harness.chat.presence import Presence
from culture.harness.chat.rooms import Rooms
from culture.harness.chat.roster_reports import RosterReports
from culture.harness.control.approvals import Approvals
from culture.harness.control.authority import Authority
from culture.harness.control.commands import Commands
from culture.harness.control.file_tool import FileTool
from culture.harness.control.questions import Questions
from culture.harness.control.router import CommandRouter
from culture.harness.control.sending import SendingTools
from culture.harness.control.socket import Handler
from culture.harness.control.task_commands import TaskCommands
from culture.harness.control.task_tools import TaskTools
from culture.harness.control.tool_rights import ToolRights
from culture.harness.control.tools import Tools
from culture.harness.events import Events
from culture.harness.files.fetching import FileParts
from culture.harness.files.received import ReceivedFiles
from culture.harness.files.sendable import Sendable
from culture.harness.oversight.budget import exhausted
from culture.harness.oversight.judge import Judge
from culture.harness.oversight.reporter import StatusReporter
from culture.harness.oversight.schedule import Schedule
from culture.harness.oversight.sleep import Sleep
from culture.harness.oversight.supervisor import Supervisor
from culture.harness.oversight.telemetry import AgentTelemetry
from culture.harness.requests.claims import Claims
from culture.harness.requests.delays import DelayNotices
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.reconciler import Reconciler
from culture.harness.requests.refusals import Refusals
from culture.harness.requests.reports import WorkReports
from culture.harness.requests.scheduler import Scheduler
from culture.harness.requests.shares import Shares
from culture.harness.requests.withdrawals import Withdrawals
from culture.harness.requests.worker import Worker
from culture.harness.sessions.chore_queue import ChoreQueue
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.pool import SessionPool
from culture.harness.sessions.session import SessionParts
from culture.harness.sessions.settings import ProgramSettings
from culture.harness.store.pruning import Pruning
from culture.harness.store.store import LEDGER_FILE, Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.tasks.alerts import TaskAlerts
from culture.harness.tasks.clean_up import CleanUp
from culture.harness.tasks.lane import JobLane
from culture.harness.tasks.running import FromThread, JobParts
from culture.harness.tasks.workplace import WorkplaceReports
from culture.harness.work.checkpoints import Checkpoints, InThread
from culture.harness.work.record import Records
from culture.harness.work.showing import Showing
from culture.harness.work.undo import Undo
from culture.net.alert import console_address
from culture.net.alerts import Alerts
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.telemetry.recorder import Recorder


class Agent(MultiService):
    """The service tree of one agent. Its parts are built as it starts, after twistd has forked."""

    def __init__(
        self,
        reactor: IReactor,
        home: Home,
        machine: MachineConfig,
        config: AgentConfig,
        settings: ProgramSettings,
        *,
        connection: Callable[[Observer], IService],
        control: Callable[[Handler], IService],
        stand_down: Callable[[str], object],
        in_thread: InThread,
        from_thread: FromThread,
        make_recorder: Callable[[], Recorder] = Recorder,
    ) -> None:
        super().__init__()
        self.machine = machine
        self.config = config
        self.settings = settings
        self._reactor = reactor
        self._home = home
        self._make_connection = connection
        self._make_control = control
        self._in_thread = in_thread
        self._from_thread = from_thread
        self._make_recorder = make_recorder
        self._on_standing_down = stand_down
        self._has_stood_down = False
        self._grace_seconds = config.stop_grace_seconds
        self._grace: Deferred[None] | None = None

    def startService(self) -> None:
        state = self._home.agent_state(self.config.nick)
        self._store = Store(partial(wall_time, self._reactor), state / LEDGER_FILE)
        self._recorder = self._make_recorder()
        for service in self._build(self._store, state):
            service.setServiceParent(self)
        super().startService()

    def stopService(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._stop())

    @property
    def is_busy(self) -> bool:
        return self._scheduler.is_busy

    @property
    def has_jobs(self) -> bool:
        return self._jobs.is_busy

    def wind_down(self) -> Deferred[None]:
        self._workplace.withdraw()
        return Deferred.fromCoroutine(self._wind_down())

    def try_channels_again(self) -> None:
        self._channels.try_again(kicked_too=True)

    def hurry(self) -> None:
        """A stop, begun or to come, is not to wait for the turn."""
        self._grace_seconds = 0
        if self._grace:
            self._grace.cancel()

    def _stand_down(self, reason: str) -> None:
        # The connection goes on trying until the stop reaches it.
        if not self._has_stood_down:
            self._has_stood_down = True
            self.hurry()
            self._on_standing_down(reason)

    async def _wind_down(self) -> None:
        await self._jobs.wind_down()  # That can take an hour, so chat goes on meanwhile.
        await self._scheduler.wind_down()

    async def _stop(self) -> None:
        if not self.running:
            return
        self.running = False
        self._task_pastes.close()
        await self._task_commands.finish_adding()
        self._scheduler.wind_down()
        with suppress(TimedOut, CancelledError):
            self._grace = self.wind_down().addTimeout(self._grace_seconds, self._reactor)
            await self._grace
        # A turn ends only when its session is stopped.
        turn_ended, jobs_ended = self._scheduler.stopService(), self._jobs.stopService()
        await self._sessions.stopService()
        self._checkpoints.hurry()
        self._writes.close()
        await turn_ended
        await jobs_ended
        # One by one, unlike `MultiService`: the outbox needs the connection for its last words.
        for service in reversed(list(self)):
            if service.running:
                await maybeDeferred(service.stopService)
        self._store.close()
        self._recorder.close()

    def _own_paths(self) -> list[Path]:
        """What Culture itself writes, which is no part of a turn's changes."""
        home = self._home
        paths = [*home.private_paths, home.locks, home.pids, self.machine.server.data_dir]
        if not self.config.directory.resolve().is_relative_to(home.root.resolve()):
            paths.append(home.root)
        return list(filter(None, paths))

    def _build(self, store: Store, state: Path) -> list[IService]:
        """The services, in the order in which they start."""
        clock, machine, config, settings = self._reactor, self.machine, self.config, self.settings
        events, connection, questions = Events(), ConnectionState(), Questions()
        authority = Authority(machine.server, config)
        cadence = Cadence.configured(machine.attention, config.attention, machine.poll_interval)

        writes = self._writes = WriteQueue(clock, store, events)
        channels = self._channels = Channels(
            clock, store, writes, config.channels, machine.buffer_size, cadence, events
        )
        outbox = Outbox(clock, store, writes, connection, events)
        reports = WorkReports(store, outbox, events)
        reconciler = Reconciler(store, reports)
        ledger = Ledger(partial(wall_time, clock), store, writes, outbox, reports, events)
        alerts = Alerts(
            clock,
            machine.webhooks,
            config.nick,
            state,
            outbox.announce,
            console=console_address(machine.server),
        )
        alert = alerts.raise_alert
        telemetry = AgentTelemetry(clock, self._recorder, config, store.requests, events)
        sleep = Sleep(clock, Schedule(machine.sleep_start, machine.sleep_end), store, events)

        chores = ChoreQueue(store, ledger, outbox, events)
        approvals = Approvals(clock, authority, store.standing, writes, ledger, reports, alert)
        rights = ToolRights(connection, authority, approvals)
        sending = SendingTools(
            clock,
            machine.server.name,
            connection,
            channels,
            outbox,
            ledger,
            questions,
            rights,
            alert,
        )
        refusals = Refusals(config, store, ledger)
        task_tools = TaskTools(connection, authority, refusals, store.chains, writes)
        files = FileParts(
            clock,
            store.files,
            ReceivedFiles(partial(wall_time, clock), self._home.received_files, config.nick),
            host=lambda: FileHost.of(clock, connection.require(), machine.connect),
        )
        sendable = Sendable.of(self._home, machine, config, settings.secrets)
        file_tool = FileTool(self._in_thread, sendable, approvals, sending, files.host)
        tools = Tools(connection, channels, chores, rights, sending, task_tools, file_tool)

        judge = Judge(clock, settings, machine.supervisor.enabled, ledger.note_usage)
        supervise = partial(
            Supervisor,
            machine.supervisor,
            judge,
            alert,
            lambda: exhausted(config.budget, store.spending.today(), begun=True),
        )
        records = Records(clock, store.requests, writes, outbox, settings.secrets)
        checkpoints = self._checkpoints = Checkpoints(
            clock,
            self._in_thread,
            config.directory,
            state / "checkpoints",
            self._own_paths(),
            store,
            writes,
            ledger,
            records,
            events,
        )
        parts = SessionParts(
            clock,
            config,
            settings,
            store,
            writes,
            events,
            ledger,
            records,
            checkpoints,
            approvals,
            tools,
            files,
            supervise,
        )
        sessions = self._sessions = SessionPool(parts, authority, state, alert)
        locks = self._home.locks if config.exclusive_directory else None
        directory = DirectoryLock(clock, locks, config.nick, config.directory, events)
        undo = Undo(
            store,
            writes,
            ledger,
            records,
            outbox,
            checkpoints,
            directory,
            events,
            lambda: self._scheduler.is_busy,
        )

        reporter = StatusReporter(
            clock,
            authority,
            store,
            writes,
            connection,
            channels,
            sessions,
            directory,
            sleep,
            approvals,
            judge,
            alerts,
        )
        background = Background(clock, connection, authority)
        withdrawals = Withdrawals(store, writes, ledger, channels, sessions, events)
        claims = Claims(connection, store.requests, ledger, reconciler, withdrawals)
        worker = Worker(
            clock, settings, store, writes, ledger, claims, background, telemetry, alerts, events
        )
        self._jobs = JobLane(
            JobParts(
                parts,
                machine.server.name,
                self._home,
                connection,
                claims,
                sessions,
                worker,
                self._in_thread,
                self._from_thread,
            ),
            sleep,
            refusals,
            TaskAlerts(machine.server.name, connection, alert, events),
        )
        self._workplace = WorkplaceReports(
            clock, connection, authority, sleep, store.spending, events
        )
        self._scheduler = Scheduler(
            clock,
            store,
            ledger,
            connection,
            channels,
            sessions,
            chores,
            undo,
            checkpoints,
            directory,
            sleep,
            worker,
            refusals,
            DelayNotices(store.requests, ledger, sessions, reporter),
            events,
        )

        showing = Showing(config.nick, store.requests, connection, outbox)
        self._task_commands = TaskCommands(clock, authority, connection, outbox, showing, events)
        commands = Commands(
            clock,
            authority,
            store,
            ledger,
            outbox,
            sessions,
            chores,
            self._task_commands,
            undo,
            approvals,
            sleep,
            reporter,
            showing,
            events,
        )
        router = CommandRouter(authority, sessions, commands, tools, outbox)
        shares = Shares(clock, authority, store.requests, ledger)
        intake = Intake(
            clock,
            authority,
            store,
            ledger,
            shares,
            channels,
            outbox,
            questions,
            telemetry,
            events,
            obey=router.from_chat,
            raise_alert=alert,
        )
        self._task_pastes = intake.task_pastes
        rooms = Rooms(store, authority, channels)
        inbox = Inbox(
            store,
            connection,
            authority,
            channels,
            rooms,
            reconciler,
            withdrawals,
            events,
            hear=intake.hear,
            stand_down=self._stand_down,
        )
        return [
            # First, since it is what finds that the agent is running already.
            self._make_control(router.from_socket),
            alerts,
            self._make_connection(inbox),
            Presence(clock, connection, reporter, store.requests, events),
            RosterReports(clock, connection, store.spending, events),
            outbox,
            channels,
            shares,
            sleep,
            checkpoints,
            Pruning(clock, store, sessions.forget_unused, checkpoints.prune),
            sessions,
            self._scheduler,
            self._jobs,
            self._workplace,
            CleanUp(clock, self._home, config.directory, self._in_thread, events),
        ]
