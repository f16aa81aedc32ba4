"""Snapshots of a directory, and the git directory of Culture's own that keeps them."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from secrets import token_hex
from shutil import rmtree
from typing import NamedTuple

from culture.harness.work.git import Git

MAX_STORE_BYTES = 2 * 1024**3
# More loose objects than this are packed, and those that nothing needs are deleted.
_MAX_LOOSE_OBJECTS = 10_000
_CONFIG = """\
[core]
repositoryFormatVersion = 1
fileMode = true
protectNTFS = false
compression = 1
[extensions]
objectFormat = {object_format}
[index]
version = 4
[pack]
threads = 1
windowMemory = 64m
"""
# This file outranks every .gitattributes, so that a file is stored as the bytes that it has.
_ATTRIBUTES = "* -text -crlf -filter -ident !eol !working-tree-encoding !diff !merge\n"


class NoCheckpoint(Exception):
    """A snapshot cannot be taken, or is no longer there. The message says why."""


class Omission(StrEnum):
    """Why something that exists is not in a snapshot."""

    IGNORED = "ignored"
    LARGE = "large"
    UNREADABLE = "unreadable"
    REPOSITORY = "repository"


class Entry(NamedTuple):
    """A file or a symlink, as a tree holds it."""

    mode: str
    blob: str


class Edit(NamedTuple):
    """What became of one path. None means that it did not exist."""

    path: str
    old: Entry | None
    new: Entry | None


@dataclass(frozen=True)
class Snapshot:
    """The files of a directory at one moment. Paths begin at the repository's root."""

    root: str
    tree: str
    head: str = ""  # The repository's commit, if it has one.
    taken_at: float = 0
    left_out: Mapping[str, str] = field(default_factory=dict)  # Each with its `Omission`.
    folders: Sequence[str] = ()  # Those that may hold no file, and so not be in the tree.
    other_trees: Sequence[str] = ()  # These are kept for as long as it is.


class Span(NamedTuple):
    """The names of two snapshots, between which a request had the directory."""

    before: str
    after: str


def parents(path: str) -> Iterator[str]:
    """The folders that ``path`` is in, the innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def is_within(path: str, paths: Collection[str]) -> bool:
    return path in paths or any(parent in paths for parent in parents(path))


class SnapshotStore:
    """An index, objects and named snapshots. It blocks, and is for one thread at a time."""

    def __init__(self, git: Git, path: Path, max_bytes: int = MAX_STORE_BYTES) -> None:
        self.path = path
        self.max_bytes = max_bytes
        self.git = git.at(path).using(
            GIT_DIR=path, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
        )
        self._named = path / "snapshots"

    def prepare(self, root: Path, scope: str, object_format: str) -> None:
        """Make it ready for snapshots of ``scope``. What it has of another directory goes."""
        label, subject = self.path / "subject", json.dumps([str(root), scope, object_format])
        if not label.exists() or label.read_text() != subject:
            rmtree(self.path, ignore_errors=True)
            for folder in ("", "objects", "refs", "info", "snapshots"):
                (self.path / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "HEAD").write_text("ref: refs/heads/none\n")
            (self.path / "config").write_text(_CONFIG.format(object_format=object_format))
            (self.path / "info" / "attributes").write_text(_ATTRIBUTES)
            label.write_text(subject)
        # Only this process uses the store, so a lock is from a git that was killed.
        (self.path / "index.lock").unlink(missing_ok=True)

    def save(self, snapshot: Snapshot) -> str:
        name = token_hex(8)
        (self._named / name).write_text(json.dumps(vars(snapshot)))
        return name

    def keep_with(self, name: str, trees: Sequence[str]) -> None:
        snapshot = replace(self.load(name), other_trees=trees)
        (self._named / name).write_text(json.dumps(vars(snapshot)))

    def load(self, name: str) -> Snapshot:
        try:
            return Snapshot(**json.loads((self._named / name).read_text()))
        except (FileNotFoundError, ValueError):
            raise NoCheckpoint(
                "its checkpoint is no longer kept; the oldest go when the store is full"
            ) from None

    def edits(self, span: Span) -> list[Edit]:
        """A file that was only left out of one of the snapshots is neither added nor deleted."""
        before, after = map(self.load, span)
        return [
            edit
            for edit in self.compare(before.tree, after.tree)
            if (edit.old or not is_within(edit.path, before.left_out))
            and (edit.new or not is_within(edit.path, after.left_out))
        ]

    def compare(self, old_tree: str, new_tree: str) -> Iterator[Edit]:
        fields = self.git.fields("diff-tree", "-r", "-z", old_tree, new_tree)
        for line, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, kind = line[1:].split()
            yield Edit(
                path,
                None if kind == "A" else Entry(old_mode, old),
                None if kind == "D" else Entry(new_mode, new),
            )

    def files(self, tree: str) -> dict[str, Entry]:
        lines = (line.split("\t", 1) for line in self.git.fields("ls-tree", "-r", "-z", tree))
        return {path: Entry(*about.split()[::2]) for about, path in lines}

    def folders(self, snapshot: Snapshot) -> set[str]:
        """All that existed, but for those that were left out."""
        trees = self.git.fields("ls-tree", "-r", "-d", "-z", "--name-only", snapshot.tree)
        return {*trees, *snapshot.folders}

    def tree_of(self, files: Mapping[str, Entry | None]) -> str:
        lines = (f"{each.mode} {each.blob}\t{path}" for path, each in files.items() if each)
        with self.scratch() as folder:
            git = self.git.using(GIT_INDEX_FILE=folder / "index")
            git.fields("update-index", "--add", "--replace", "-z", "--index-info", given=lines)
            return git.line("write-tree")

    def read(self, entry: Entry) -> bytes:
        return self.git.run("cat-file", "blob", entry.blob)

    @contextmanager
    def scratch(self, name: str = "scratch") -> Iterator[Path]:
        """An empty folder. Its name is fixed, so that killed processes leave only one behind."""
        folder = self.path / name
        rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            rmtree(folder, ignore_errors=True)

    def prune(self, checkpoints: Sequence[Sequence[str]]) -> None:
        """Keep only these groups of snapshots. If they do not fit, the first ones go too."""
        while True:
            kept = {name for group in checkpoints for name in group}
            unwanted = [each for each in self._named.iterdir() if each.name not in kept]
            for each in unwanted:
                each.unlink()
            if unwanted or self._is_untidy():
                self._collect_garbage()
            if not checkpoints or self._usage()[0] <= self.max_bytes:
                return
            checkpoints = checkpoints[max(1, len(checkpoints) // 4) :]

    def _is_untidy(self) -> bool:
        size, loose = self._usage()
        return size > self.max_bytes or loose > _MAX_LOOSE_OBJECTS

    def _usage(self) -> tuple[int, int]:
        """Its size in bytes, and its number of loose objects."""
        lines = (each.split(": ") for each in self.git.line("count-objects", "-v").splitlines())
        counts = {name: int(value) for name, value in lines}
        objects = 1024 * (counts["size"] + counts["size-pack"] + counts["size-garbage"])
        return objects + sum(each.stat().st_size for each in self._named.iterdir()), counts["count"]

    def _collect_garbage(self) -> None:
        trees: set[str] = set()
        for each in self._named.iterdir():
            try:
                snapshot = self.load(each.name)
            except NoCheckpoint:
                each.unlink()
            else:
                trees |= {snapshot.tree, *snapshot.other_trees}
        refs = "".join(f"{tree} refs/kept/{tree}\n" for tree in sorted(trees))
        (self.path / "packed-refs").write_text(refs)
        self.git.run("prune", "--expire=now")
        self.git.run("repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
