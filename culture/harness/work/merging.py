"""Makes an edit to a file that has changed since, by three-way merge."""

from culture.harness.work.git import GitError
from culture.harness.work.snapshots import Entry, SnapshotStore

SYMLINK = "120000"
EXECUTABLE = "100755"


class Clash(Exception):
    """These paths have changed since, in a way that cannot be kept."""

    def __init__(self, *paths: str) -> None:
        self.paths = paths


def merged(
    store: SnapshotStore, current: Entry | None, old: Entry | None, new: Entry | None
) -> Entry | None:
    """``current``, changed as ``old`` was changed into ``new``. Raises `Clash`."""
    if current in (old, new):
        return new
    if not (current and old and new) or SYMLINK in (current.mode, old.mode, new.mode):
        raise Clash
    mode = current.mode if old.mode == new.mode else new.mode
    if current.blob in (old.blob, new.blob):
        return Entry(mode, new.blob)
    if old.blob == new.blob:
        return Entry(mode, current.blob)
    with store.scratch() as folder:
        files = {folder / "current": current, folder / "old": old, folder / "new": new}
        for path, entry in files.items():
            path.write_bytes(store.read(entry))
        try:
            content = store.git.run("merge-file", "--stdout", *files)
        except GitError as error:
            if error.status:  # The same lines have changed, or the file is binary.
                raise Clash from None
            raise
    return Entry(mode, store.git.line("hash-object", "-w", "--stdin", given=content))
