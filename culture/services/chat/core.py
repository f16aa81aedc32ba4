"""The parts of the server that its features are built on."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from culture.config.server import ServerConfig
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.server.actions.joining import Admission
from culture.server.actions.pings import Pings
from culture.server.actions.speaking import Speech
from culture.server.actions.tracing import TracedSpeech
from culture.server.bots.system.events import SystemEvents
from culture.server.core.addresses import WebAddresses
from culture.server.core.callers import Proxies
from culture.server.core.events import ChannelEvent, Quit
from culture.server.core.features import CommandTable
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.origins import Origins
from culture.server.store.accounts import Accounts, remember_name
from culture.server.store.channels import StoredChannels
from culture.server.store.database import Database
from culture.server.store.directory import Directory
from culture.server.store.disk import Disk
from culture.server.store.history import History
from culture.server.store.log import EventLog
from culture.server.store.quotas import Quotas
from culture.server.store.records import forget_guest, forget_guests
from culture.server.store.remote_accounts import RemoteAccounts
from culture.server.store.tasks import StoredTasks
from culture.server.store.tokens import Tokens
from culture.server.store.work.tables import WorkTables
from culture.server.store.workers import Workers
from culture.sqlite import StorageFault
from culture.telemetry.recorder import Recorder

# The reactor waits this long for `culture user`, whose writes take milliseconds.
_LOCK_PATIENCE_SECONDS = 1


@dataclass(frozen=True)
class Core:
    """The store, the log, the members and what they can do. It knows of no feature."""

    reactor: IReactor
    config: ServerConfig  # As it was at the start. A reload goes to each feature.
    name: str  # The source of the server's own lines.
    data_dir: Path
    database: Database
    disk: Disk
    workers: Workers
    naming: Naming
    network: Network
    log: EventLog
    history: History
    accounts: Accounts
    tokens: Tokens
    directory: Directory
    work: WorkTables
    stored_tasks: StoredTasks
    quotas: Quotas
    table: CommandTable
    admission: Admission
    speech: Speech
    system_events: SystemEvents
    pings: Pings
    web_addresses: WebAddresses
    origins: Origins
    proxies: Proxies


def open_database(held: ExitStack, data_dir: Path, config: ServerConfig) -> Database:
    """It is this server's alone, until ``held`` is closed. Raises `StorageFault`."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        held.enter_context(FileLock(data_dir / "server.lock", mode=0o600).acquire(blocking=False))
    except Timeout:
        raise StorageFault(f"another server is using {data_dir}") from None
    except OSError as error:
        raise StorageFault(f"cannot use {data_dir}: {error.strerror}") from None
    database = Database(data_dir, fsync=config.history.fsync, patience=_LOCK_PATIENCE_SECONDS)
    return held.enter_context(closing(database))


def load_core(
    reactor: IReactor,
    config: ServerConfig,
    database: Database,
    recorder: Recorder,
    make_workers: Callable[[IReactor], Workers],
) -> Core:
    """Raises `StorageFault`."""
    name, now = config.hostname or config.name, partial(wall_time, reactor)
    remember_name(database, config.name)
    forget_guests(database)
    channels, naming = StoredChannels(database), Naming(config.name, config.nick_policy)
    network = Network(channels.load())
    log = EventLog(reactor, database, network, config.name)
    log.project(ChannelEvent, channels.project)
    log.project(Quit, partial(forget_guest, database))
    accounts = Accounts(database, naming)
    directory = Directory(network, accounts, RemoteAccounts(database), naming)
    work = WorkTables(reactor, database, log, naming)
    stored_tasks = StoredTasks(now, database, log)
    workers, table, quotas = make_workers(reactor), CommandTable(), Quotas(database, accounts)
    return Core(
        reactor=reactor,
        config=config,
        name=name,
        data_dir=database.path.parent,
        database=database,
        disk=Disk(reactor, database, make_workers(reactor)),
        workers=workers,
        naming=naming,
        network=network,
        log=log,
        history=History(database.path, log, workers, config.limits.send_queue_bytes // 4),
        accounts=accounts,
        tokens=Tokens(now, database, accounts),
        directory=directory,
        work=work,
        stored_tasks=stored_tasks,
        quotas=quotas,
        table=table,
        admission=Admission(name, network, log, table, config.limits, quotas),
        speech=(
            TracedSpeech(network, directory, log, recorder)
            if recorder.tracing
            else Speech(network, directory, log)
        ),
        system_events=SystemEvents(reactor, config.name, network, log),
        pings=Pings(reactor),
        web_addresses=WebAddresses(config),
        origins=Origins(config),
        proxies=Proxies(config.trusted_proxies),
    )
