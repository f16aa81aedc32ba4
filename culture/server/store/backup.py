"""A consistent copy of the database, taken while the server runs."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from culture.server.store.database import FILE_NAME, snapshot


def back_up(data_dir: Path, destination: Path) -> None:
    """``destination`` appears whole or not at all, and private. Raises `StorageFault`."""
    descriptor, name = tempfile.mkstemp(dir=destination.parent, prefix=f".{destination.name}.")
    os.close(descriptor)
    partial = Path(name)
    try:
        with snapshot(data_dir / FILE_NAME) as source, closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
