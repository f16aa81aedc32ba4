"""The whole of server.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path
from typing import Annotated

from culture.config.connection import Connect
from culture.config.daemon import Attention, Supervisor, Telemetry, Webhooks
from culture.config.mesh import Link, Mesh
from culture.config.server import ServerConfig
from culture.config.values import DERIVED, Mark, PositiveCount, Seconds, ServerName, Suffix

SYSTEM_BOTS = ("events", "welcome")


@dataclass(frozen=True)
class SystemBot:
    enabled: bool = True


@dataclass(frozen=True)
class MachineConfig:
    server: ServerConfig = field(default_factory=ServerConfig)
    connect: Connect = field(default_factory=Connect)
    links: Mapping[ServerName, Link] = field(default_factory=dict)
    mesh: Mesh = field(default_factory=Mesh)
    supervisor: Supervisor = field(default_factory=Supervisor)
    webhooks: Webhooks = field(default_factory=Webhooks)
    telemetry: Telemetry = field(default_factory=Telemetry)
    attention: Attention | None = None
    buffer_size: PositiveCount = 500
    poll_interval: Seconds | None = None
    sleep_start: Annotated[time | None, Mark.MAY_BE_OFF] = time(23)
    sleep_end: time = time(8)
    system_bots: Mapping[str, SystemBot] = field(default_factory=dict)
    agents: Mapping[Suffix, Path] = field(default_factory=dict)

    # The file that this was read from, and whether it declares its agents in the legacy list.
    path: Path | None = field(default=None, metadata=DERIVED)
    legacy: bool = field(default=False, metadata=DERIVED)

    def runs_system_bot(self, name: str) -> bool:
        return self.system_bots.get(name, SystemBot()).enabled
