"""Writing files so that neither a crash nor a second writer can damage them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock

from culture.config.home import Home

LOCK_SECONDS = 60


@contextmanager
def editing() -> Iterator[None]:
    """Held from reading a file to saving it. It is in the home, to leave no litter in projects."""
    home = Home.locate()
    home.create()
    with FileLock(home.root / ".config.lock", timeout=LOCK_SECONDS):
        yield


def save(path: Path, text: str, mode: int = 0o600) -> None:
    """Replace the file in one step. One that exists keeps its mode, and a link stays a link."""
    target = Path(os.path.realpath(path))
    with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as draft:
        try:
            draft.write(text.encode())
            draft.flush()
            os.fsync(draft.fileno())
            if target.exists():
                shutil.copymode(target, draft.name)
            else:
                os.chmod(draft.name, mode)
            os.replace(draft.name, target)
        except BaseException:
            os.unlink(draft.name)
            raise
