"""Reading a machine's config, and the agents that it lists."""

from dataclasses import replace
from os.path import isdir, lexists
from pathlib import Path
from types import MappingProxyType

from yaml import MappingNode, SequenceNode

from culture.config.agent import AgentConfig
from culture.config.declarations import (
    AGENT_FILE,
    BackendKeys,
    declarations,
    legacy_declarations,
    legacy_directory,
    read_agent,
)
from culture.config.document import Document, line_of
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.mesh import Link, ListedLink
from culture.config.problems import ConfigError, Problem, Warn, ignore
from culture.config.reader import Reader
from culture.protocol.names import fold, full_nick


def load_machine(path: Path | None = None, warn: Warn = ignore) -> MachineConfig:
    """Read ``path``, or else the home's file. A home without one has the defaults."""
    if path is None:
        home = Home.locate()
        # A dangling link is a file that was meant to be there.
        found = [each for each in (home.config, home.legacy_config) if lexists(each)]
        if not found:
            return MachineConfig()
        path = found[0]
    return read_machine(Document.read(path.expanduser().absolute(), warn))


def read_machine(document: Document) -> MachineConfig:
    listed = document.child(document.root, "agents")
    links = document.child(document.root, "links")
    given = {"agents": listed, "links": links}
    lists = [name for name, node in given.items() if isinstance(node, SequenceNode)]
    arguments = Reader(document).keys(MachineConfig, document.root, lists)
    if isinstance(links, SequenceNode):
        arguments["links"] = MappingProxyType(_listed_links(document, links))
    machine = MachineConfig(path=document.path, **arguments)
    if isinstance(listed, SequenceNode) and listed.value:
        agents = {
            suffix: directory
            for suffix, node in legacy_declarations(document, machine.server.name).items()
            if (directory := legacy_directory(document, node))
        }
        machine = replace(machine, agents=MappingProxyType(agents), legacy=True)
    elif isinstance(listed, MappingNode):
        _refuse_shared_nicks(document, listed, machine.server.name)
    document.check()
    return machine


def _listed_links(document: Document, listed: SequenceNode) -> dict[str, Link]:
    links: dict[str, Link] = {}
    for node in listed.value:
        if entry := Reader(document).value(ListedLink, node, "links"):
            if entry.name in links:
                document.error(node, f"the link to {entry.name} is listed twice; keep one")
            links[entry.name] = entry.link
    return links


def _refuse_shared_nicks(document: Document, manifest: MappingNode, server: str) -> None:
    lines: dict[str, int] = {}
    for suffix, (key, _) in document.entries(manifest).items():
        nick = fold(full_nick(server, suffix))
        if nick in lines:
            both = f"lines {lines[nick]} and {line_of(key)}"
            document.error(key, f"the agents on {both} would both be {nick}; rename one")
        lines.setdefault(nick, line_of(key))


def find_suffix(machine: MachineConfig, name: str) -> str | None:
    """The key in the manifest for a suffix or a nick."""
    server = machine.server.name
    wanted = fold(full_nick(server, name))
    return next((each for each in machine.agents if fold(full_nick(server, each)) == wanted), None)


def load_agent(
    machine: MachineConfig, name: str, warn: Warn = ignore, backends: BackendKeys | None = None
) -> AgentConfig:
    """
    Read one registered agent, by suffix or nick. Errors in the others' settings do not matter.

    With ``backends``, its backend and the keys that it has for that are checked too.
    """
    source = machine.path or Home.locate().config
    server = machine.server.name
    suffix = find_suffix(machine, name)
    if suffix is None:
        others = f" (it has {', '.join(machine.agents)})" if machine.agents else ""
        message = f"has no agent {name}{others}; add one with `culture agent create` or `register`"
        raise ConfigError([Problem(source, None, message)])
    directory = machine.agents[suffix]
    if not isdir(directory):
        message = (
            f"the directory of {suffix}, {directory}, does not exist; "
            f"correct it, or run `culture agent unregister {suffix}`"
        )
        raise ConfigError([Problem(source, None, message)])
    document = Document.read(source if machine.legacy else directory / AGENT_FILE, warn)
    declared = legacy_declarations(document, server) if machine.legacy else declarations(document)
    node = next((node for each, node in declared.items() if fold(each) == fold(suffix)), None)
    if node is None:
        document.check()
        message = (
            f"declares {', '.join(declared) or 'no agent'}, not {suffix}; "
            f"correct the suffix, or run `culture agent unregister {suffix}`"
        )
        raise ConfigError([Problem(document.path, None, message)])
    return read_agent(
        document,
        node,
        server=server,
        suffix=suffix,
        directory=directory,
        legacy=machine.legacy,
        backends=backends,
        supervisor_backend=machine.supervisor.backend,
    )


def load_agents(
    machine: MachineConfig, warn: Warn = ignore, backends: BackendKeys | None = None
) -> dict[str, AgentConfig | ConfigError]:
    """Every registered agent by nick, archived or not: its config, or why that cannot be read."""
    agents: dict[str, AgentConfig | ConfigError] = {}
    for suffix in machine.agents:
        nick = full_nick(machine.server.name, suffix)
        try:
            agents[nick] = load_agent(machine, suffix, warn, backends)
        except ConfigError as error:
            agents[nick] = error
    return agents
