"""Takes back the changes of some spans in the files as they are now: all of them, or none."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from secrets import token_hex

from culture.harness.work.merging import EXECUTABLE, Clash, merged
from culture.harness.work.scanner import Scanner
from culture.harness.work.snapshots import (
    Edit,
    Entry,
    Snapshot,
    SnapshotStore,
    Span,
    is_within,
    parents,
)


def take_back(
    store: SnapshotStore, scanner: Scanner, spans: Sequence[Span], resumed: bool = False
) -> Span:
    """
    Returns a span of what it did, which can be taken back in its turn. Raises `Clash`.

    With ``resumed``, an earlier process may have been killed in the middle of this same work.
    """
    now = scanner.take()
    root, files = Path(now.root), store.files(now.tree)
    edits = [edit for span in reversed(spans) for edit in store.edits(span)]
    current = {edit.path: files.get(edit.path) for edit in edits}
    wanted, clashes = dict(current), set()
    for path, old, new in edits:
        try:
            wanted[path] = merged(store, wanted[path], new, old)
        except Clash:
            clashes.add(path)
    steps = [Edit(path, current[path], new) for path, new in wanted.items() if new != current[path]]
    leaving = {step.path for step in steps if step.new is None}
    clashes.update(path for path in current if not current[path] and _is_hidden(now, path))
    clashes.update(step.path for step in steps if step.new and _is_blocked(root, step, leaving))
    if clashes:
        raise Clash(*clashes)

    made, removed = _folders_changed(store, spans)
    found = dict(current)
    for path, old, new in reversed(edits) if resumed else ():
        if current[path] == wanted[path]:  # It was taken back before the kill.
            with suppress(Clash):
                found[path] = merged(store, found[path], old, new)
    kept = {folder for path in wanted for folder in parents(path)} - made - removed
    before = Snapshot(now.root, store.tree_of(found), folders=sorted(made | kept))
    after = Snapshot(now.root, store.tree_of(wanted), folders=sorted(removed | kept))
    done = Span(store.save(before), store.save(after))
    # Git has no part in the writing, so that stopping the agent cannot cut that short.
    with store.scratch("old") as old_files, store.scratch("new") as new_files:
        _check_out(store, current, old_files)
        _check_out(store, wanted, new_files)
        _write_all(root, steps, old_files, new_files)
    _restore_folders(root, made, removed)
    return done


def _is_hidden(now: Snapshot, path: str) -> bool:
    """Whether something is there of which the snapshot has no copy."""
    return is_within(path, now.left_out) and os.path.lexists(Path(now.root, path))


def _is_blocked(root: Path, step: Edit, leaving: Collection[str]) -> bool:
    """Whether writing it would go through a symlink, or replace something that is to stay."""
    for parent in reversed(list(parents(step.path))):
        if parent in leaving:
            return False
        if os.path.lexists(root / parent) and not _is_folder(root / parent):
            return True
    if step.old or not os.path.lexists(root / step.path):
        return False
    if not _is_folder(root / step.path):
        return True
    inside = (each for each in (root / step.path).rglob("*") if not _is_folder(each))
    return any(str(each.relative_to(root)) not in leaving for each in inside)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _folders_changed(store: SnapshotStore, spans: Sequence[Span]) -> tuple[set[str], set[str]]:
    """The folders that the spans made, and those that they removed."""
    made: set[str] = set()
    removed: set[str] = set()
    for span in spans:
        before, after = map(store.load, span)
        old, new = store.folders(before), store.folders(after)
        added = {each for each in new - old if not is_within(each, before.left_out)}
        gone = {each for each in old - new if not is_within(each, after.left_out)}
        made, removed = (made - gone) | (added - removed), (removed - added) | (gone - made)
    return made, removed


def _restore_folders(root: Path, made: set[str], removed: set[str]) -> None:
    for folder in sorted(made, reverse=True) + sorted(removed):
        path = root / folder
        with suppress(OSError):  # It is not empty, or something else has its name.
            if os.path.realpath(path) != str(path):
                continue
            if folder in made:
                path.rmdir()
            else:
                path.mkdir()


def _check_out(store: SnapshotStore, files: Mapping[str, Entry | None], folder: Path) -> None:
    tree = store.tree_of(files)
    with store.scratch() as scratch:
        git = store.git.at(folder).using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=scratch / "index")
        git.run("read-tree", tree)
        git.run("checkout-index", "--all")


def _write_all(root: Path, steps: Sequence[Edit], old_files: Path, new_files: Path) -> None:
    """Deletions go first, since a file may be giving way to a folder. A failure is rolled back."""
    with ExitStack() as rollback:
        for path, old, new in sorted(steps, key=lambda step: step.new is not None):
            target = root / path
            mode = target.lstat().st_mode if old else 0
            if new:
                _install(new_files / path, target, new, mode, rollback)
            else:
                target.unlink()
            if old:
                rollback.callback(_install, old_files / path, target, old, mode, ExitStack())
            else:
                rollback.callback(target.unlink)
        rollback.pop_all()


def _install(source: Path, target: Path, entry: Entry, mode: int, rollback: ExitStack) -> None:
    """Replace the target in one step. It keeps the permissions that git does not record."""
    for folder in reversed([each for each in target.parents if not each.is_dir()]):
        folder.mkdir()
        rollback.callback(folder.rmdir)
    if _is_folder(target):
        for folder in [*sorted(target.rglob("*"), reverse=True), target]:
            folder.rmdir()
    temporary = target.with_name(f".culture-undo-{token_hex(4)}")
    try:
        shutil.copy(source, temporary, follow_symlinks=False)
        if stat.S_ISREG(mode) and not source.is_symlink():
            if bool(mode & stat.S_IXUSR) != (entry.mode == EXECUTABLE):
                mode = mode | (mode & 0o444) >> 2 if entry.mode == EXECUTABLE else mode & ~0o111
            temporary.chmod(stat.S_IMODE(mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
