"""The addresses that the user has denied. The program applies them to no session of an SDK."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from culture.backends.copilot.user_settings import read_settings, settings_files
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings


def denied_urls(settings: RunnerSettings) -> list[str]:
    """Every pattern under ``deniedUrls``, in the user's settings and in the project's."""
    files = settings_files(settings)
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


def _patterns_in(path: Path) -> Iterator[str]:
    written = read_settings(path)
    for key in ("deniedUrls", "denied_urls"):  # The second is its name in older files.
        patterns = written.get(key) or []
        if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
            raise BackendError(f"{key} in {path} must be a list of addresses")
        yield from patterns
