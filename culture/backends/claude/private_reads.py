"""Keeping Claude Code from the other sessions' files, some of which it would read unasked."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from culture.backends.claude.project_hooks import READING_TOOLS, names_read
from culture.backends.common.private_paths import holds_any, outermost, program_folder
from culture.backends.common.received_files import is_among_received_files, is_own_file
from culture.contracts.settings import RunnerSettings

# The start of an absolute path (also in an option), of "~", of "..", or of a variable.
_WAY_OUT = re.compile(r"(^|[\s=<:,{(]|\s-\w+)[/~]|(?<!\w)\.\.|\$[\w{(/]")


def permission_rules(settings: RunnerSettings) -> dict[str, list[str]]:
    """The ``permissions`` of the program's settings."""
    own = own_folder(settings.environment)
    private = outermost(settings.private_paths)
    # A denial can have no exception, so `Permissions` is asked about received files, and decides.
    received = [settings.files_directory.parent.resolve()] if settings.files_directory else []
    denied = [path for path in private if path not in received]
    deny = [f"Read({pattern(path)}{inside})" for path in denied for inside in ("", "/**")]
    deny += [f"Read({pattern(own)}/projects/{name})" for name in ("**/*.jsonl", "*/memory/**")]
    # Long tool outputs and scratch files are here, this session's among the others'.
    shared = [own, _temporary_folder(settings.environment)]
    ask = [f"Read({pattern(path)}/**)" for path in [*shared, *received]]
    if holds_any(settings.directory, [*private, *shared]):
        # A rule for a path does not stop a search that begins above it.
        ask += ["Bash", "Glob", "Grep"]
    return {"deny": deny, "ask": ask}


def reads_own_output(
    settings: RunnerSettings, session_id: str, tool: str, arguments: Mapping[str, Any]
) -> bool:
    """Whether a tool call reads a long output that the program put aside for this session."""
    path = arguments.get("file_path")
    if tool != "Read" or not isinstance(path, str) or "\0" in path:
        return False
    folder = Path(os.path.realpath(path)).parent
    projects = own_folder(settings.environment) / "projects"
    return folder.is_relative_to(projects) and folder.parts[-2:] == (session_id, "tool-results")


def received_file_verdict(
    settings: RunnerSettings, tool: str, arguments: Mapping[str, Any]
) -> bool | None:
    """Whether a call that reads received files reads this session's. None for any other call."""
    if tool not in READING_TOOLS:
        return None
    names = names_read(tool, arguments)
    if all(is_own_file(settings, name) for name in names):
        return True
    is_foreign = any(
        is_among_received_files(settings, name) and not is_own_file(settings, name)
        for name in map(os.path.expanduser, names)
    )
    return False if is_foreign else None


def may_leave_directory(command: str, directory: Path) -> bool:
    """
    Whether a command may name a file outside ``directory``, and so must be asked about.

    The program asks about most such commands, but whatever the rules say, it lets a read-only one
    see the long outputs and scratch files of the directory's other sessions.
    """
    unquoted = re.sub(r"\\\n|['\"\\]", "", command)
    inside = rf"(?:{re.escape(str(directory))}|/dev/null)(?=[/\s;]|$)"
    return bool(_WAY_OUT.search(re.sub(rf"(?<![^\s=>]){inside}", "x", unquoted)))


def own_folder(environment: Mapping[str, str]) -> Path:
    return program_folder(environment, "CLAUDE_CONFIG_DIR", ".claude")


def _temporary_folder(environment: Mapping[str, str]) -> Path:
    parent = environment.get("CLAUDE_CODE_TMPDIR") or environment.get("TMPDIR") or "/tmp"
    return Path(parent, f"claude-{os.getuid()}").resolve()


def pattern(path: Path) -> str:
    """A rule is written as in .gitignore, and an absolute path starts with two slashes."""
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", str(path))
