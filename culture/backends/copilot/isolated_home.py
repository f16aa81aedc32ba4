"""A temporary HOME, which hides the user's own settings from a program."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

GIT_SECONDS = 10
_IDENTITY_KEYS = r"^(user|author|committer)\.(name|email)$"


@contextmanager
def isolated_home(
    environment: Mapping[str, str], state_directory: Path, prefix: str
) -> Iterator[dict[str, str]]:
    """``environment``, with a new HOME that is removed afterwards."""
    # The link outlives a killed daemon, so that the next run can remove what that one left.
    link = _link(state_directory, prefix)
    remove_isolated_home(state_directory, prefix)
    home = tempfile.mkdtemp(prefix=prefix, dir=environment.get("TMPDIR") or None)
    link.symlink_to(home)
    # A cache holds no settings, and is too large and too slow to fill for each session.
    cache = Path(environment.get("HOME") or Path.home()) / ".cache"
    isolated = {"XDG_CACHE_HOME": str(cache), **environment, "HOME": home}
    isolated.pop("XDG_CONFIG_HOME", None)
    try:
        yield isolated
    finally:
        remove_isolated_home(state_directory, prefix)


def copy_git_identity(environment: Mapping[str, str], directory: Path, home: Path) -> None:
    """Give ``home`` the name and address that the user commits with in ``directory``."""

    def git_config(*arguments: str | bytes | Path) -> bytes:
        return subprocess.run(
            ["git", "config", *arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=False,
        ).stdout

    # Without a working git there is nothing to commit with.
    with suppress(OSError, subprocess.TimeoutExpired):
        entries = git_config("--null", "--get-regexp", _IDENTITY_KEYS).split(b"\0")[:-1]
        for key, _, value in (entry.partition(b"\n") for entry in entries):
            git_config("--file", home / ".gitconfig", "--", key, value)


def _link(state_directory: Path, prefix: str) -> Path:
    return state_directory / f"{prefix}home"


def remove_isolated_home(state_directory: Path, prefix: str) -> None:
    link = _link(state_directory, prefix)
    if link.is_symlink():
        home = link.readlink()
        if home.name.startswith(prefix):
            shutil.rmtree(home, ignore_errors=True)
        link.unlink()
