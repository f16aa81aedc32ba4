"""What an agent takes from the user's own Claude Code settings: only what they forbid."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from culture.backends.claude.private_reads import own_folder, pattern
from culture.backends.claude.user_hooks import EVENTS, refusing_hooks
from culture.backends.claude.user_sandbox import sandbox_of
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

_PROJECT_FILE = Path(".claude", "settings.json")
_LOCAL_FILE = Path(".claude", "settings.local.json")
_LISTS = ("claudeMdExcludes", "deniedMcpServers", "disabledMcpjsonServers")
# One slash starts at the folder that the settings belong to, and two at the root.
_ANCHORED = re.compile(r"(\w+)\((/(?!/).*)", re.DOTALL)
_PATH_TOOLS = ("Edit", "Glob", "Grep", "NotebookEdit", "Read", "Write")


def restrictions(settings: RunnerSettings) -> dict[str, Any]:
    """
    Settings that keep the user's restrictions, and keep the agent from the user's own files.

    The program cannot be told to load these files, since their ``allow`` rules would come too.
    """
    own, directory = own_folder(settings.environment), settings.directory.resolve()
    home = Path(settings.environment.get("HOME") or Path.home()).resolve()
    rules: dict[str, list[str]] = {"deny": [], "ask": []}
    lists: dict[str, list[object]] = {name: [] for name in _LISTS}
    files = [(path, anchor, _read(path)) for path, anchor in _files(own, directory)]
    for path, anchor, written in files:
        for kind, found in rules.items():
            listed = _list_at(written.get("permissions"), kind)
            found += [_anchored(rule, anchor) for rule in listed if isinstance(rule, str)]
        for name, entries in lists.items():
            entries += _list_at(written, name)
        rules["deny"].append(f"Edit({pattern(path)})")
    rules["deny"].append(f"Edit({pattern(home / '.claude.json')})")
    if not directory.is_relative_to(own):
        rules["deny"].append(f"Edit({pattern(own)}/**)")
    if directory != home:
        # The program looks in every folder above the project, and takes these for a project's.
        folder = re.sub(r"[][*?\\(){}!+@|]", r"\\\g<0>", str(home / ".claude"))
        lists["claudeMdExcludes"] += [f"{folder}/CLAUDE.md", f"{folder}/rules/**"]
    sandbox = sandbox_of((written.get("sandbox"), anchor) for _, anchor, written in files)
    hooks = _hooks({path: written for path, _, written in files}, directory)
    return {"permissions": rules, "sandbox": sandbox, **hooks, **lists}


def project_has_hook(directory: Path, event: str) -> bool:
    """The program loads the project's hooks itself, so their verdicts cannot be filtered."""
    return bool(_list_at(_read(directory / _PROJECT_FILE).get("hooks"), event))


def _hooks(files: dict[Path, dict[str, Any]], directory: Path) -> dict[str, Any]:
    users, *local = files.values()
    ranked = [users, _read(directory / _PROJECT_FILE), *local]
    switches = [each["disableAllHooks"] for each in ranked if "disableAllHooks" in each]
    if switches and switches[-1]:
        return {}
    hooks: dict[str, list[object]] = {event: [] for event in EVENTS}
    for path, written in files.items():
        for event, groups in hooks.items():
            groups += refusing_hooks(path, event, _list_at(written.get("hooks"), event))
    return {"hooks": hooks, "disableAllHooks": False}


def _files(own: Path, directory: Path) -> Iterator[tuple[Path, Path]]:
    """Each file of the user's settings, with the folder at which its rules' paths start."""
    yield own / "settings.json", own
    yield directory / _LOCAL_FILE, directory
    repositories = (each for each in (directory, *directory.parents) if (each / ".git").exists())
    if (root := next(repositories, directory)) != directory:
        yield root / _LOCAL_FILE, root


def _read(path: Path) -> dict[str, Any]:
    try:
        written = json.loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
        if not isinstance(written, dict):
            raise ValueError("it holds no JSON object")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise BackendError(f"cannot read the deny rules in {path}: {error}; mend it") from error
    return written


def _list_at(table: object, key: str) -> list[object]:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, list) else []


def _anchored(rule: str, folder: Path) -> str:
    match = _ANCHORED.fullmatch(rule)
    return f"{match[1]}({pattern(folder)}{match[2]}" if match and match[1] in _PATH_TOOLS else rule
