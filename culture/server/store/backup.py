"""A consistent copy of the database and the uploaded files, taken while the server runs."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from culture.server.store.database import FILE_NAME
from culture.server.store.files import FOLDER
from culture.sqlite import snapshot


def files_beside(destination: Path) -> Path:
    """The folder for a backup's uploaded files. It is made only if there are any."""
    return destination.with_name(f"{destination.name}.{FOLDER}")


def back_up(data_dir: Path, destination: Path) -> int:
    """
    ``destination`` appears last, whole and private. Raises `StorageFault` or `OSError`.

    Returns how many uploaded files were not on the disk.
    """
    missing = 0
    with TemporaryDirectory(dir=destination.parent, prefix=f".{destination.name}.") as scratch:
        database, files = Path(scratch, FILE_NAME), Path(scratch, FOLDER)
        database.touch(mode=0o600)
        with snapshot(data_dir / FILE_NAME) as source, closing(sqlite3.connect(database)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            for id in _whole_files(copy):
                files.mkdir(mode=0o700, exist_ok=True)
                try:
                    shutil.copy(data_dir / FOLDER / id, files)
                except FileNotFoundError:
                    missing += 1
        if files.exists():
            files.rename(files_beside(destination))
        database.replace(destination)
    return missing


def _whole_files(copy: sqlite3.Connection) -> list[str]:
    # The server that is running may be an older one, as it is just before an upgrade.
    if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'files'").fetchone():
        return []
    return [id for (id,) in copy.execute("SELECT id FROM files WHERE whole")]
