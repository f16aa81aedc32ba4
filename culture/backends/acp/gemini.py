"""Gemini CLI."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect, write_private
from culture.backends.acp.tool_calls import OTHER, tool_output
from culture.backends.common.images import ImageLimits
from culture.backends.common.jsonrpc import Json
from culture.backends.common.private_paths import holds_any, program_folder
from culture.backends.common.program import Invocation, ShortCommand
from culture.backends.common.text import whole_characters
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

_NO_TOOLS = ("[[rule]]", 'toolName = "*"', 'decision = "deny"', "priority = 999")
_ASK_BEFORE_READING = (
    "[[rule]]",
    'toolName = ["read_file", "read_many_files", "grep_search", "glob", "run_shell_command"]',
    # Without a pattern, it still allows the commands that it judges read-only.
    'argsPattern = "."',
    'decision = "ask_user"',
    # Above the program's own rules, and below the user's.
    "priority = 0",
)
# In Gemini's folder: its transcripts, plans and memories, and the index of them.
_NOT_SHARED = ("tmp", "history", "projects.json")
# It writes what it learns of the user in the first and its method of login in the second, and we
# may add to the third.
_COPIED = ("GEMINI.md", "settings.json", "policies")
_ACP_FLAGS = ("--acp", "--experimental-acp")
_TRUST = "GEMINI_CLI_TRUST_WORKSPACE"
_API_KEY, _VERTEX, _GOOGLE_LOGIN = "gemini-api-key", "vertex-ai", "oauth-personal"
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
# Its settings may hold comments, so they are not read as JSON.
_SELECTED_METHOD = re.compile(r'^(?!\s*//).*?"selectedType"\s*:\s*"([^"]+)"', re.MULTILINE)


class Gemini(Dialect):
    """The dialect of Gemini CLI."""

    install_cure = "run: npm install -g @google/gemini-cli"
    login_cure = "set GEMINI_API_KEY, or set up Vertex AI; then run gemini and choose it with /auth"
    # It shrinks nothing. The size is Vertex AI's limit, and Gemini reads no GIF.
    image_limits = ImageLimits(7_000_000, frozenset(("image/png", "image/jpeg", "image/webp")))

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        method = _selected_method(environment) or _method_of_variables(environment)
        if method == _API_KEY and environment.get("GEMINI_API_KEY"):
            return True
        # Once it has been used, a key may be in the system's keychain. A stored Google login
        # proves nothing: Google has ended them for individuals.
        return None if method != _API_KEY or _users_folder(environment).exists() else False

    def credential(self, environment: Mapping[str, str], model: str = "") -> str:
        method = _selected_method(environment) or _method_of_variables(environment)
        if method == _API_KEY:
            return "GEMINI_API_KEY" if environment.get("GEMINI_API_KEY") else ""
        return {_VERTEX: "Vertex AI", _GOOGLE_LOGIN: "a Google login"}.get(method, method)

    def authentication_method(self, offered: list[Json], settings: RunnerSettings) -> str | None:
        # With no method selected it makes a session, but loads none. With one selected, it has
        # tried that already, and would delete the user's stored login if we named another.
        if _selected_method(settings.environment, settings.directory):
            return None
        return _method_of_variables(settings.environment)

    def terminal_command(self, command: Sequence[str], settings: RunnerSettings) -> TerminalCommand:
        program = [word for word in command if word not in _ACP_FLAGS]
        model = ["--model", settings.model] if settings.model else []
        if any(word.startswith(("-m", "--model")) for word in program):
            model = []
        arguments = (*program, *model, "--resume", str(settings.resume))
        return TerminalCommand(arguments, _environment(settings))

    async def prepare(
        self,
        reactor: IReactor,
        invocation: Invocation,
        settings: RunnerSettings,
        helper: ShortCommand,
    ) -> Invocation:
        # Its launcher is a second Node process, there only to raise the heap's limit.
        environment = {"GEMINI_CLI_NO_RELAUNCH": "true", **_environment(settings)}
        command = list(invocation.command)
        if not any(word.startswith(("--approval-mode", "--yolo", "-y")) for word in command):
            # Named, so that a settings file cannot choose a mode that does not ask.
            command += ["--approval-mode", "default"]
        if settings.files_directory and not settings.bare:
            # Outside its workspace it reads nothing, even with permission.
            command += ["--include-directories", str(settings.files_directory)]
        self.takes_system_prompt = settings.bare and bool(settings.system_prompt)
        if settings.bare:
            policy = write_private(settings.state_directory / "no-tools.toml", _NO_TOOLS)
            command += ["--admin-policy", str(policy)]
        if self.takes_system_prompt:
            prompt = write_private(settings.state_directory / "bare.md", [settings.system_prompt])
            environment["GEMINI_SYSTEM_MD"] = str(prompt)
        return replace(invocation, command=command, environment=environment)

    def tool_name(self, call: Json) -> str:
        if (kind := super().tool_name(call)) != OTHER:
            return kind
        match call.get("_meta"):
            case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}:
                return whole_characters(f"{server}_{tool}")
        # Unless the provider gave the call an id, it makes one from the tool's name.
        found = re.fullmatch(r"([\w.-]+?)(__.*|-\d{13}-\d+)", call["toolCallId"])
        return found[1] if found else OTHER

    def command_directory(self, call: Json, arguments: Json) -> str | None:
        found = re.match(r"\[in (.*?)\](?: \(| \[|$)", tool_output(call), re.DOTALL)
        return found[1] if found and call.get("kind") == "execute" else None

    def host_tool(self, call: Json) -> str | None:
        match call.get("_meta"):
            case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": str(tool)}}}:
                return tool if server == TOOL_SERVER_NAME else None
        return None


def _users_folder(environment: Mapping[str, str]) -> Path:
    return program_folder(environment, "GEMINI_CLI_HOME", "") / ".gemini"


def _selected_method(environment: Mapping[str, str], project: Path | None = None) -> str | None:
    """The method of login that its settings name. They are read in their order of rank."""
    system = environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
    for path in [
        *([Path(system)] if system else [Path(each, "settings.json") for each in _SYSTEM_FOLDERS]),
        *([project / ".gemini" / "settings.json"] if project else []),
        _users_folder(environment) / "settings.json",
    ]:
        with suppress(OSError):
            if found := _SELECTED_METHOD.search(path.read_text(errors="replace")):
                return found[1]
    return None


def _method_of_variables(environment: Mapping[str, str]) -> str:
    is_vertex = environment.get("GOOGLE_GENAI_USE_VERTEXAI") == "true"
    return _VERTEX if is_vertex and not environment.get("GEMINI_API_KEY") else _API_KEY


def _environment(settings: RunnerSettings) -> dict[str, str]:
    theirs = _users_folder(settings.environment)
    is_ours_to_say = not settings.bare and _TRUST not in settings.environment
    if is_ours_to_say and _is_distrusted(settings.directory, theirs / "trustedFolders.json"):
        raise BackendError(
            f"Gemini CLI was told not to trust {settings.directory}: "
            "run gemini there and change that with /permissions, or choose another directory"
        )
    return {
        # In a folder that it does not trust, it drops our tools without a word.
        _TRUST: "true",
        **settings.environment,
        "GEMINI_CLI_HOME": str(_make_home(theirs.parent, settings)),
    }


def _is_distrusted(directory: Path, rules_file: Path) -> bool:
    """Whether the longest of the user's rules that covers ``directory`` says so."""
    with suppress(OSError, ValueError, AttributeError):
        rules = json.loads(rules_file.read_bytes())
        for name, level in sorted(rules.items(), key=lambda rule: -len(rule[0])):
            folder = Path(name).parent if level == "TRUST_PARENT" else Path(name)
            if directory.resolve().is_relative_to(folder.resolve()):
                return bool(level == "DO_NOT_TRUST")
    return False


def _make_home(users_home: Path, settings: RunnerSettings) -> Path:
    """
    A home for this session alone, with the user's login and settings.

    Gemini keeps the transcripts and memories of a directory's sessions in one folder, which the
    model may read unasked.
    """
    home = settings.state_directory / "gemini-home"
    theirs, ours = users_home / ".gemini", home / ".gemini"
    (ours / "tmp").mkdir(mode=0o700, parents=True, exist_ok=True)
    shared = [path for path in theirs.glob("*") if path.name not in (*_NOT_SHARED, *_COPIED)]
    for path in [*shared, theirs / "tmp" / "bin", users_home / ".agents", users_home / ".env"]:
        link = home / path.relative_to(users_home)
        # Gemini replaces a link when it saves a file. The user's own is the one that counts.
        if path.exists() and (link.is_symlink() or not link.is_dir()):
            link.unlink(missing_ok=True)
            link.symlink_to(path)
    files = ("GEMINI.md", "settings.json")
    for name in files:
        (ours / name).unlink(missing_ok=True)
    shutil.rmtree(ours / "policies", ignore_errors=True)
    for path in [*(theirs / name for name in files), *theirs.glob("policies/*.toml")]:
        _copy(path, theirs, ours)
    if holds_any(settings.directory, [*settings.private_paths, theirs]):
        write_private(ours / "policies" / "culture-ask-before-reading.toml", _ASK_BEFORE_READING)
    if settings.resume and not (ours / "projects.json").exists():
        _fetch_transcript(settings.resume, theirs, ours)
    return home


def _fetch_transcript(session_id: str, theirs: Path, ours: Path) -> None:
    """Bring over a session that was begun in the user's own home."""
    for path in theirs.glob("tmp/*/chats/session-*"):
        if path.stem.endswith(f"-{session_id[:8]}"):
            _copy(path, theirs, ours)
            _copy(theirs / "projects.json", theirs, ours)


def _copy(path: Path, theirs: Path, ours: Path) -> None:
    """Copy a file, if it exists, to the same place in another folder."""
    if path.is_file():
        copy = ours / path.relative_to(theirs)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
