"""A temporary HOME, which hides the user's own settings from a program."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def isolated_home(
    environment: Mapping[str, str], state_directory: Path, prefix: str
) -> Iterator[dict[str, str]]:
    """``environment``, with a new HOME that is removed afterwards."""
    # The link outlives a killed daemon, so that the next run can remove what that one left.
    link = state_directory / f"{prefix}home"
    _remove(link, prefix)
    home = tempfile.mkdtemp(prefix=prefix, dir=environment.get("TMPDIR") or None)
    link.symlink_to(home)
    # A cache holds no settings, and is too large and too slow to fill for each session.
    cache = Path(environment.get("HOME") or Path.home()) / ".cache"
    isolated = {"XDG_CACHE_HOME": str(cache), **environment, "HOME": home}
    isolated.pop("XDG_CONFIG_HOME", None)
    try:
        yield isolated
    finally:
        _remove(link, prefix)


def _remove(link: Path, prefix: str) -> None:
    if link.is_symlink():
        home = link.readlink()
        if home.name.startswith(prefix):
            shutil.rmtree(home, ignore_errors=True)
        link.unlink()
