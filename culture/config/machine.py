"""The whole of server.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path

from culture.config.connection import Connect
from culture.config.daemon import Attention, Supervisor, Telemetry, Webhooks
from culture.config.server import ServerConfig


@dataclass(frozen=True)
class SystemBot:
    enabled: bool = True


@dataclass(frozen=True)
class MachineConfig:
    server: ServerConfig = field(default_factory=ServerConfig)
    connect: Connect = field(default_factory=Connect)
    supervisor: Supervisor = field(default_factory=Supervisor)
    webhooks: Webhooks = field(default_factory=Webhooks)
    telemetry: Telemetry = field(default_factory=Telemetry)
    attention: Attention | None = None
    buffer_size: int = 500
    poll_interval: float | None = None
    sleep_start: time | None = time(23)  # None when it is written as `off`.
    sleep_end: time = time(8)
    system_bots: Mapping[str, SystemBot] = field(default_factory=dict)
    agents: Mapping[str, Path] = field(default_factory=dict)
