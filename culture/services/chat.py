"""The server behind its listeners: the store, the log and every feature, wired together."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from twisted.logger import Logger

from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.server.actions.joining import Admission
from culture.server.actions.pings import Pings
from culture.server.actions.speaking import Speech
from culture.server.actions.tracing import TracedSpeech, measure_server
from culture.server.bots.system.events import SystemEvents
from culture.server.core.addresses import WebAddresses
from culture.server.core.callers import Proxies
from culture.server.core.channels import CHANNEL_EVENTS, SEAT
from culture.server.core.features import CommandTable
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.origins import Origins
from culture.server.federation.settings import read_plan
from culture.server.listeners.dispatch import Dispatcher
from culture.server.listeners.reception import Reception
from culture.server.store.accounts import Accounts, remember_name
from culture.server.store.channels import StoredChannels
from culture.server.store.database import Database, StorageFault
from culture.server.store.directory import Directory
from culture.server.store.disk import Disk
from culture.server.store.history import History
from culture.server.store.local_peers import LocalPeers
from culture.server.store.log import EventLog
from culture.server.store.records import forget_guest, forget_guests
from culture.server.store.remote_accounts import RemoteAccounts
from culture.server.store.shares import Shares
from culture.server.store.tasks import StoredTasks
from culture.server.store.tokens import Tokens
from culture.server.store.work.tables import WorkTables
from culture.server.store.workers import Workers
from culture.services.absence import add_absence
from culture.services.bots import add_bots
from culture.services.files import add_files, serve_files
from culture.services.mesh import add_links, add_owners
from culture.services.rooms import add_rooms
from culture.services.tasks import add_tasks
from culture.services.verbs import add_commands, add_features, add_logging_on
from culture.services.work import add_work
from culture.telemetry.recorder import Recorder

# The reactor waits this long for `culture user`, whose writes take milliseconds.
_LOCK_PATIENCE_SECONDS = 1
_log = Logger()


class ChatServer:
    """It opens files and starts threads, so make it after twistd has forked."""

    def __init__(
        self,
        reactor: IReactor,
        machine: MachineConfig,
        home: Home,
        make_workers: Callable[[IReactor], Workers] = Workers,
        make_recorder: Callable[[], Recorder] = Recorder,
        make_peers: Callable[[Workers], LocalPeers] = LocalPeers,
    ) -> None:
        """Raises `StorageFault`."""
        plan = read_plan(machine, home)
        self.machine = machine
        self.config = config = machine.server
        self.name = config.hostname or config.name
        self.data_dir = config.data_dir or home.data
        self.web_addresses = WebAddresses(config)
        self.origins = Origins(config)
        self.proxies = Proxies(config.trusted_proxies)
        self._reactor = reactor
        with ExitStack() as held:
            held.enter_context(_sole_user(self.data_dir))
            self.database = Database(
                self.data_dir, fsync=config.history.fsync, patience=_LOCK_PATIENCE_SECONDS
            )
            held.callback(self.database.close)
            self._load()
            recorder = held.enter_context(closing(make_recorder()))
            self._held = held.pop_all()
        self._workers = make_workers(reactor)
        self.disk = Disk(reactor, self.database, make_workers(reactor))
        self.history = History(
            self.database.path, self.log, self._workers, config.limits.send_queue_bytes // 4
        )
        self.table = CommandTable()
        self.shares = Shares(self.database, self.accounts)
        self.admission = Admission(
            self.name, self.network, self.log, self.table, config.limits, self.shares
        )
        parts = self.network, self.directory, self.log
        self.speech = (
            TracedSpeech(*parts, reactor, recorder) if recorder.tracing else Speech(*parts)
        )
        self.system_events = SystemEvents(reactor, config.name, self.network, self.log)
        self.pings = Pings(reactor)
        self.logins = add_logging_on(self, reactor, home, self._workers)
        add_commands(self, reactor)
        add_features(self, reactor)
        self.files, self.attachments = add_files(self, reactor, make_workers(reactor))
        add_rooms(self)
        self.subscriptions = add_work(self, reactor)
        self.mesh, self.links = add_links(self, reactor, plan)
        self.tasks = add_tasks(self, reactor)
        add_owners(self, reactor)
        add_absence(self, reactor)
        self.web_root = add_bots(self, reactor, home)
        serve_files(self, reactor)
        dispatcher = Dispatcher(self.name, self.table, self.log, config.limits.line_bytes)
        peers = make_peers(self._workers)
        self.reception = Reception(reactor, config.limits, dispatcher, peers, self.proxies)
        measure_server(recorder, self.log, self.reception)

    def start(self) -> None:
        for feature in self.table:
            feature.start()
        self.system_events.report("server.wake")

    def reconfigure(self, machine: MachineConfig) -> None:
        self.machine, self.config = machine, machine.server
        self.reception.limits = machine.server.limits
        for feature in self.table:
            feature.reconfigure(machine)

    async def stop(self) -> None:
        self.system_events.fall_asleep()
        await self.reception.close()
        for feature in reversed(list(self.table)):
            with _log.failuresHandled("While stopping"):
                if stopping := feature.stop():
                    await stopping
        await self._workers.stop()
        self.log.settle()
        await self.disk.stop()
        self._held.close()

    def _load(self) -> None:
        config, database = self.config, self.database
        remember_name(database, config.name)
        forget_guests(database)
        channels = StoredChannels(database)
        self.naming = Naming(config.name, config.nick_policy)
        self.network = Network(channels.load())
        self.log = EventLog(self._reactor, database, self.network, config.name)
        self.log.project((*CHANNEL_EVENTS, SEAT), channels.project)
        self.log.project(["QUIT"], partial(forget_guest, database))
        self.accounts = Accounts(database, self.naming)
        self.tokens = Tokens(partial(wall_time, self._reactor), database, self.accounts)
        remote = RemoteAccounts(database)
        self.directory = Directory(self.network, self.accounts, remote, self.naming)
        self.work = WorkTables(self._reactor, database, self.log, self.naming)
        self.stored_tasks = StoredTasks(partial(wall_time, self._reactor), database, self.log)


def _sole_user(data_dir: Path) -> Any:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(data_dir / "server.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise StorageFault(f"another server is using {data_dir}") from None
    except OSError as error:
        raise StorageFault(f"cannot use {data_dir}: {error.strerror}") from None
