"""
The files of a checkout.

A model can write the checkout's own .git, so the daemon never runs git with it. It reads and writes
the files through the person's repository, with an index of its own.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from culture.harness.work.git import GitError
from culture.harness.work.tasks import files
from culture.harness.work.tasks.project import Project

MAX_NEW_BYTES = 1 << 30
GITLINK = "160000"
_CLONE_TRIES = 3
_NESTED_DEPTH = 10


class TooLarge(Exception):
    """A checkout has more in new files than is put into the person's repository."""


class WorkingTree:
    """A folder with a project's files. What is kept about it is in files beside it."""

    def __init__(self, project: Project, root: Path) -> None:
        self.root = root
        self._project = project
        self._index = root.with_suffix(".index")
        self._provided = root.with_suffix(".provided")
        self._git = project.git.at(root).using(
            GIT_DIR=project.git_directory, GIT_WORK_TREE=root, GIT_INDEX_FILE=self._index
        )

    def remove(self) -> None:
        for suffix in ("", ".index", ".provided", ".clone"):
            files.remove(self.root.with_suffix(suffix))

    def fill(self, tree: str, start: str, branches: Sequence[str] = (), previous: str = "") -> None:
        """
        Put in the files of ``tree`` for those of ``previous``, as changes to ``start``.

        In the clone, all of ``branches`` are at ``start``, and the first is checked out.
        """
        self.root.mkdir(parents=True, exist_ok=True)
        self._read_index(previous or "--empty")
        if previous:  # Files that stay the same then keep their times, which builds go by.
            self._git.run("update-index", "-q", "--ignore-submodules", "--refresh", accept=(0, 1))
        self._git.run("read-tree", "--reset", "-u", tree, seconds=600)
        self._replace_git_directory(start, branches)

    def _read_index(self, tree: str) -> None:
        for path in (self._index, Path(f"{self._index}.lock")):
            path.unlink(missing_ok=True)
        self._git.run("read-tree", tree)

    def _replace_git_directory(self, start: str, branches: Sequence[str]) -> None:
        clone, own = self.root.with_suffix(".clone"), self.root / ".git"
        for tries_left in reversed(range(_CLONE_TRIES)):
            files.remove(clone)
            try:
                self._project.git.run(
                    "clone", "-q", "--bare", "--dissociate", "--template=", "--origin=origin",
                    self._project.git_directory, clone, seconds=600,
                )  # fmt: skip
                break
            except GitError:  # A temporary file of another git may vanish as it is copied.
                if not tries_left:
                    raise
        git = self._project.git.at(self.root).using(GIT_DIR=clone, GIT_WORK_TREE=self.root)
        git.run("config", "--remove-section", "remote.origin")
        for setting in self._settings():
            git.run("config", "--", *setting)
        if (clone / "shallow").exists():  # Git then copies only what the branches lead to.
            git.run("fetch", "-q", "--no-write-fetch-head", self._project.git_directory, start)
        (clone / "HEAD").write_text(f"{start}\n")
        for branch in branches:
            git.run("update-ref", f"refs/heads/{branch}", start)
        if branches:
            git.run("symbolic-ref", "HEAD", f"refs/heads/{branches[0]}")
        git.run("read-tree", start)
        if not own.is_symlink() and (own / "modules").is_dir():
            (own / "modules").rename(clone / "modules")
        files.remove(own)
        clone.rename(own)

    def _settings(self) -> list[list[str]]:
        name, address = self._project.identity()
        # With no remote, git could not work out a submodule's relative address.
        submodules = self._project.git.fields(
            "config", "-z", "--get-regexp", r"^submodule\..*\.url$", accept=(0, 1)
        )
        own = [["core.bare", "false"], ["user.name", name], ["user.email", address]]
        return own + [each.split("\n", 1) for each in submodules]

    def copy_included(self) -> None:
        """Copy what the person's .worktreeinclude names, unless the checkout has it."""
        theirs = self._project.root
        if not (patterns := theirs / ".worktreeinclude").is_file():
            return
        for name in self._project.git.fields("ls-files", "-zoi", f"--exclude-from={patterns}"):
            source, target = theirs / name, self.root / name
            if os.path.lexists(target) or not target.resolve().is_relative_to(self.root):
                continue
            with suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_symlink() and (source.is_dir() or os.access(source, os.X_OK)):
                    target.symlink_to(source.resolve())
                elif source.is_dir():  # A repository of its own.
                    shutil.copytree(source, target, symlinks=True)
                else:
                    shutil.copy2(source, target)

    def begin_providing(self) -> None:
        """From now until `end_providing`, what happens to the files is not the task's work."""
        provided = files.load(self._provided, {})
        if "before" not in provided:  # Otherwise a kill cut the last time short.
            files.store(self._provided, {**provided, "before": self._untracked()})

    def end_providing(self) -> None:
        provided = files.load(self._provided)
        made = set(self._untracked()) - set(provided["before"]) | set(provided.get("made", ()))
        changed = self._git.fields("diff-files", "-z", "--name-only", "--ignore-submodules")
        digests = {name: self._digest(name) for name in changed}
        files.store(self._provided, {"made": sorted(made), "changed": digests})

    def _digest(self, name: str) -> str:
        path = self.root / name
        if path.is_symlink():
            return f"link to {os.readlink(path)}"
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {path.stat().st_mode}"

    def _untracked(self, *options: str) -> list[str]:
        """It includes the files of repositories that have been made inside this one."""
        placeholders: list[str] = []
        for _ in range(_NESTED_DEPTH):
            names = self._git.fields("ls-files", "-z", "--others", *options)
            if not (nested := [f"{name}.culture" for name in names if name.endswith("/")]):
                break
            # Git looks into such a folder only if the index has something in it.
            empty = self._git.line("hash-object", "-w", "--stdin")
            entries = (f"100644 {empty}\t{name}" for name in nested)
            self._git.fields("update-index", "-z", "--index-info", given=entries)
            placeholders += nested
        if placeholders:
            self._update("--force-remove", names=placeholders)
        return [name for name in names if not name.endswith("/")]

    def snapshot(self, given: str, start: str) -> str:
        """The tree of the files as they are now. The arguments are those that `fill` had."""
        self._read_index(given)
        provided = files.load(self._provided, {})
        made, changed = set(provided.get("made", ())), provided.get("changed", {})
        new = [name for name in self._untracked("--exclude-standard") if name not in made]
        if sum((self.root / name).lstat().st_size for name in new) > MAX_NEW_BYTES:
            raise TooLarge(f"The new files are more than {MAX_NEW_BYTES >> 20:,} MiB in all.")
        # The model's git shows the files of earlier turns as untracked, so it may ignore them.
        added = self._git.fields(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", start, given
        )
        ignored = self._git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        disowned = set(added) & set(ignored)
        present: list[str] = []
        gone: list[str] = []
        for entry in self._git.fields("ls-files", "-z", "--stage"):
            name = entry.partition("\t")[2]
            path = self.root / name
            if entry.startswith(GITLINK) and path.is_dir():
                continue  # A submodule stays at its commit.
            if name in changed and changed[name] == self._digest(name):
                continue
            is_kept = name not in disowned and is_file_in(self.root, name)
            (present if is_kept else gone).append(name)
        self._update("--force-remove", names=gone)
        self._update("--add", "--remove", "--replace", names=present + new)
        return self._git.line("write-tree")

    def _update(self, *options: str, names: Iterable[str]) -> None:
        given = os.fsencode("".join(f"{name}\0" for name in names))
        self._git.run("update-index", *options, "-z", "--stdin", given=given, seconds=600)

    def unmerged(self) -> set[str]:
        """The files of a merge that the model left half done."""
        if not (index := self.root / ".git/index").is_file():
            return set()
        git = self._git.using(GIT_INDEX_FILE=index)
        entries = git.fields("ls-files", "-z", "--unmerged", accept=(0, 128))
        return {entry.partition("\t")[2] for entry in entries}


def is_file_in(root: Path, name: str) -> bool:
    """Whether git would see a file or a link there. It does not follow links to folders."""
    path = os.path.join(root, name)
    folder = os.path.dirname(path)
    return (os.path.islink(path) or os.path.isfile(path)) and os.path.realpath(folder) == folder
