"""From a legacy agents.yaml to a server.yaml, and a culture.yaml in each agent's directory."""

from itertools import count
from os.path import lexists
from pathlib import Path

from yaml import MappingNode

from culture.config import splicing
from culture.config.declarations import LEGACY_KEYS, legacy_declarations
from culture.config.document import Document
from culture.config.loading import load_agents, read_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Problem
from culture.config.registry import AgentFile, Manifest
from culture.config.saving import save
from culture.protocol.names import full_nick


def migrate(source: Path, target: Path) -> list[str]:
    """
    Say what was done. Nothing is written unless all of it can be; the caller holds the lock.

    A ``target`` that exists and is not the source keeps its own settings, and gains the agents.
    """
    document = Document.read(source)
    machine = read_machine(document)
    files, notes = _declare_agents(document, machine)
    if target != source and lexists(target):
        manifest = Manifest.open(target)
        notes.append(f"Only the agents were moved: the other settings of {target} stand.")
        old, new = machine.server.name, manifest.machine.server.name
        if old != new:
            notes.append(f"Its server.name is {new}, so their nicks start with {new}-, not {old}-.")
    else:
        manifest = Manifest(splicing.put(Document(target, document.text), ("agents",), None))
    for suffix, directory in machine.agents.items():
        manifest.add(suffix, directory)

    backups = (source.with_name(f"{source.name}.bak{number or ''}") for number in count())
    backup = next(each for each in backups if not lexists(each))
    for file in files:
        file.save()
    save(backup, document.text)
    manifest.save()
    if target != source:
        source.unlink()
    return [f"Migrated {source} to {target}; the old file is kept as {backup.name}.", *notes]


def _declare_agents(
    document: Document, machine: MachineConfig
) -> tuple[list[AgentFile], list[str]]:
    warnings: list[Problem] = []
    agents = load_agents(machine, warnings.append)
    errors = [each for each in agents.values() if isinstance(each, ConfigError)]
    if errors:
        raise ConfigError(problem for error in errors for problem in error.problems)
    changed: dict[Path, AgentFile] = {}
    notes = [warning.message for warning in warnings]
    for suffix, node in legacy_declarations(document, machine.server.name).items():
        agent = agents[full_nick(machine.server.name, suffix)]
        assert not isinstance(agent, ConfigError)
        directory = agent.directory.resolve()
        file = changed.get(directory) or AgentFile(directory)
        if file.find(suffix):
            notes.append(f"{file.document.path} declares {suffix} already, and that stands.")
        else:
            file.declare({"suffix": suffix, "backend": agent.backend} | _settings(document, node))
            changed[directory] = file
    return list(changed.values()), notes


def _settings(document: Document, node: MappingNode) -> dict[str, object]:
    return {
        name: value
        for name, (_, value) in document.entries(node).items()
        if name not in (*LEGACY_KEYS, "suffix", "backend")
    }
