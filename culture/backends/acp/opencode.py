"""OpenCode, which asks before nothing unless it is configured to."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect, write_private
from culture.backends.acp.tool_calls import FIRST_TITLE, OTHER
from culture.backends.acp.transcript import plan_in
from culture.backends.common.diffs import file_diff, replacement_diff
from culture.backends.common.images import MAX_TOTAL_BYTES, ImageLimits
from culture.backends.common.jsonrpc import Json
from culture.backends.common.private_paths import holds_any
from culture.backends.common.program import Invocation, ShortCommand
from culture.backends.common.text import whole_characters
from culture.contracts.events import Plan, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

if TYPE_CHECKING:
    from culture.backends.acp.opencode_server import OpenCodeServer

# Laid over the user's files by OpenCode itself.
_OVERLAY = "OPENCODE_CONFIG_CONTENT"
_GUARDED_TOOLS = ("bash", "edit", "webfetch")
_READING_TOOLS = ("read", "grep", "glob", "list")
_BARE_AGENT = "culture-bare"
# Longer than any of our tools takes. OpenCode's own limit is a minute.
_TOOL_TIMEOUT_MS = 2 * 3600 * 1000


class OpenCode(Dialect):
    """The dialect of OpenCode."""

    install_cure = "run: npm install -g opencode-ai"
    login_cure = "set the provider's API key, or run: opencode auth login"
    takes_system_prompt = True
    compacts = True
    asks_early = True
    image_limits = ImageLimits(MAX_TOTAL_BYTES)  # It shrinks them.
    _server: "OpenCodeServer | None" = None
    # The providers whose key is in its config, which outranks any other.
    _keyed_providers: frozenset[str] = frozenset()

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        # A provider may also be set up by a variable or a config file.
        return True if _logins(environment) else None

    def credential(self, environment: Mapping[str, str], model: str = "") -> str:
        provider = model.partition("/")[0]
        if provider in self._keyed_providers:
            return f"the apiKey of {provider} in OpenCode's config"
        if logins := [name for name in _logins(environment) if provider in ("", name)]:
            return f"OpenCode's login for {', '.join(logins)}"
        variable = f"{provider.upper()}_API_KEY"
        return variable if environment.get(variable) else ""

    async def has_session(self, session_id: str) -> bool | None:
        # Over ACP it gives one error for every fault. An id of another form is another program's.
        if not session_id.startswith("ses"):
            return False
        return not await self._server.denies_having(session_id) if self._server else None

    def terminal_command(self, command: Sequence[str], settings: RunnerSettings) -> TerminalCommand:
        program = command[: list(command).index("acp")]
        return TerminalCommand((*program, "--session", str(settings.resume)), settings.environment)

    async def prepare(
        self,
        reactor: IReactor,
        invocation: Invocation,
        settings: RunnerSettings,
        helper: ShortCommand,
    ) -> Invocation:
        overlay = _parse(invocation.environment.get(_OVERLAY) or "{}", _OVERLAY)
        # It also serves its whole API on a local port, to anyone unless there is a password.
        environment = {"OPENCODE_SERVER_PASSWORD": secrets.token_hex(16), **invocation.environment}
        if settings.bare:
            _make_bare(overlay, environment, settings)
        else:
            program = invocation.command[: list(invocation.command).index("acp")]
            printed = await helper.run(replace(invocation, command=[*program, "debug", "config"]))
            text = printed.decode(errors="replace")
            config = _parse(text[text.find("{") :], "the output of opencode debug config")
            _make_ask(overlay, config, settings)
            self._keyed_providers = frozenset(
                name
                for name, provider in config.get("provider", {}).items()
                if provider.get("options", {}).get("apiKey")
            )
        if settings.system_prompt and not settings.bare:
            path = write_private(settings.state_directory / "role.md", [settings.system_prompt])
            overlay.setdefault("instructions", []).append(str(path))
        environment[_OVERLAY] = json.dumps(overlay)
        command = list(invocation.command)
        if not any(word.startswith(("--port", "--hostname")) for word in command):
            # Only OpenCode's agents pay for the HTTP client.
            from culture.backends.acp.opencode_server import OpenCodeServer

            self._server = OpenCodeServer(reactor, environment, invocation.directory)
            command += self._server.arguments
        return replace(invocation, command=command, environment=environment)

    def tool_name(self, call: Json) -> str:
        # It announces a call under its tool's name. A later title may be the model's words.
        name = super().tool_name(call)
        return whole_characters(call.get(FIRST_TITLE) or name) if name == OTHER else name

    def plan(self, call: Json) -> Plan | None:
        match self.tool_name(call), call.get("rawOutput"):
            case "todowrite", {"metadata": {"todos": list(todos)}}:
                return plan_in(todos)
        return None

    def change(self, call: Json, arguments: Json) -> str:
        # The diff in its request has lost its indentation.
        match call.get("kind"), arguments:
            case "edit", {"oldString": str(old), "newString": str(new)}:
                return replacement_diff(old, new, bool(arguments.get("replaceAll")))
            case "edit", {"content": str(text)}:
                return file_diff(str(arguments.get("filePath")), None, text)
            case "edit", {"patchText": str(text)}:
                return text
        return super().change(call, arguments)

    def command_directory(self, call: Json, arguments: Json) -> str | None:
        return arguments.get("workdir")

    async def stall(self, session_id: str) -> TurnEnd | None:
        return await self._server.stall(session_id) if self._server else None

    async def provider_status(self, session_id: str) -> int | None:
        return await self._server.provider_status(session_id) if self._server else None

    async def tokens(self, session_id: str) -> Usage | None:
        return await self._server.tokens(session_id) if self._server else None


def _data_folder(environment: Mapping[str, str]) -> Path:
    """Spelt as OpenCode spells it, with no link resolved."""
    data = environment.get("XDG_DATA_HOME") or f"{environment.get('HOME', '')}/.local/share"
    return Path(data, "opencode")


def _logins(environment: Mapping[str, str]) -> list[str]:
    """The providers that ``opencode auth login`` has been run for."""
    with suppress(OSError, ValueError, BackendError):
        return sorted(_parse((_data_folder(environment) / "auth.json").read_text(), "auth.json"))
    return []


def _is_repository(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def _parse(text: str, what: str) -> Json:
    with suppress(ValueError):
        if isinstance(config := json.loads(text), dict):
            return config
    raise BackendError(f"{what} is not a plain JSON object")


def _make_bare(overlay: Json, environment: dict[str, str], settings: RunnerSettings) -> None:
    prompt = write_private(settings.state_directory / "bare.md", [settings.system_prompt])
    agent = {"mode": "primary", "prompt": f"{{file:{prompt}}}", "permission": {"*": "deny"}}
    overlay.setdefault("agent", {})[_BARE_AGENT] = agent
    overlay["default_agent"] = _BARE_AGENT
    environment["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    # The project's own file may be where the provider is set up.
    for path in sorted(settings.directory.glob("opencode.json*")):
        if path.suffix in (".json", ".jsonc"):
            environment.setdefault("OPENCODE_CONFIG", str(path))


def _make_ask(overlay: Json, config: Json, settings: RunnerSettings) -> None:
    """Add rules to ``overlay`` that tighten, and never loosen, those of the user's ``config``."""
    names = [*config.get("mcp", {}), *settings.mcp_servers]
    servers = [re.sub(r"[^\w-]", "_", name) + "_" for name in names]
    data = _data_folder(settings.environment)
    private = [form for path in settings.private_paths for form in (path, path.resolve())]
    # To OpenCode the whole repository is inside, and no rule for outside folders applies there.
    places = [settings.directory.resolve(), *settings.directory.resolve().parents]
    inside = next((place for place in places if _is_repository(place)), places[0])
    readers = _READING_TOOLS if holds_any(inside, [*private, data]) else ()
    for name in {"build", config.get("default_agent", "build")}:
        own = config.get("agent", {}).get(name, {}).get("permission", {})
        built_in = {"edit": "deny"} if name == "plan" else {}
        layers = [built_in, config.get("permission", {}), own]
        rules: Json = {}
        for tool in (*_GUARDED_TOOLS, *readers, *servers):
            rules |= _asking_rules(tool, layers)
        rules |= _private_rules(private, data, settings.files_directory, layers)
        # A subagent's permission requests are never passed on over ACP, so it would hang.
        rules["task"] = "deny"
        rules |= {f"{TOOL_SERVER_NAME}_{tool.name}": "allow" for tool in settings.tools}
        agent = overlay.setdefault("agent", {}).setdefault(name, {})
        agent["permission"] = {**agent.get("permission", {}), **rules}
    experimental = overlay.setdefault("experimental", {})
    experimental.update(mcp_timeout=_TOOL_TIMEOUT_MS, continue_loop_on_deny=True)


def _private_rules(private: list[Path], data: Path, own: Path | None, layers: list[Json]) -> Json:
    """Rules for the folders that hold other sessions' words, which outrank the user's own."""
    [users] = _asking_rules("external_directory", layers).values()

    def ask_unless_denied(folder: str) -> str:
        *_, action = (action for pattern, action in users.items() if fnmatchcase(folder, pattern))
        return "deny" if action == "deny" else "ask"

    # It is asked about a file's folder, so a private file can only have its folder asked about.
    folders = [f"{path.parent}/*" for path in private if path.is_file()]
    patterns = {folder: ask_unless_denied(folder) for folder in folders}
    patterns |= {f"{path}/*": "deny" for path in [*private, data]}
    # The runner itself allows what only reads the session's own files.
    for form in (own, own.resolve()) if own else ():
        patterns[f"{form}/*"] = ask_unless_denied(f"{form}/*")
    # Every session's long outputs are put aside here, so the host is asked. OpenCode adds a last
    # rule that allows the folder, unless it finds a denial in exactly these words.
    outputs = f"{data}/tool-output/*"
    return {
        "external_directory": {outputs: "deny"},
        "external_directory**": {**patterns, outputs: ask_unless_denied(outputs)},
    }


def _asking_rules(tool: str, layers: list[Json]) -> Json:
    """
    Rules that ask about ``tool`` (or, ending in "_", a server's tools) and keep the user's own.

    The last rule that matches wins, and a key that the user has too would be merged into its old
    place. So each key here is a new spelling, with more stars.
    """
    patterns = {"*": "ask"}
    particular = {}
    for key, rule in (item for layer in layers for item in layer.items()):
        if fnmatchcase(tool, key):
            for pattern, action in rule.items() if isinstance(rule, dict) else [("*", rule)]:
                if pattern == "*":
                    patterns = {"*": "deny" if action == "deny" else "ask"}
                else:
                    patterns.pop(pattern, None)
                    patterns[pattern] = action
        elif tool.endswith("_") and key.startswith(tool):
            particular[f"{key}***"] = rule
    return {f"{tool}**": patterns, **particular}
