"""
Moves the person's branch forward, with the files and the index of the worktree that has it.

`git merge` would do, but if it is killed it leaves half-written files and a lock, and refuses to go
on. Here each file is replaced whole, and one that is already as it should be is not in the way.
"""

import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from culture.harness.work.diffs import named
from culture.harness.work.git import Git
from culture.harness.work.tasks import files
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.working_tree import GITLINK, is_file_in

_OUR_LOCK = b"culture task accept\n"
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply")


class InTheWay(Exception):
    """The person's own work prevents it. The message says what."""


class FilesInTheWay(InTheWay):
    """The person has changed these files, which the move would change too."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(names)
        super().__init__(self.sentence())

    def sentence(self, tasks: Sequence[int] = ()) -> str:
        numbers = ", ".join(map(str, tasks))
        whose = f"Tasks {numbers} change" if len(tasks) > 1 else f"Task {numbers} changes"
        return (
            f"Your own changes are in the way: {named(self.names)}. "
            + f"{whose} the same. " * bool(tasks)
            + "Commit, stash or move yours, and accept again."
        )

    def concerns(self, changed: Iterable[str]) -> bool:
        """A file is also in the way of a folder with its name, and the other way round."""
        own = {*self.names}
        with_folders = own.union(*map(_parents, own))
        return any(name in with_folders or own.intersection(_parents(name)) for name in changed)


class FastForward:
    """One move of a branch from ``old`` to ``new``, by the holder of the repository's lock."""

    def __init__(self, project: Project, ref: str, old: str, new: str) -> None:
        self._project = project
        self._ref, self._old, self._new = ref, old, new

    def require_possible(self) -> None:
        if worktree := self._worktree():
            worktree.require_clear()

    def run(self) -> None:
        if not (worktree := self._worktree()):
            self._move_ref(self._project.git)
            return
        with _noting_locks(self._project, worktree.index_lock), worktree.locked():
            worktree.require_clear()
            worktree.update()
            self._move_ref(replace(worktree.git, stopped=threading.Event()))

    def _worktree(self) -> "_Worktree | None":
        if self._project.resolve(self._ref) != self._old:
            raise InTheWay("The base branch moved while the tasks were checked. Accept again.")
        if self._project.is_being_rebased(self._ref):
            raise InTheWay("The base branch is being rebased. Finish that first.")
        places = self._project.worktrees_on(self._ref)
        if len(places) > 1:
            raise InTheWay(f"The base branch is checked out twice: {named([*map(str, places)])}.")
        git = self._project.git
        return _Worktree(git.at(places[0].resolve()), self._old, self._new) if places else None

    def _move_ref(self, git: Git) -> None:
        head = Path(git.line("rev-parse", "--absolute-git-dir"), "HEAD.lock")
        with _noting_locks(self._project, head, self._project.git_directory / f"{self._ref}.lock"):
            git.run("update-ref", "-m", "culture task accept", self._ref, self._new, self._old)


@contextmanager
def _noting_locks(project: Project, *locks: Path) -> Iterator[None]:
    """Note which of the person's lock files a kill could now leave behind."""
    note = project.folder / f"taking-{locks[0].name}"
    files.store(note, [str(lock) for lock in locks if not lock.exists()])
    try:
        yield
    finally:
        _remove_noted(note)


def remove_locks_of_killed_accept(project: Project) -> None:
    for note in project.folder.glob("taking-*"):
        _remove_noted(note)


def _remove_noted(note: Path) -> None:
    for lock in map(Path, files.load(note, ())):
        with suppress(FileNotFoundError):
            if lock.name != "index.lock":
                files.remove_stale_lock(lock)
            elif lock.read_bytes() == _OUR_LOCK:  # The person's git may hold this one for long.
                lock.unlink()
    note.unlink()


class _Worktree:
    """The person's files and index. An entry is a mode and an object's id, as git writes them."""

    def __init__(self, git: Git, old: str, new: str) -> None:
        self.git = git
        self._root = git.directory
        self._old_commit, self._new_commit = old, new
        self._private = Path(git.line("rev-parse", "--absolute-git-dir"))
        self._scratch = self._private / "culture-accept"
        self.index_lock = self._private / "index.lock"
        self._old: dict[str, str | None] = {}
        self._new: dict[str, str | None] = {}
        fields = git.fields("diff-tree", "-r", "-z", "--no-renames", old, new)
        for line, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = line[1:].split()
            self._old[name] = None if status == "A" else f"{old_mode} {old_id}"
            self._new[name] = None if status == "D" else f"{new_mode} {new_id}"
        # A sparse checkout leaves these out on purpose.
        left_out = {each[2:] for each in git.fields("ls-files", "-z", "-t") if each[0] == "S"}
        self._left_out = {n for n in left_out & {*self._new} if not os.path.lexists(self._root / n)}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep the person's git out. The lock is removed by `_noting_locks`."""
        try:
            with self.index_lock.open("xb", buffering=0) as file:
                file.write(_OUR_LOCK)
        except FileExistsError:
            raise InTheWay(self._busy()) from None
        yield

    def _busy(self) -> str:
        return f"Another git is at work. If none is, remove {self.index_lock}."

    @contextmanager
    def _with_scratch_index(self) -> Iterator[Git]:
        files.remove(self._scratch)
        self._scratch.mkdir()
        try:
            yield self.git.using(GIT_INDEX_FILE=self._scratch / "index")
        finally:
            files.remove(self._scratch)

    def require_clear(self) -> None:
        if any((self._private / name).exists() for name in _UNDER_WAY):
            raise InTheWay(f"A merge or the like is under way in {self._root}. Finish it first.")
        with suppress(FileNotFoundError):
            if self.index_lock.read_bytes() != _OUR_LOCK:
                raise InTheWay(self._busy())
        staged, on_disk = _entries(self.git), self._on_disk()
        blocking = set()
        for name, new in self._new.items():
            allowed = (self._old[name], new)
            is_checked = name not in self._left_out and not _is_submodule(self._old[name])
            if staged.get(name) not in allowed or (is_checked and on_disk.get(name) not in allowed):
                blocking.add(name)
            if new:
                blocking.update(self._occupying(name, staged))
        for name in staged.keys() - self._new.keys():
            if any(self._new.get(parent) for parent in _parents(name)):
                blocking.add(name)
        if blocking:
            raise FilesInTheWay(blocking)

    def _on_disk(self) -> dict[str, str]:
        present = [name for name in self._new if is_file_in(self._root, name)]
        with self._with_scratch_index() as git:
            git.run("read-tree", self._old_commit)
            git.fields("update-index", "--add", "--replace", "--info-only", "-z", "--stdin",
                       given=present)  # fmt: skip
            entries = _entries(git)
        return {name: entries[name] for name in present}

    def _occupying(self, name: str, staged: dict[str, str]) -> Iterator[str]:
        """The person's files where a folder must be, and in a folder where a file must be."""
        for parent in _parents(name):
            if parent not in self._new and (parent in staged or is_file_in(self._root, parent)):
                yield parent
        path = self._root / name
        if path.resolve() == path and not _is_submodule(self._new[name]):
            for each in path.rglob("*"):
                inner = str(each.relative_to(self._root))
                if inner not in self._new and (each.is_symlink() or not each.is_dir()):
                    yield inner

    def update(self) -> None:
        kept = [name for name, entry in self._new.items() if entry]
        written = [n for n in kept if n not in self._left_out and not _is_submodule(self._new[n])]
        with self._with_scratch_index() as git:
            git.run("read-tree", self._new_commit)
            made = self._scratch / "files"
            git.fields("checkout-index", f"--prefix={made}/", "-z", "--stdin", given=written)
            index = self._scratch / "index"
            if (self._private / "index").exists():
                shutil.copy2(self._private / "index", index)
            gone = [name for name, entry in self._new.items() if not entry]
            git.fields("update-index", "--force-remove", "-z", "--stdin", given=gone)
            entries = (f"{self._new[name]}\t{name}" for name in kept)
            git.fields("update-index", "-z", "--index-info", given=entries)
            left_out = self._left_out.intersection(kept)
            git.fields("update-index", "--skip-worktree", "-z", "--stdin", given=left_out)
            # From here a stop is ignored: it would leave the person's files half updated.
            self._delete(gone)
            for name in written:
                target = self._root / name
                if target.is_dir() and not target.is_symlink():
                    shutil.rmtree(target)  # Only empty folders are left in it.
                target.parent.mkdir(parents=True, exist_ok=True)
                _move(made / name, target)
            git = replace(git, stopped=threading.Event())
            git.run("update-index", "-q", "--ignore-submodules", "--refresh", accept=(0, 1))
            index.replace(self._private / "index")

    def _delete(self, names: Iterable[str]) -> None:
        for name in names:
            if is_file_in(self._root, name):
                (self._root / name).unlink()
                with suppress(OSError):
                    for parent in _parents(name):
                        (self._root / parent).rmdir()


def _move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError:  # A linked worktree may be on another disk.
        beside = target.with_name(".culture-accept")
        beside.unlink(missing_ok=True)
        shutil.move(source, beside)
        beside.replace(target)


def _entries(git: Git) -> dict[str, str]:
    listed = (each.split("\t", 1) for each in git.fields("ls-files", "-z", "--stage"))
    # An unmerged entry keeps the number of its stage, and so equals no other.
    return {name: entry.removesuffix(" 0") for entry, name in listed}


def _parents(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _is_submodule(entry: str | None) -> bool:
    return bool(entry and entry.startswith(GITLINK))
