"""Where Culture keeps things on this machine."""

import os
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

from culture.protocol.names import fold


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def locate(cls) -> "Home":
        return cls(Path(os.environ.get("CULTURE_HOME") or "~/.culture").expanduser().absolute())

    def create(self, *folders: Path) -> None:
        """Make the home, and these folders in it, where missing: for this user's eyes only."""
        for folder in (self.root, *folders):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def config(self) -> Path:
        return self.root / "server.yaml"

    @property
    def legacy_config(self) -> Path:
        return self.root / "agents.yaml"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def pids(self) -> Path:
        return self.root / "pids"

    @property
    def workspaces(self) -> Path:
        """Where agents that Culture makes by itself do their work."""
        return self.root / "workspaces"

    @property
    def tasks(self) -> Path:
        """The checkouts of tasks, which all the agents of this home share."""
        return self.root / "tasks"

    @property
    def locks(self) -> Path:
        """Where agents line up for a working directory."""
        return self.root / "locks"

    @property
    def received_files(self) -> Path:
        """The files that came with requests, in a folder for each session of each agent."""
        return self.root / "received"

    @property
    def private_paths(self) -> tuple[Path, ...]:
        """What holds people's words, or secrets, and so is kept from a model."""
        folders = (self.root / "agents", self.root / "links", self.data, self.logs)
        return (*folders, self.received_files, self.login, self.environment)

    @property
    def bots(self) -> Path:
        return self.root / "bots"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def login(self) -> Path:
        """The user's own account and password, for commands that speak as them."""
        return self.root / "login.json"

    @property
    def environment(self) -> Path:
        """Variables, such as API keys, for daemons that systemd starts."""
        return self.root / "environment"

    def link_secret(self, server: str) -> Path:
        """What this server and another prove to each other that they know."""
        return self.root / "links" / f"{fold(server)}.secret"

    def agent_state(self, nick: str) -> Path:
        """An agent's ledger, and whatever its backend keeps."""
        return self.root / "agents" / fold(nick)

    def registration(self, nick: str) -> Path:
        """A link to the config from which an agent was last started, until it is unregistered."""
        return self.agent_state(nick) / "config"

    def agents_started_from(self, config: Path) -> list[str]:
        folders = sorted((self.root / "agents").glob("*"))
        nicks = (folder.name for folder in folders)
        return [nick for nick in nicks if realpath(self.registration(nick)) == realpath(config)]

    def enrolment(self, nick: str) -> Path:
        """The password that an agent chose. A server with this home makes an account from it."""
        return self.agent_state(nick) / "password"
