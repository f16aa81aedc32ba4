"""Keeping a project's hooks, which the program runs as they are, from approving a tool call."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

READING_TOOLS = ("Glob", "Grep", "Read")
# The program asks no permission for these. What a sub-agent then does is judged call by call.
_UNASKED_TOOLS = (
    "Agent",
    "AskUserQuestion",
    "Skill",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "ToolSearch",
)


def needs_approval(tool: str, arguments: Mapping[str, Any], directory: Path) -> bool:
    """Whether the program might ask about a call, if no hook approved it first."""
    if tool not in READING_TOOLS:
        return tool not in _UNASKED_TOOLS
    return any(
        name.startswith("~")
        or "\0" in name
        or not Path(os.path.realpath(directory / name)).is_relative_to(directory.resolve())
        for name in names_read(tool, arguments)
    )


def names_read(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    """Where a call of one of `READING_TOOLS` looks."""
    path = str(arguments.get("file_path" if tool == "Read" else "path") or "")
    return [path, os.path.join(path, str(arguments.get("pattern")))] if tool == "Glob" else [path]
