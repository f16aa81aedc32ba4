"""Whether secrets are private, and the disk has room."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from culture.cli.doctor.findings import Finding, or_else, problem, warning
from culture.cli.doctor.setup import Setup
from culture.config.declarations import AGENT_FILE
from culture.config.secrets import is_secret_name

LOW_DISK_BYTES = 500_000_000

# The mode bits of the group and of everyone else.
_READ, _ENTER = 0o044, 0o011


def check_files(setup: Setup) -> list[Finding]:
    findings = [*_unusable(setup), *_exposed(setup), *_open_to_change(setup), *_disk(setup)]
    return or_else(findings, "secrets and history are private, and the disk has room")


def _unusable(setup: Setup) -> Iterator[Finding]:
    home = setup.home
    for folder in (home.root, home.logs, home.pids, home.agent_state(""), setup.data):
        if folder.exists() and not folder.is_dir():
            yield problem(f"{folder} is not a folder", "move it away")
        elif folder.exists() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            cure = f"run: sudo chown -R $USER {_quoted(folder)} && chmod 700 {_quoted(folder)}"
            yield problem(f"you cannot write in {folder}", cure)


def _exposed(setup: Setup) -> Iterator[Finding]:
    home, server = setup.home, setup.machine.server
    for folder in filter(Path.is_dir, (home.root, setup.data)):
        if _others_may(_READ | _ENTER, folder):
            yield problem(f"others can look in {folder}", f"run: chmod 700 {_quoted(folder)}")
    secrets = [home.login, home.environment, server.tls.key or server.tls.certificate]
    if server.password or server.opers or setup.machine.webhooks.url:
        secrets.append(setup.machine.path)
    for agent in setup.agents:
        if any(map(is_secret_name, agent.env)):
            secrets.append(agent.directory / AGENT_FILE)
    for path in filter(None, secrets):
        if _others_may(_READ, path):
            yield problem(f"others can read a secret in {path}", f"run: chmod 600 {_quoted(path)}")


def _open_to_change(setup: Setup) -> Iterator[Finding]:
    """Whoever can edit a config can choose the program that an agent runs."""
    for path in (setup.path, *(agent.directory / AGENT_FILE for agent in setup.agents)):
        # Many systems give each user a group of their own, and make files writable by it.
        if _others_may(stat.S_IWOTH, path):
            yield problem(f"anyone can change {path}", f"run: chmod o-w {_quoted(path)}")


def _disk(setup: Setup) -> Iterator[Finding]:
    for folder in filter(Path.is_dir, (setup.data, setup.home.root)):
        if (free := shutil.disk_usage(folder).free) < LOW_DISK_BYTES:
            cure = "make room, or lower server.history.retention_days"
            yield warning(f"the disk of {folder} has {free // 10**6} MB free", cure)
            return


def _others_may(bits: int, path: Path) -> bool:
    """A closed folder on the way protects all that is under it."""
    try:
        path = path.resolve()
        reachable = all(folder.stat().st_mode & _ENTER for folder in path.parents)
        return reachable and bool(path.stat().st_mode & bits)
    except OSError:
        return False


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
