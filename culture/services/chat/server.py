"""The whole server, but for its ports."""

from contextlib import ExitStack
from dataclasses import dataclass

from twisted.logger import Logger

from culture.config.machine import MachineConfig
from culture.server.bots.webhooks.resource import WebRoot
from culture.server.federation.carriers.direct import DirectLinks
from culture.server.federation.mesh import Mesh
from culture.server.files.storage import FileStorage
from culture.server.listeners.connection import Reception
from culture.server.tasks.backlog import Backlog
from culture.services.chat.core import Core

_log = Logger()


@dataclass(frozen=True)
class ChatServer(Core):
    """The core with all its features, as `make_server` wires them."""

    files: FileStorage
    mesh: Mesh
    links: DirectLinks
    backlog: Backlog
    web_root: WebRoot  # Webhooks and files.
    reception: Reception
    held: ExitStack  # The lock, the database and the telemetry.

    def start(self) -> None:
        for feature in self.table:
            feature.start()
        self.system_events.report("server.wake")

    def reconfigure(self, machine: MachineConfig) -> None:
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
        await self.workers.stop()
        self.log.settle()
        await self.disk.stop()
        self.held.close()
