"""An agent's copies of the files that came with its requests."""

import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from culture.protocol.files import FileInfo
from culture.protocol.names import fold

MAX_BYTES = 1024**3
MAX_FILES = 1000


class ReceivedFiles:
    """Each is at ``NICK.SESSION/ID/NAME``. The time of its folder says when it was last used."""

    def __init__(self, now: Callable[[], float], root: Path, nick: str) -> None:
        self._now = now
        self._root = root
        self._prefix = f"{fold(nick)}."

    def folder_of(self, session: str) -> Path:
        return self._root / f"{self._prefix}{session or 'first'}"

    def create(self, folder: Path) -> None:
        for each in (self._root, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)

    def note_use(self, path: Path) -> None:
        """Make the folder for a file, or keep it for longer."""
        self.create(path.parent.parent)
        # A command in Codex's sandbox can write here, and must not lead the daemon out of it.
        for each in (path.parent, path):
            if each.is_symlink():
                each.unlink()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        os.utime(path.parent, (self._now(), self._now()))

    def make_room(self, size: int, keeping: Collection[Path]) -> None:
        """Remove those that were unused for longest, until ``size`` more bytes fit."""
        kept = {path.parent for path in keeping}
        sizes = {copy: _size_of(copy) for copy in self._copies() if copy not in kept}
        total, count = size + sum(sizes.values()), len(kept) + len(sizes)
        for copy, freed in sizes.items():
            if total > MAX_BYTES or count > MAX_FILES:
                shutil.rmtree(copy, ignore_errors=True)
                total, count = total - freed, count - 1

    def remove(self, id: str) -> None:
        for folder in self._folders():
            shutil.rmtree(folder / id, ignore_errors=True)

    def forget(self, session: str) -> None:
        shutil.rmtree(self.folder_of(session), ignore_errors=True)

    def prune(self, cutoff: float) -> None:
        for copy in self._copies():
            if copy.lstat().st_mtime < cutoff:
                shutil.rmtree(copy, ignore_errors=True)

    def _folders(self) -> list[Path]:
        return [each for each in self._root.glob("*/") if each.name.startswith(self._prefix)]

    def _copies(self) -> list[Path]:
        copies = (copy for folder in self._folders() for copy in folder.glob("*"))
        return sorted(copies, key=lambda copy: copy.lstat().st_mtime)


def path_of(folder: Path, file: FileInfo) -> Path:
    return folder / file.id / file.name


def _size_of(copy: Path) -> int:
    with suppress(OSError):
        return sum(each.lstat().st_size for each in copy.iterdir())
    return 0
