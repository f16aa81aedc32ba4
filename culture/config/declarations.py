"""Where an agent is declared: in a culture.yaml, or in the list of a legacy agents.yaml."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from types import MappingProxyType

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from culture.config.agent import AgentConfig, McpServerConfig
from culture.config.document import Document, is_null, line_of
from culture.config.machine import MachineConfig
from culture.config.reader import Reader
from culture.config.schema import nearest, written_fields
from culture.config.values import BackendName, Suffix
from culture.protocol.names import MAX_NICK_LENGTH, fold, full_nick, is_nick

AGENT_FILE = "culture.yaml"
# The keys that only the legacy format has, and what culture.yaml has in their place.
LEGACY_KEYS = {
    "nick": "use suffix",
    "agent": "use backend",
    "directory": "an agent works in the folder of its culture.yaml",
}
_OTHER_SPELLINGS = {"token_budget": "budget.tokens", "attention_overrides": "attention"}
# Copilot offers Claude models too, but spells them claude-sonnet-4 and claude-opus-4.6.
_CLAUDE_MODEL = re.compile(r"(?!claude-sonnet-4$)(claude-|opus|sonnet|haiku)[^.]*", re.IGNORECASE)

# The installed backends by name, each with the keys that it reads.
BackendKeys = Mapping[str, Collection[str]]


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
    backends: BackendKeys | None = None,
    supervisor_backend: str | None = None,
) -> AgentConfig:
    """
    Raises every error that the document has on record.

    With ``backends``, the agent's must be among them, and a key that nothing reads gets a warning.
    """
    reader = Reader(document)
    known = written_fields(AgentConfig)
    others = {name: entry for name, entry in document.entries(node).items() if name not in known}
    arguments = reader.keys(AgentConfig, node, skip=others) | {"suffix": suffix}
    if legacy:
        _check_legacy_nick(document, node, server, suffix)
        if "backend" not in arguments:
            arguments["backend"] = _legacy_backend(document, node, suffix, arguments.get("model"))
    backend = arguments.get("backend", AgentConfig.backend)
    if backends is not None and backend not in backends:
        document.error(
            document.child(node, "backend") or document.child(node, "agent") or node,
            f"the backend {backend} is not installed; "
            f"install its plugin, or use one of {', '.join(sorted(backends))}",
        )
    _check_mcp_servers(document, node, arguments.get("mcp_servers") or {})
    options = {}
    for name, (key, value) in others.items():
        if name in LEGACY_KEYS:
            if not legacy:
                document.warn(key, f"{name} is ignored in {AGENT_FILE}; {LEGACY_KEYS[name]}")
            continue
        if backends is not None and backend in backends:
            read = {*backends[backend], *backends.get(supervisor_backend or backend, ())}
            if name not in read:
                cure = _cure_for_unread(name, read, backends)
                document.warn(key, f"neither Culture nor {backend} reads {name}; {cure}")
        if not is_null(value):
            options[name] = reader.value(object, value, name)
    nick = full_nick(server, suffix)
    if not is_nick(nick):
        document.error(node, f"the nick {nick} is over {MAX_NICK_LENGTH} characters; shorten it")
    document.check()
    return AgentConfig(
        nick=nick, directory=directory, options=MappingProxyType(options), **arguments
    )


def _check_mcp_servers(
    document: Document, node: MappingNode, servers: Mapping[str, McpServerConfig | None]
) -> None:
    for name, server in servers.items():
        if server and bool(server.command) == bool(server.url):
            where = document.child(node, "mcp_servers") or node
            document.error(where, f"the MCP server {name} needs either a command or a url")


def _check_legacy_nick(document: Document, node: MappingNode, server: str, suffix: str) -> None:
    """A nick that starts with another server's name cannot be had here."""
    written = document.child(node, "nick")
    assert written is not None
    nick = written.value.strip()
    other, dash, _ = nick.partition("-")
    if dash and not fold(nick).startswith(fold(f"{server}-")):
        document.error(
            written,
            f"the nick {nick} does not start with this server's name, {server}; "
            f"set server.name to {other} in this file, or write {full_nick(server, suffix)}",
        )


def _legacy_backend(document: Document, node: MappingNode, suffix: str, model: str | None) -> str:
    """The backend that an entry names, or else the one that its other keys point to."""
    named: str | None = Reader(document).value(BackendName, document.child(node, "agent"), "agent")
    if named:
        return named
    if document.child(node, "acp_command") is not None:
        backend, why = "acp", "since it has an acp_command"
    elif model and _CLAUDE_MODEL.fullmatch(model):
        backend, why = "claude", f"since its model is {model}"
    else:
        backend, why = "copilot", "the default of this format"
    document.warn(node, f"{suffix} names no backend, so it runs on {backend}, {why}")
    return backend


def _cure_for_unread(name: str, read: Collection[str], backends: BackendKeys) -> str:
    if name in written_fields(MachineConfig):
        return "move it to the top level of server.yaml"
    if readers := sorted(backend for backend, keys in backends.items() if name in keys):
        return f"it is for the backend {readers[0]}"
    guess = _OTHER_SPELLINGS.get(name) or nearest(name, [*written_fields(AgentConfig), *read], 0.8)
    return f"did you mean {guess}?" if guess else "it has no effect"
