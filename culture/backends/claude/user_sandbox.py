"""The user's own sandbox for commands, which approves none and lets none out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

_PATH_KEYS = ("allowRead", "allowWrite", "denyRead", "denyWrite", "path")


def sandbox_of(written: Iterable[tuple[object, Path]]) -> dict[str, Any]:
    """``written`` has each file's ``sandbox``, with the folder at which its paths start."""
    sandbox: dict[str, Any] = {}
    for table, anchor in written:
        if isinstance(table, dict):
            sandbox = _merged(sandbox, _anchored(table, anchor))
    # These settings outrank the project's, whose own sandbox must not be turned off.
    if sandbox.pop("enabled", False):
        # Whoever approves a command is not shown that it would leave the sandbox.
        sandbox.update(enabled=True, allowUnsandboxedCommands=False)
    return {**sandbox, "autoAllowBashIfSandboxed": False}


def _merged(earlier: Any, later: Any) -> Any:
    match earlier, later:
        case dict(), dict():
            return earlier | {key: _merged(earlier.get(key), each) for key, each in later.items()}
        case list(), list():
            return earlier + later
    return later


def _anchored(value: Any, anchor: Path, key: str = "") -> Any:
    match value:
        case dict():
            return {name: _anchored(each, anchor, name) for name, each in value.items()}
        case list():
            return [_anchored(each, anchor, key) for each in value]
        case str() if key in _PATH_KEYS and not value.startswith(("/", "~")):
            return str(anchor / value)
    return value
