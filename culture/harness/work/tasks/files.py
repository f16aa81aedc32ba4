"""Locks and small files that several daemons share, and that a kill must not damage."""

import fcntl
import json
import os
import shutil
import stat
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from culture.harness.work.git import GitError

_LOOK_SECONDS = 0.05
_STALE_SECONDS = 1.0


def try_lock(path: Path) -> BinaryIO | None:
    """The lock lasts until the file is closed, here and in each process that inherited it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if isinstance(error, BlockingIOError):
            return None
        raise
    return file


def lock(path: Path, stopped: threading.Event) -> BinaryIO:
    while not (file := try_lock(path)):
        if stopped.wait(_LOOK_SECONDS):
            raise GitError("the agent stopped while it waited for another's work on the repository")
    return file


def remove_stale_lock(path: Path) -> None:
    """A living git holds the lock of a ref for a moment only. A killed one leaves it for ever."""
    deadline = time.monotonic() + _STALE_SECONDS
    while path.exists():
        if time.monotonic() > deadline:
            path.unlink(missing_ok=True)
            return
        time.sleep(_LOOK_SECONDS)


def load(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return default


def store(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as file:
        json.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def remove(path: Path) -> None:
    """Remove whatever is there, even folders that a build has made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def size_of(folder: Path) -> int:
    """The bytes that removing it would free."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                total += status.st_size if status.st_nlink == 1 else 0
    return total
