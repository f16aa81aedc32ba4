"""Adding, removing and changing agents. Callers hold `culture.config.saving.editing`."""

from collections.abc import Mapping
from os.path import lexists
from pathlib import Path

from yaml import SequenceNode

from culture.config import splicing
from culture.config.agent import AgentConfig
from culture.config.declarations import AGENT_FILE, BackendKeys, declarations, read_agent
from culture.config.document import Document, line_of
from culture.config.loading import find_suffix, read_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Problem, Warn, ignore
from culture.config.saving import save
from culture.config.template import first_config
from culture.protocol.names import fold


class Manifest:
    """A server.yaml that is being edited. Nothing is written before `save`."""

    def __init__(self, document: Document) -> None:
        self._adopt(document)

    @classmethod
    def open(cls, path: Path) -> "Manifest":
        manifest = cls(Document.read(path) if lexists(path) else first_config(path))
        if manifest.machine.legacy:
            message = "is in the legacy format; run `culture agent migrate` first"
            raise ConfigError([Problem(path, None, message)])
        return manifest

    def put(self, keys: splicing.Keys, value: object) -> None:
        links = self.document.child(self.document.root, "links")
        if keys[0] == "links" and isinstance(links, SequenceNode) and links.value:
            message = (
                "commands cannot edit links as a list; make each a block under its name, "
                "and move its password to links/<name>.secret in the home, with mode 600"
            )
            raise ConfigError([Problem(self.document.path, line_of(links), message)])
        self._adopt(splicing.put(self.document, keys, value))

    def add(self, suffix: str, directory: Path) -> bool:
        """False if the agent is registered there already."""
        known = find_suffix(self.machine, suffix)
        if known is None:
            self.put(("agents", suffix), str(directory))
        elif self.machine.agents[known].resolve() != directory.resolve():
            message = (
                f"already has an agent {known}, in {self.machine.agents[known]}; "
                f"choose another suffix, or run `culture agent unregister {known}`"
            )
            raise ConfigError([Problem(self.document.path, None, message)])
        return known is None

    def remove(self, suffix: str) -> None:
        self._adopt(splicing.remove(self.document, "agents", suffix))

    def save(self) -> None:
        save(self.document.path, self.document.text)

    def _adopt(self, document: Document) -> None:
        self.machine = read_machine(document)
        self.document = document


class AgentFile:
    """A culture.yaml that is being edited. Nothing is written before `save`."""

    def __init__(self, directory: Path, warn: Warn = ignore) -> None:
        path = directory / AGENT_FILE
        self.directory = directory
        self.document = Document.read(path, warn) if lexists(path) else Document(path, "")

    def suffixes(self) -> list[str]:
        found = list(declarations(self.document)) if self.document.root.value else []
        self.document.check()
        return found

    def find(self, suffix: str) -> str | None:
        return next((each for each in self.suffixes() if fold(each) == fold(suffix)), None)

    def read(
        self, machine: MachineConfig, suffix: str, backends: BackendKeys | None = None
    ) -> AgentConfig:
        return read_agent(
            self.document,
            declarations(self.document)[suffix],
            server=machine.server.name,
            suffix=suffix,
            directory=self.directory,
            backends=backends,
            supervisor_backend=machine.supervisor.backend,
        )

    def declare(self, entry: Mapping[str, object]) -> None:
        """Add an agent. A file that holds one agent in the flat form becomes a list."""
        if not self.document.root.value:
            for key, value in entry.items():
                self.document = splicing.put(self.document, (key,), value)
            return
        count = len(self.suffixes())
        if self.document.child(self.document.root, "agents") is None:
            self.document = splicing.nest(self.document, "agents")
        self.document = splicing.put(self.document, ("agents", count), dict(entry))

    def put(self, suffix: str, key: str, value: object) -> None:
        listed = self.document.child(self.document.root, "agents")
        keys: splicing.Keys = (key,)
        if isinstance(listed, SequenceNode):
            index = [fold(each) for each in self.suffixes()].index(fold(suffix))
            keys = ("agents", index, key)
        self.document = splicing.put(self.document, keys, value)

    def save(self) -> None:
        save(self.document.path, self.document.text)
