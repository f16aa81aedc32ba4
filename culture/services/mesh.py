"""Wiring the links to other servers."""

from typing import TYPE_CHECKING

from culture.net.interfaces import IReactor
from culture.server.commands.owners import Owners
from culture.server.core.features import Feature
from culture.server.federation.carriers.direct import DirectLinks
from culture.server.federation.files.intake import FileIntake
from culture.server.federation.lineage import Lineage
from culture.server.federation.mesh import Mesh
from culture.server.federation.mesh_verb import MeshVerb
from culture.server.federation.owners import LinkedOwners
from culture.server.federation.progress import StoredProgress
from culture.server.federation.receiving.redactions import EarlyRedactions
from culture.server.federation.replica import Replica
from culture.server.federation.running_time import RunningTime
from culture.server.federation.sending.outgoing import Outgoing
from culture.server.federation.sending.state import State
from culture.server.federation.settings import Plan
from culture.server.federation.waiting_notices import WaitingNotices
from culture.server.federation.work.intake import WorkIntake
from culture.server.federation.work.offers import WorkOffers
from culture.server.store.remote_accounts import RemoteAccounts
from culture.server.store.work.copies import Copies

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_links(chat: "ChatServer", reactor: IReactor, plan: Plan) -> tuple[Mesh, DirectLinks]:
    """Raises `StorageFault`."""
    config, database, network, log = chat.config, chat.database, chat.network, chat.log
    running = RunningTime(reactor, database)
    lineage = Lineage(running, database, network)
    outgoing, copies = (
        Outgoing(reactor, database, log),
        Copies(database, log, chat.naming, chat.work.records),
    )
    replica = Replica(
        reactor,
        running,
        config.name,
        chat.machine.mesh.heartbeat_seconds,
        config.limits,
        network,
        log,
        outgoing,
        State(config.name, database, network, log, chat.accounts, lineage),
        lineage,
        StoredProgress(database),
        RemoteAccounts(database),
        EarlyRedactions(database),
        LinkedOwners(database, chat.accounts),
        WorkOffers(
            reactor,
            config.name,
            database,
            network,
            log,
            outgoing,
            chat.work,
            chat.subscriptions.access,
            lambda: chat.tasks.shared,
        ),
        WorkIntake(config.name, database, network, log, copies, chat.subscriptions.tell_of_agent),
        chat.files,
        chat.attachments,
        FileIntake(chat.files, chat.attachments, chat.web_addresses),
        lambda: chat.tasks.shared,
    )
    mesh = Mesh(replica, active=bool(plan.links or plan.nats))
    direct = DirectLinks(reactor, mesh, plan.links)
    features: list[Feature] = [mesh, direct, MeshVerb(mesh)]
    if plan.nats is not None:
        from culture.server.federation.carriers.jetstream import JetStream

        features.append(JetStream(reactor, mesh, plan.nats, plan.nats_password))
    mesh.once_active(lambda: WaitingNotices(chat.name, mesh, chat.work.roster))
    chat.table.add(*features)
    return mesh, direct


def add_owners(chat: "ChatServer", reactor: IReactor) -> None:
    """OWNERS, which tells clients of changes on any `own` peer, and peers of changes here."""
    linked = chat.mesh.replica.owners

    def changed() -> None:
        chat.mesh.pulse()
        chat.tasks.backlog.dispatcher.wake()

    owners = Owners(reactor, chat.name, chat.accounts, chat.log, linked.theirs, changed)
    linked.on_change.append(owners.tell_changes)
    chat.table.add(owners)
