"""
Which daemons are running.

A daemon holds a lock on its pid file for as long as it lives. The kernel drops the lock however the
process ends, so a number in an unlocked file is never believed, whoever has that pid by now.
"""

import fcntl
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO

from filelock import FileLock

from culture.config.home import Home
from culture.protocol.names import fold

Role = Literal["server", "agent"]


class AlreadyRunning(Exception):
    """Another process holds the pid file."""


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

    def pid(self) -> int | None:
        """The daemon's pid, if it is alive."""
        try:
            with self.pid_file.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(file.read())
        except FileNotFoundError:
            pass
        return None

    def facts(self) -> dict[str, Any] | None:
        """What the living daemon published once it was up."""
        try:
            facts: dict[str, Any] = json.loads(self.sidecar.read_text())
        except (FileNotFoundError, ValueError):
            return None
        return facts if facts.get("pid") == self.pid() else None

    def publish(self, facts: dict[str, object]) -> None:
        draft = self.sidecar.with_suffix(".draft")
        draft.write_text(json.dumps({"pid": os.getpid(), **facts}, default=str))
        draft.replace(self.sidecar)

    def claim(self) -> TextIO:
        """Become this daemon, until the file that is returned is given to `release`."""
        self.home.create(self.home.pids)
        with FileLock(self.home.pids / ".lock", timeout=30):
            if (pid := self.pid()) is not None:
                raise AlreadyRunning(f"the {self.role} {self.name} is already running (pid {pid})")
            self.sidecar.unlink(missing_ok=True)
            # Filled and locked before it is in place, so that no reader sees a stale pid locked.
            draft = self.pid_file.with_suffix(".new")
            file = draft.open("w")
            fcntl.flock(file, fcntl.LOCK_EX)
            print(os.getpid(), file=file, flush=True)
            draft.replace(self.pid_file)
        return file

    def release(self, file: TextIO) -> None:
        self.sidecar.unlink(missing_ok=True)
        self.pid_file.unlink(missing_ok=True)
        file.close()
