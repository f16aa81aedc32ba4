"""Gemini CLI."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect, write_private
from culture.backends.acp.tool_calls import tool_output
from culture.backends.common.jsonrpc import Json
from culture.backends.common.private_paths import holds_any, program_folder
from culture.backends.common.program import Invocation, ShortCommand
from culture.contracts.settings import RunnerSettings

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
# It is told to keep what it learns of the user in the first, and we may add to the second.
_COPIED = ("GEMINI.md", "policies")


class Gemini(Dialect):
    """The dialect of Gemini CLI."""

    install_cure = "run: npm install -g @google/gemini-cli"
    login_cure = "run gemini once to sign in, or set GEMINI_API_KEY"

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        home = Path(environment.get("GEMINI_CLI_HOME") or environment.get("HOME", "/"), ".gemini")
        if environment.get("GEMINI_API_KEY") or (home / "oauth_creds.json").exists():
            return True
        # Once it has been used, a key may be in the system's keychain.
        return None if home.exists() or "GOOGLE_GENAI_USE_VERTEXAI" in environment else False

    async def prepare(
        self, reactor: Any, invocation: Invocation, settings: RunnerSettings, helper: ShortCommand
    ) -> Invocation:
        users_home = program_folder(invocation.environment, "GEMINI_CLI_HOME", "")
        environment = {
            # In a folder that it does not trust, it drops our tools without a word.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            # Its launcher is a second Node process, there only to raise the heap's limit.
            "GEMINI_CLI_NO_RELAUNCH": "true",
            **invocation.environment,
            "GEMINI_CLI_HOME": str(_make_home(users_home, settings)),
        }
        command = list(invocation.command)
        if not any(word.startswith(("--approval-mode", "--yolo", "-y")) for word in command):
            # Named, so that a settings file cannot choose a mode that does not ask.
            command += ["--approval-mode", "default"]
        self.takes_system_prompt = settings.bare and bool(settings.system_prompt)
        if settings.bare:
            policy = write_private(settings.state_directory / "no-tools.toml", _NO_TOOLS)
            command += ["--admin-policy", str(policy)]
        if self.takes_system_prompt:
            prompt = write_private(settings.state_directory / "bare.md", [settings.system_prompt])
            environment["GEMINI_SYSTEM_MD"] = str(prompt)
        return replace(invocation, command=command, environment=environment)

    def command_directory(self, call: Json, arguments: Json) -> str | None:
        found = re.match(r"\[in (.*?)\](?: \(| \[|$)", tool_output(call), re.DOTALL)
        return found[1] if found and call.get("kind") == "execute" else None

    def host_tool(self, call: Json) -> str | None:
        match call.get("_meta"):
            case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": str(tool)}}}:
                return tool if server == TOOL_SERVER_NAME else None
        return None


def _make_home(users_home: Path, settings: RunnerSettings) -> Path:
    """
    A home for this session alone, with links to the user's login and settings.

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
    (ours / "GEMINI.md").unlink(missing_ok=True)
    shutil.rmtree(ours / "policies", ignore_errors=True)
    for path in [theirs / "GEMINI.md", *theirs.glob("policies/*.toml")]:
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
