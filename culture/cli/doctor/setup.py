"""What the checks look at: the config, read once, and the daemons that are running."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from culture.cli.reports.agent_state import Row, agent_row
from culture.cli.server.ports import is_local
from culture.cli.server.state import server_status
from culture.cli.settings import try_migration
from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.loading import load_agents, load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Problem
from culture.contracts.discovery import option_names
from culture.services.pidfile import DaemonFiles


@dataclass
class Setup:
    home: Home
    machine: MachineConfig
    agents: list[AgentConfig]  # Those that load, and are not archived.
    errors: list[Problem]
    warnings: list[Problem]

    @classmethod
    def read(cls, arguments: Namespace) -> "Setup":
        """Raises `ConfigError` if server.yaml itself cannot be read."""
        try_migration(arguments)
        warnings: list[Problem] = []
        machine = load_machine(arguments.config, warnings.append)
        setup = cls(Home.locate(), machine, [], [], warnings)
        for agent in load_agents(machine, warnings.append, option_names()).values():
            if isinstance(agent, ConfigError):
                setup.errors += agent.problems
            elif not agent.archived:
                setup.agents.append(agent)
        return setup

    @property
    def path(self) -> Path:
        return self.machine.path or self.home.config

    @property
    def data(self) -> Path:
        running = (self.server or {}).get("data_dir")
        return Path(running or self.machine.server.data_dir or self.home.data)

    @cached_property
    def server(self) -> dict[str, Any] | None:
        """Its status, or None if it is on another machine."""
        config = self.machine.server
        files = DaemonFiles(self.home, "server", config.name)
        return server_status(files) if is_local(config.host) else None

    @cached_property
    def rows(self) -> list[Row]:
        """Each agent's status, also of one that runs on though its config is gone or broken."""
        nicks = {DaemonFiles(self.home, "agent", each.nick).log: each for each in self.agents}
        prefix = f"{self.machine.server.name}-".lower()
        others = [
            files.name
            for files in DaemonFiles.running(self.home, "agent")
            if files.log not in nicks and files.name.startswith(prefix)
        ]
        rows = [agent_row(agent.nick, agent) for agent in self.agents]
        return rows + [agent_row(nick, None) for nick in others]

    def daemons(self) -> Iterator[DaemonFiles]:
        yield DaemonFiles(self.home, "server", self.machine.server.name)
        yield from (DaemonFiles(self.home, "agent", row["nick"]) for row in self.rows)
