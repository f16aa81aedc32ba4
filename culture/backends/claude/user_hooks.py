"""The user's own hooks that can refuse a prompt or a tool call, made unable to do more."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from twisted.logger import Logger

from culture.backends.common.hook_filter import filtered

EVENTS = ("PreToolUse", "UserPromptSubmit")

_log = Logger()


def refusing_hooks(path: Path, event: str, groups: list[Any]) -> Iterator[dict[str, Any]]:
    """Each hook of ``groups``, which the file at ``path`` lists for ``event``, as a group."""
    for group in groups:
        match group:
            case {"hooks": list(hooks)}:
                for hook in hooks:
                    if carried := _filtered(path, event, hook):
                        yield {**group, "hooks": [carried]}


def _filtered(path: Path, event: str, hook: Any) -> dict[str, Any] | None:
    match hook:
        case {"async": True} | {"asyncRewake": True}:
            return None  # Nothing waits for it, so it can refuse nothing.
        case {"type": "command", "command": str(command), "args": list(arguments)}:
            program, *rest = filtered([command, *arguments])
            return {**hook, "command": program, "args": rest}
        case {"type": "command", "command": str(command)}:
            return {**hook, "command": shlex.join(filtered(["/bin/sh", "-c", command]))}
    _log.warn("A {event} hook in {path} is no command, and is not run", event=event, path=path)
    return None
