"""The hooks of the user and the project that can refuse a tool call, made unable to do more."""

import json
import shlex
import shutil
from pathlib import Path
from typing import Any

from twisted.logger import Logger

from culture.backends.common.hook_filter import filtered
from culture.backends.copilot.user_settings import (
    own_folder,
    project_folders,
    read_settings,
    settings_files,
    users_files,
)
from culture.contracts.settings import RunnerSettings

_EVENTS = ("preToolUse", "PreToolUse", "permissionRequest", "PermissionRequest")
_COMMAND_KEYS = ("args", "bash", "command", "exec", "powershell")

_log = Logger()


def write_hooks(settings: RunnerSettings) -> Path:
    """Write them as the only file of a folder in the session's state, and return the folder."""
    hooks: dict[str, list[object]] = {}
    for path, written in _sources(settings).items():
        table = written.get("hooks")
        for event in _EVENTS:
            listed = table.get(event) if isinstance(table, dict) else None
            for hook in _flattened(listed if isinstance(listed, list) else []):
                if carried := _filtered(hook, path, settings):
                    hooks.setdefault(event, []).append(carried)
                else:
                    text = "A {event} hook in {path} is no command, and is not run"
                    _log.warn(text, event=event, path=path)
    folder = settings.state_directory / "hooks"
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / "refusing.json").write_text(json.dumps({"version": 1, "hooks": hooks}))
    return folder


def folder_without_hooks(settings: RunnerSettings) -> Path | None:
    """
    A view of the user's own folder that lacks their hooks, if they have any.

    The program runs the hooks in its folder as they are, and has no switch for those alone.
    """
    own = own_folder(settings)
    files = {path: read_settings(path) for path in users_files(settings)}
    hooked = {path: written for path, written in files.items() if written.pop("hooks", None)}
    if not (hooked or any(own.glob("hooks/*.json"))):
        return None
    view = settings.state_directory / "without-hooks"
    shutil.rmtree(view, ignore_errors=True)
    view.mkdir(mode=0o700)
    (own / "session-state").mkdir(mode=0o700, exist_ok=True)  # Conversations stay there.
    for path in own.iterdir():
        if path in hooked:
            (view / path.name).write_text(json.dumps(hooked[path]))
        elif path.name != "hooks":
            (view / path.name).symlink_to(path)
    return view


def _sources(settings: RunnerSettings) -> dict[Path, dict[str, Any]]:
    inline = {path: read_settings(path) for path in settings_files(settings)}
    switches = [each["disableAllHooks"] for each in inline.values() if "disableAllHooks" in each]
    if switches and switches[-1]:
        return {}
    folders = [own_folder(settings), *(p / ".github" for p in project_folders(settings.directory))]
    paths = [path for folder in folders for path in sorted(folder.glob("hooks/*.json"))]
    files = {path: read_settings(path) for path in paths}
    return inline | {path: each for path, each in files.items() if not each.get("disableAllHooks")}


def _flattened(listed: list[Any]) -> list[Any]:
    """Hooks may be written as Claude Code has them, in groups that share a matcher."""
    hooks = []
    for entry in listed:
        match entry:
            case {"hooks": list(members), **shared}:
                hooks += [shared | each for each in members if isinstance(each, dict)]
            case _:
                hooks.append(entry)
    return hooks


def _filtered(hook: Any, path: Path, settings: RunnerSettings) -> dict[str, Any] | None:
    match hook:
        case {"exec": str(program)}:
            command = [program, *map(str, hook.get("args") or [])]
        case {"bash": str(script)} | {"command": str(script)}:
            command = ["bash", "-c", script]
        case _:
            return None
    # Its scripts are under the user's own HOME, and not under the isolated one.
    home = settings.environment.get("HOME") or Path.home()
    folders = project_folders(settings.directory)
    root = next((each for each in folders if path.is_relative_to(each / ".github")), folders[-1])
    return {
        **{key: value for key, value in hook.items() if key not in _COMMAND_KEYS},
        "bash": shlex.join(["env", f"HOME={home}", *filtered(command)]),
        "cwd": str(root / str(hook.get("cwd") or "")),
    }
