"""Where an agent is declared: in a culture.yaml, or in the list of a legacy agents.yaml."""

from collections.abc import Collection
from pathlib import Path
from types import MappingProxyType

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from culture.config.agent import AgentConfig
from culture.config.document import Document, is_null, line_of
from culture.config.machine import MachineConfig
from culture.config.reader import Reader
from culture.config.schema import nearest, written_fields
from culture.config.values import BackendName, Suffix
from culture.protocol.names import MAX_NICK_LENGTH, fold, full_nick, is_nick

AGENT_FILE = "culture.yaml"
LEGACY_BACKEND = "copilot"
# The keys that only the legacy format has, and what culture.yaml has in their place.
LEGACY_KEYS = {
    "nick": "use suffix",
    "agent": "use backend",
    "directory": "an agent works in the folder of its culture.yaml",
}


def declarations(document: Document) -> dict[str, MappingNode]:
    """The agents of a culture.yaml, flat or listed, by suffix."""
    listed = document.child(document.root, "agents")
    if listed is None:
        return _by_name(document, [document.root], "suffix", "")
    if document.child(document.root, "suffix") is not None:
        document.error(listed, "has both suffix and agents; move that agent into the list")
    for name, (key, value) in document.entries(document.root).items():
        # An unknown block may be there only to carry an anchor.
        is_setting = name in written_fields(AgentConfig) or isinstance(value, ScalarNode)
        if is_setting and name not in ("agents", "suffix"):
            document.warn(key, f"{name} is ignored beside agents; move it into each agent")
    if not isinstance(listed, SequenceNode):
        if not is_null(listed):
            document.error(listed, "agents must be a list, each item starting with `- suffix:`")
        return {}
    return _by_name(document, listed.value, "suffix", "")


def legacy_declarations(document: Document, server: str) -> dict[str, MappingNode]:
    listed = document.child(document.root, "agents")
    items = listed.value if isinstance(listed, SequenceNode) else []
    return _by_name(document, items, "nick", f"{server}-")


def _by_name(
    document: Document, nodes: list[Node], key: str, prefix: str
) -> dict[str, MappingNode]:
    found: dict[str, tuple[str, MappingNode]] = {}
    for node in nodes:
        # Only the name is looked at, so that a fault in one agent's settings stops no other.
        written = document.child(node, key)
        if not isinstance(node, MappingNode) or written is None or is_null(written):
            document.error(
                node, f"an agent needs a name; add a line such as `{key}: {prefix}helper`"
            )
        elif (name := Reader(document).value(Suffix, written, key)) is not None:
            if fold(name).startswith(fold(prefix)) and name[len(prefix) :]:
                name = name[len(prefix) :]
            if fold(name) in found:
                lines = f"line {line_of(found[fold(name)][1])} and again on line {line_of(node)}"
                document.error(node, f"the agent {name} is on {lines}; rename one")
            found.setdefault(fold(name), (name, node))
    return dict(found.values())


def legacy_directory(document: Document, node: MappingNode) -> Path | None:
    written = document.child(node, "directory")
    if written is None or is_null(written):
        document.error(node, "an agent needs a directory to work in")
    directory: Path | None = Reader(document).value(Path, written, "directory")
    return directory


def read_agent(
    document: Document,
    node: MappingNode,
    *,
    server: str,
    suffix: str,
    directory: Path,
    legacy: bool = False,
    option_names: Collection[str] = (),
) -> AgentConfig:
    """Raises every error that the document has on record."""
    reader = Reader(document)
    known = written_fields(AgentConfig)
    others = {name: entry for name, entry in document.entries(node).items() if name not in known}
    arguments = reader.keys(AgentConfig, node, skip=others) | {"suffix": suffix}
    if legacy:
        backend = reader.value(BackendName, document.child(node, "agent"), "agent")
        arguments.setdefault("backend", backend or LEGACY_BACKEND)
    options = {}
    for name, (key, value) in others.items():
        if name in LEGACY_KEYS:
            if not legacy:
                document.warn(key, f"{name} is ignored in {AGENT_FILE}; {LEGACY_KEYS[name]}")
            continue
        if name not in option_names and (doubt := _doubt(name, [*known, *option_names])):
            document.warn(key, doubt)
        if not is_null(value):
            options[name] = reader.value(object, value, name)
    nick = full_nick(server, suffix)
    if not is_nick(nick):
        document.error(node, f"the nick {nick} is over {MAX_NICK_LENGTH} characters; shorten it")
    document.check()
    return AgentConfig(
        nick=nick, directory=directory, options=MappingProxyType(options), **arguments
    )


def _doubt(name: str, known: Collection[str]) -> str | None:
    """Why a key that goes to the backend may not have been meant for it."""
    if name in written_fields(MachineConfig):
        return f"{name} has no effect on one agent; move it to the top level of server.yaml"
    guess = nearest(name, known, 0.8)
    return guess and f"unknown key {name} goes to the backend; did you mean {guess}?"
