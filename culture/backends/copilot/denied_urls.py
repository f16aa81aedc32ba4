"""The addresses that the user has denied. The program applies them to no session of an SDK."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from culture.backends.common.private_paths import program_folder
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

# The program's files may have comments and trailing commas. Strings are matched to be kept.
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def denied_urls(settings: RunnerSettings) -> list[str]:
    """Every pattern under ``deniedUrls``, in the user's settings and in the project's."""
    own = program_folder(settings.environment, "COPILOT_HOME", ".copilot")
    files = [own / "settings.json", own / "config.json"]
    for folder in project_folders(settings.directory):
        files += [folder / f".github/copilot/settings{part}.json" for part in ("", ".local")]
    return list(dict.fromkeys(pattern for path in files for pattern in _patterns_in(path)))


def denial_of(text: str, patterns: Iterable[str]) -> str | None:
    """The first pattern whose address ``text`` names, with any scheme or with none."""
    for pattern in patterns:
        host, _, path = pattern.strip().split("://", 1)[-1].partition("/")
        host_form = re.escape(host).replace(r"\*", r"[\w.-]{0,253}")
        path_form = r"(:\d+)?/" + re.escape(path.rstrip("/*")) if path.strip("/*") else ""
        form = rf"(?<![\w.-]){host_form}\.?{path_form}(?!\.?[\w-])"
        if host and re.search(form, text, re.IGNORECASE):
            return pattern
    return None


def project_folders(directory: Path) -> list[Path]:
    """``directory``, and the root of its repository if that lies above it."""
    roots = (folder for folder in (directory, *directory.parents) if (folder / ".git").exists())
    return list(dict.fromkeys([directory, next(roots, directory)]))


def _patterns_in(path: Path) -> Iterator[str]:
    try:
        text = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", path.read_text("utf-8-sig")))
        written = json.loads(text.strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError) as error:
        raise BackendError(f"cannot read what {path} denies: {error}") from error
    if not isinstance(written, dict):
        raise BackendError(f"{path} must hold a JSON object")
    for key in ("deniedUrls", "denied_urls"):  # The second is its name in older files.
        patterns = written.get(key) or []
        if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
            raise BackendError(f"{key} in {path} must be a list of addresses")
        yield from patterns
