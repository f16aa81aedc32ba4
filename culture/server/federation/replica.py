"""This server, as each of its peers needs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from twisted.internet.interfaces import IReactorTime

from culture.config.server import Limits
from culture.server.core.network import Network
from culture.server.federation.files.intake import FileIntake
from culture.server.federation.lineage import Lineage
from culture.server.federation.owners import LinkedOwners
from culture.server.federation.progress import RunningTime, StoredProgress
from culture.server.federation.receiving.gate import EarlyRedactions
from culture.server.federation.sending.outgoing import Outgoing
from culture.server.federation.sending.state import State
from culture.server.federation.work.calls import Procedure
from culture.server.federation.work.intake import WorkIntake
from culture.server.federation.work.offers import WorkOffers
from culture.server.federation.work.task_rows import TaskSharing
from culture.server.files.attachments import Attachments
from culture.server.files.storage import FileStorage
from culture.server.store.log import EventLog
from culture.server.store.remote_accounts import RemoteAccounts

# Heartbeats that may be missed, or may pass with no progress.
PATIENCE = 3


@dataclass(frozen=True)
class Replica:
    clock: IReactorTime
    running: RunningTime
    name: str
    heartbeat: float
    limits: Limits
    network: Network
    log: EventLog
    outgoing: Outgoing
    state: State
    lineage: Lineage
    progress: StoredProgress
    accounts: RemoteAccounts
    redactions: EarlyRedactions
    owners: LinkedOwners
    work_offers: WorkOffers
    work_intake: WorkIntake
    files: FileStorage
    attachments: Attachments
    file_intake: FileIntake
    tasks: Callable[[], TaskSharing]  # The backlog is made after the links.
    procedures: dict[str, Procedure] = field(default_factory=dict)  # What `own` peers may call.
