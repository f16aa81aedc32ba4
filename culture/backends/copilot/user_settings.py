"""Finding and reading the Copilot settings of the user and of the project."""

import json
import re
from pathlib import Path
from typing import Any

from culture.backends.common.private_paths import program_folder
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

# The program's files may have comments and trailing commas. Strings are matched to be kept.
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def own_folder(settings: RunnerSettings) -> Path:
    return program_folder(settings.environment, "COPILOT_HOME", ".copilot")


def project_folders(directory: Path) -> list[Path]:
    """``directory``, and the root of its repository if that lies above it."""
    roots = (folder for folder in (directory, *directory.parents) if (folder / ".git").exists())
    return list(dict.fromkeys([directory, next(roots, directory)]))


def users_files(settings: RunnerSettings) -> list[Path]:
    return [own_folder(settings) / name for name in ("config.json", "settings.json")]


def settings_files(settings: RunnerSettings) -> list[Path]:
    """The user's and the project's. A later one outranks an earlier one."""
    files = users_files(settings)
    for folder in reversed(project_folders(settings.directory)):
        files += [folder / f".github/copilot/settings{part}.json" for part in ("", ".local")]
    return files


def read_settings(path: Path) -> dict[str, Any]:
    try:
        text = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", path.read_text("utf-8-sig")))
        written = json.loads(text.strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise BackendError(f"cannot read what {path} denies: {error}") from error
    if not isinstance(written, dict):
        raise BackendError(f"{path} must hold a JSON object")
    return written


def users_sandbox(settings: RunnerSettings) -> dict[str, Any] | None:
    """The user's ``sandbox``, if it is on."""
    sandbox = None
    for path in users_files(settings):
        sandbox = read_settings(path).get("sandbox", sandbox)
    if not (isinstance(sandbox, dict) and sandbox.get("enabled")):
        return None
    match sandbox:
        case {"userPolicy": {"filesystem": dict(lists)}}:
            # To the program, "~" would be the isolated home.
            home = str(settings.environment.get("HOME") or Path.home())
            for paths in (each for each in lists.values() if isinstance(each, list)):
                paths[:] = [home + p[1:] if str(p).split("/")[0] == "~" else p for p in paths]
    # Whoever approves a command is not shown that it would leave the sandbox.
    return {**sandbox, "allowBypass": False}
