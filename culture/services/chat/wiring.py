"""
`make_server`, which builds every feature and hands each the parts that it needs.

The order matters. Features start in it and stop in its reverse, and those that follow the log
hear of each event in it.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from twisted.logger import Logger

from culture.config.home import Home
from culture.config.machine import SYSTEM_BOTS, MachineConfig
from culture.net.alerts import Alerts
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.protocol.files import PATH
from culture.protocol.tasks import tasks_channel
from culture.server.actions.rooms import RoomActions
from culture.server.actions.tracing import measure_server
from culture.server.bots.defining.catalogue import Catalogue
from culture.server.bots.running.members import BotMembers
from culture.server.bots.running.triggers import Bots
from culture.server.bots.system.alert_voice import AlertVoice
from culture.server.bots.system.channel import SystemChannel, system_member
from culture.server.bots.system.welcome import WelcomeBot
from culture.server.bots.webhooks.outbound import Outbound
from culture.server.bots.webhooks.resource import Webhooks, WebRoot
from culture.server.commands.arrivals import Arrivals
from culture.server.commands.channels import Channels
from culture.server.commands.membership import Membership
from culture.server.commands.messages import Messages
from culture.server.commands.modes import Modes
from culture.server.commands.multiline import Multiline
from culture.server.commands.negotiation import Negotiation
from culture.server.commands.operators import Operators
from culture.server.commands.owners import Owners
from culture.server.commands.profile import Profile
from culture.server.commands.registration import Registration
from culture.server.commands.revocation import Revocation
from culture.server.commands.sasl import Sasl
from culture.server.commands.signup import Signup
from culture.server.commands.tokens import TokenCommands
from culture.server.commands.welcome import Welcome
from culture.server.commands.who import Who
from culture.server.commands.whois import Whois
from culture.server.core.features import Feature
from culture.server.features.access import Access
from culture.server.features.alerts_channel import AlertsChannel
from culture.server.features.chathistory import ChatHistory
from culture.server.features.dcc import DccOffers
from culture.server.features.history import PlainHistory
from culture.server.features.metadata import Metadata
from culture.server.features.monitor import Monitor
from culture.server.features.presence import Presence
from culture.server.features.read_markers import ReadMarkers
from culture.server.features.redaction import Redaction
from culture.server.features.replay import Replay
from culture.server.features.room_admission import RoomAdmission
from culture.server.features.rooms import Rooms
from culture.server.features.tags import Tags
from culture.server.features.thread_endings import ThreadEndings
from culture.server.features.threads import Threads
from culture.server.features.unread import Unread
from culture.server.federation.carriers.direct import DirectLinks
from culture.server.federation.files.intake import FileIntake
from culture.server.federation.lineage import Lineage
from culture.server.federation.mesh import Mesh
from culture.server.federation.mesh_verb import MeshVerb
from culture.server.federation.owners import LinkedOwners
from culture.server.federation.progress import RunningTime, StoredProgress
from culture.server.federation.receiving.gate import EarlyRedactions
from culture.server.federation.replica import Replica
from culture.server.federation.sending.outgoing import Outgoing
from culture.server.federation.sending.state import State
from culture.server.federation.settings import Plan, read_plan
from culture.server.federation.waiting_notices import WaitingNotices
from culture.server.federation.work.intake import WorkIntake
from culture.server.federation.work.offers import WorkOffers
from culture.server.files.attachments import Attachments
from culture.server.files.logins import WebLogins
from culture.server.files.long_answers import LongAnswers
from culture.server.files.resource import FileHostAddress, FileResource
from culture.server.files.storage import FileStorage
from culture.server.listeners.callers import caller_of
from culture.server.listeners.connection import Reception
from culture.server.listeners.dispatch import Dispatcher as LineDispatcher
from culture.server.store.files import FOLDER, StoredFiles
from culture.server.store.local_peers import LocalPeers
from culture.server.store.logins import Logins, Throttle
from culture.server.store.names import Names
from culture.server.store.remote_accounts import RemoteAccounts
from culture.server.store.rooms import StoredRooms
from culture.server.store.task_copies import TaskCopies
from culture.server.store.tasks import Workplaces
from culture.server.store.threads import StoredThreads
from culture.server.store.upkeep import Upkeep
from culture.server.store.work.access import RecordAccess
from culture.server.store.work.copies import Copies
from culture.server.store.workers import Workers
from culture.server.tasks.authority import Authority
from culture.server.tasks.backlog import Backlog
from culture.server.tasks.channel import TasksChannel
from culture.server.tasks.dispatch import Dispatcher
from culture.server.tasks.files import TaskFiles
from culture.server.tasks.forwarding import PROCEDURE, Forwarding
from culture.server.tasks.jobs import Jobs
from culture.server.tasks.scheduled import ScheduledTasks
from culture.server.tasks.sharing import SharedTasks
from culture.server.tasks.verbs import TaskVerbs
from culture.server.tasks.workforce import WorkerPresence
from culture.server.work.absence import Absence
from culture.server.work.absence_alerts import AbsenceAlerts
from culture.server.work.daemons import Daemons
from culture.server.work.listings import Listings
from culture.server.work.subscriptions import Subscriptions
from culture.services.chat.core import Core, load_core, open_database
from culture.services.chat.server import ChatServer
from culture.telemetry.recorder import Recorder

_log = Logger()


def make_server(
    reactor: IReactor,
    machine: MachineConfig,
    home: Home,
    make_workers: Callable[[IReactor], Workers] = Workers,
    make_recorder: Callable[[], Recorder] = Recorder,
    make_peers: Callable[[Workers], LocalPeers] = LocalPeers,
) -> ChatServer:
    """It opens files and starts threads, so call it after the fork. Raises `StorageFault`."""
    config, plan = machine.server, read_plan(machine, home)
    with ExitStack() as held:
        database = open_database(held, config.data_dir or home.data, config)
        recorder = held.enter_context(closing(make_recorder()))
        core = load_core(reactor, config, database, recorder, make_workers)
        log, table = core.log, core.table
        logins = Logins(core.accounts, core.naming, home, core.workers, Throttle(reactor))
        records = StoredFiles(partial(wall_time, reactor), database)
        files = FileStorage(
            reactor, core.data_dir / FOLDER, records, core.disk, make_workers(reactor), config.files
        )
        table.add(*_logging_on(core, logins), *_commands(core), *_extensions(core, files))
        table.add(files, FileHostAddress(core.web_addresses))
        attachments = Attachments(files, core.network, log, core.speech)
        table.add(*_rooms(core), AlertsChannel(machine, core.network))

        # The records of work, the links and the tasks each ask questions of the others. A lambda
        # stands for one that is made further down, and is not called before the server starts.
        subscriptions = _add_work(core, lambda: mesh, lambda: tasks.jobs)
        heartbeat = machine.mesh.heartbeat_seconds
        replica = _replica(core, heartbeat, subscriptions, files, attachments, lambda: tasks.shared)
        mesh: Mesh = Mesh(replica, active=bool(plan.links or plan.nats))
        links = _add_links(core, mesh, plan)
        tasks: _Tasks = _add_tasks(core, mesh, subscriptions, records, attachments)
        table.add(_owners(core, mesh, tasks.backlog), *_absence(core, machine, mesh))

        web_root = WebRoot(_add_bots(core, machine, home, tasks.scheduled))
        web_root.putChild(PATH[1:].encode(), _file_host(core, logins, files, attachments))
        dispatcher = LineDispatcher(core.name, table, log, config.limits.line_bytes)
        peers = make_peers(core.workers)
        reception = Reception(reactor, config.limits, dispatcher, peers, core.proxies)
        measure_server(recorder, log, reception)
        return ChatServer(
            **vars(core),
            files=files,
            mesh=mesh,
            links=links,
            backlog=tasks.backlog,
            web_root=web_root,
            reception=reception,
            held=held.pop_all(),
        )


def _logging_on(core: Core, logins: Logins) -> list[Feature]:
    clock, config, network, log = core.reactor, core.config, core.network, core.log
    arrivals = Arrivals(network, log, core.table, core.admission)
    registration = Registration(config, network, log, logins, arrivals)
    return [
        Sasl(logins, core.tokens, arrivals),
        TokenCommands(core.tokens),
        Welcome(clock, config, network, log, core.table),
        Negotiation(core.table, registration),
        Operators(config.opers, core.directory, log, logins),
        Revocation(clock, core.name, core.database, core.accounts, network, log),
        core.pings,
        registration,
        arrivals,
        *([Signup(config, network, logins, arrivals)] if config.registration.enabled else []),
    ]


def _commands(core: Core) -> list[Feature]:
    clock, config, network, log = core.reactor, core.config, core.network, core.log
    return [
        Messages(core.speech, log, config.limits.line_bytes),
        Multiline(clock, core.speech, log, config.limits),
        Membership(network, core.directory, log, core.admission),
        Channels(network, log),
        Modes(network, core.directory, log),
        Profile(network, log),
        Who(clock, config.name, network, core.directory),
        Whois(clock, config, network, core.directory, log, core.table),
    ]


def _extensions(core: Core, files: FileStorage) -> list[Feature]:
    clock, database, network, log = core.reactor, core.database, core.network, core.log
    kept = core.config.history

    def prune() -> bool:
        return core.work.prune() or core.stored_tasks.prune() or files.prune()

    return [
        Upkeep(clock, database, log, kept.retention_days, prune),
        Access(),
        ChatHistory(core.history, core.directory),
        PlainHistory(core.history, core.directory),
        Replay(clock, database, log, core.history, core.pings, kept.replay_messages),
        Redaction(database, core.directory, log),
        ReadMarkers(clock, database),
        Unread(clock, database, network, core.directory, core.history),
        Metadata(core.name, database, network, core.directory, log),
        Monitor(core.name, network, log),
        Presence(network, log),
        DccOffers(core.name, network, log, core.web_addresses),
    ]


def _rooms(core: Core) -> list[Feature]:
    database, network, log, admission = core.database, core.network, core.log, core.admission
    actions = RoomActions(network, log, admission, StoredRooms(database), core.quotas)
    threads, line_bytes = StoredThreads(database), core.config.limits.line_bytes
    return [
        Rooms(network, core.directory, log, admission, actions),
        RoomAdmission(core.config.name, network, log, actions),
        Tags(core.name, database, network, core.directory, log),
        Threads(network, log, core.history, core.speech, threads, line_bytes),
        ThreadEndings(network, log, core.history, admission, actions, threads, line_bytes),
    ]


def _add_work(core: Core, mesh: Callable[[], Mesh], jobs: Callable[[], Jobs]) -> Subscriptions:
    clock, network, log, tables = core.reactor, core.network, core.log, core.work

    def shares_task(agent: str, msgid: str) -> bool:
        return jobs().shares_task(agent, msgid)

    access = RecordAccess(core.naming, network, log, core.directory, tables, mesh, shares_task)
    subscriptions = Subscriptions(clock, core.name, core.database, network, log, tables, access)
    core.table.add(
        Daemons(clock, network, log, tables, core.pings, core.disk.synced, jobs),
        Listings(clock, core.naming, network, log, core.history, subscriptions, access),
        subscriptions,
    )
    return subscriptions


def _replica(
    core: Core,
    heartbeat: float,
    subscriptions: Subscriptions,
    files: FileStorage,
    attachments: Attachments,
    tasks: Callable[[], SharedTasks],
) -> Replica:
    clock, database, network, log = core.reactor, core.database, core.network, core.log
    server, access = core.config.name, subscriptions.access
    running = RunningTime(clock, database)
    lineage = Lineage(running, database, network)
    outgoing = Outgoing(clock, database, log)
    copies = Copies(database, log, core.naming, core.work.records)
    return Replica(
        clock,
        running,
        server,
        heartbeat,
        core.config.limits,
        network,
        log,
        outgoing,
        State(server, database, network, log, core.accounts, lineage),
        lineage,
        StoredProgress(database),
        RemoteAccounts(database),
        EarlyRedactions(database),
        LinkedOwners(database, core.accounts),
        WorkOffers(clock, server, database, network, log, outgoing, core.work, access, tasks),
        WorkIntake(server, database, network, log, copies, subscriptions.tell_of_agent),
        files,
        attachments,
        FileIntake(files, attachments, core.web_addresses),
        tasks,
    )


def _add_links(core: Core, mesh: Mesh, plan: Plan) -> DirectLinks:
    direct = DirectLinks(core.reactor, mesh, plan.links)
    core.table.add(mesh, direct, MeshVerb(mesh))
    if plan.nats is not None:
        # Here, because NATS's library is an extra.
        from culture.server.federation.carriers.jetstream import JetStream

        core.table.add(JetStream(core.reactor, mesh, plan.nats, plan.nats_password))
    mesh.once_active(lambda: WaitingNotices(core.name, mesh, core.work.roster))
    return direct


class _Tasks(NamedTuple):
    backlog: Backlog
    jobs: Jobs
    shared: SharedTasks
    scheduled: ScheduledTasks


def _add_tasks(
    core: Core,
    mesh: Mesh,
    subscriptions: Subscriptions,
    records: StoredFiles,
    attachments: Attachments,
) -> _Tasks:
    clock, log, directory, store = core.reactor, core.log, core.directory, core.stored_tasks
    server, now, requests = core.config.name, partial(wall_time, clock), core.work.requests
    network, roster, synced = core.network, core.work.roster, core.disk.synced

    def channel_of(home: str) -> TasksChannel:
        name, line_bytes = tasks_channel(home), core.config.limits.line_bytes
        voice = system_member(server)
        return TasksChannel(name, voice, network, log, directory, core.admission, line_bytes)

    presence = WorkerPresence(now, roster, Workplaces(core.database), store, directory.full_name)
    linked = mesh.replica.owners.theirs
    authority = Authority(log, core.accounts, directory, core.work, store, presence, linked)
    channel, owners = channel_of(server), authority.owners
    files = TaskFiles(server, log, store, records, attachments, channel_of)
    dispatcher = Dispatcher(clock, log, store, requests, presence, channel, files, owners)
    backlog = Backlog(
        server,
        now,
        log,
        directory,
        requests,
        store,
        presence,
        authority,
        channel,
        dispatcher,
        files,
    )
    copies = TaskCopies(core.database)
    shared = SharedTasks(clock, backlog, mesh, copies, core.accounts, roster, channel_of)
    forwarding = Forwarding(backlog, mesh, shared, synced)
    mesh.replica.procedures[PROCEDURE] = forwarding.serve
    page_bytes = core.history.page_bytes
    verbs = TaskVerbs(core.name, network, backlog, forwarding, subscriptions, page_bytes, synced)
    shared.on_change.append(verbs.push_copies)
    core.table.add(verbs, shared)
    jobs = Jobs(now, store, presence, dispatcher)
    return _Tasks(backlog, jobs, shared, ScheduledTasks(backlog, forwarding))


def _owners(core: Core, mesh: Mesh, backlog: Backlog) -> Owners:
    """OWNERS, which tells clients of changes on any `own` peer, and peers of changes here."""

    def changed() -> None:
        mesh.pulse()
        backlog.dispatcher.wake()

    linked = mesh.replica.owners
    owners = Owners(core.reactor, core.name, core.accounts, core.log, linked.theirs, changed)
    linked.on_change.append(owners.tell_changes)
    return owners


def _absence(core: Core, machine: MachineConfig, mesh: Mesh) -> list[Feature]:
    clock, database, network, log = core.reactor, core.database, core.network, core.log
    voice = AlertVoice(core.config.name, network, log)
    alerts = Alerts(clock, machine.webhooks, voice.nick, core.data_dir, voice.announce)
    watch = AbsenceAlerts(clock, database, network, log, core.accounts, alerts)
    names = Names(database, network, core.naming, core.accounts, core.work.roster)
    absence = Absence(
        clock, core.config.name, core.name, network, log, names, mesh, watch.request_waits
    )
    mesh.on_loss.append(lambda peer: absence.link_lost(peer.name, peer.feed.acknowledged))
    return [watch, absence]


def _add_bots(core: Core, machine: MachineConfig, home: Home, tasks: ScheduledTasks) -> Webhooks:
    server, database, network, log = core.config.name, core.database, core.network, core.log
    for name in machine.system_bots.keys() - SYSTEM_BOTS:
        _log.warn("No system bot is called {name}; there are {all}", name=name, all=SYSTEM_BOTS)
    core.table.add(
        SystemChannel(machine.runs_system_bot("events"), server, log, core.system_events),
        WelcomeBot(machine.runs_system_bot("welcome"), server, network, database, log),
    )
    members = BotMembers(
        core.naming, network, core.directory, database, log, core.admission, core.speech
    )
    catalogue, outbound = Catalogue(home.bots), Outbound(core.reactor, core.data_dir / "bot-posts")
    bots = Bots(core.reactor, catalogue, members, core.system_events, outbound, tasks.add)
    core.table.add(bots)
    return Webhooks(bots, core.origins, partial(caller_of, proxies=core.proxies))


def _file_host(
    core: Core, logins: Logins, files: FileStorage, attachments: Attachments
) -> FileResource:
    callers = partial(caller_of, proxies=core.proxies)
    web_logins = WebLogins(logins, core.accounts, core.tokens, callers)
    answers = LongAnswers(core.database, core.network, core.web_addresses)
    core.log.shortened = answers.shortened
    return FileResource(
        core.reactor, files, attachments, answers, web_logins, core.web_addresses, core.origins
    )
