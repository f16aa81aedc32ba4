"""
Which daemons are running.

A daemon holds a lock on its pid file for as long as it lives. The kernel drops the lock however the
process ends, so a number in an unlocked file is never believed, whoever has that pid by now.
"""

import fcntl
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO, TypedDict

from filelock import FileLock

from culture.config.home import Home
from culture.protocol.names import fold

Role = Literal["server", "agent", "keeper"]


class AlreadyRunning(Exception):
    """Another process holds the pid file."""


class History(TypedDict):
    restarts: int  # Since a command last started it.
    last_exit: str | None  # Why it last ended without being asked to.
    kept: bool  # Whether the keeper would start it again.


@dataclass(frozen=True)
class DaemonFiles:
    home: Home
    role: Role
    name: str

    @classmethod
    def running(cls, home: Home, role: Role) -> list["DaemonFiles"]:
        paths = sorted(home.pids.glob(f"{role}-*.pid"))
        found = [cls(home, role, path.stem.removeprefix(f"{role}-")) for path in paths]
        return [files for files in found if files.pid() is not None]

    @classmethod
    def running_or_kept(cls, home: Home, role: Role) -> list["DaemonFiles"]:
        """Also those that have crashed, and are about to be started again."""
        held = (path for end in ("pid", "kept") for path in home.pids.glob(f"{role}-*.{end}"))
        names = {path.stem.removeprefix(f"{role}-") for path in held if _holder(path) is not None}
        return [cls(home, role, name) for name in sorted(names)]

    @property
    def _stem(self) -> str:
        return f"{self.role}-{fold(self.name)}"

    @property
    def log(self) -> Path:
        return self.home.logs / f"{self._stem}.log"

    @property
    def pid_file(self) -> Path:
        return self.home.pids / f"{self._stem}.pid"

    @property
    def sidecar(self) -> Path:
        return self.home.pids / f"{self._stem}.json"

    @property
    def _exits(self) -> Path:
        return self.home.pids / f"{self._stem}.exits"

    @property
    def kept_file(self) -> Path:
        """The keeper holds a lock on it while it keeps this daemon."""
        return self.home.pids / f"{self._stem}.kept"

    def pid(self) -> int | None:
        """The daemon's pid, if it is alive."""
        return _holder(self.pid_file)

    def is_wanted(self) -> bool:
        """Whether it is running, or about to be started again."""
        return self.pid() is not None or _holder(self.kept_file) is not None

    def history(self) -> History:
        try:
            exits = json.loads(self._exits.read_text())
        except (FileNotFoundError, ValueError):
            exits = {}
        return History(
            restarts=exits.get("restarts", 0),
            last_exit=exits.get("last_exit"),
            kept=_holder(self.kept_file) is not None,
        )

    def record_exit(self, reason: str, *, restarting: bool = False) -> None:
        exits = {"restarts": self.history()["restarts"] + restarting, "last_exit": reason}
        with suppress(OSError):  # A full disk must not get in the way of a restart or a stop.
            _replace(self._exits, exits)

    def forget_exits(self) -> None:
        self._exits.unlink(missing_ok=True)
        if self.pid_file.exists() and self.pid() is None:
            with suppress(OSError):  # Its date tells `has_crashed_unkept` that this end is known.
                _replace(self._exits, {})

    def has_crashed_unkept(self) -> bool:
        """A daemon that stops takes its pid file away, and a keeper records any other end."""
        return not self.is_wanted() and _changed_at(self.pid_file) > _changed_at(self._exits)

    def facts(self) -> dict[str, Any] | None:
        """What the living daemon published once it was up."""
        try:
            facts: dict[str, Any] = json.loads(self.sidecar.read_text())
        except (FileNotFoundError, ValueError):
            return None
        return facts if facts.get("pid") == self.pid() else None

    def publish(self, facts: dict[str, object]) -> None:
        _replace(self.sidecar, {"pid": os.getpid(), **facts})

    def claim(self) -> TextIO:
        """Become this daemon, until the file that is returned is given to `release`."""
        self.home.create(self.home.pids)
        with FileLock(self.home.pids / ".lock", timeout=30):
            if (pid := self.pid()) is not None:
                raise AlreadyRunning(f"the {self.role} {self.name} is already running (pid {pid})")
            self.sidecar.unlink(missing_ok=True)
            return _hold(self.pid_file)

    def mark_kept(self) -> TextIO:
        """Say that this process keeps the daemon, until `unmark_kept`."""
        return _hold(self.kept_file)

    def unmark_kept(self, file: TextIO) -> None:
        self.kept_file.unlink(missing_ok=True)
        file.close()

    def release(self, file: TextIO) -> None:
        self.sidecar.unlink(missing_ok=True)
        self.pid_file.unlink(missing_ok=True)
        file.close()


def _hold(path: Path) -> TextIO:
    # Filled and locked before it is in place, so that no reader sees a stale pid locked.
    draft = path.with_name(f"{path.name}.new")
    file = draft.open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    print(os.getpid(), file=file, flush=True)
    draft.replace(path)
    return file


def _holder(path: Path) -> int | None:
    """The pid in a file, if the file is locked."""
    with suppress(FileNotFoundError), path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


def _changed_at(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return 0


def _replace(path: Path, content: object) -> None:
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(json.dumps(content, default=str))
    draft.replace(path)
