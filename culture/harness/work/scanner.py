"""Takes snapshots of an agent's directory. It only reads the person's repository."""

import os
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from culture.harness.work.git import Git, GitError
from culture.harness.work.snapshots import (
    NoCheckpoint,
    Omission,
    Snapshot,
    SnapshotStore,
    is_within,
    parents,
)

MAX_FILE_BYTES = 10 * 1024 * 1024
# Of what is new or changed since the snapshot before.
MAX_NEW_BYTES = 1024**3
MAX_NEW_PATHS = 500_000
# So many files are written much faster to one pack than one by one.
_PACKED_FROM = 500
_IGNORED_IN_INDEX = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "--")


@dataclass
class _Findings:
    """How the directory differs from the store's index."""

    root: Path
    changed: set[str] = field(default_factory=set)  # To be read again, or found to be missing.
    dropped: set[str] = field(default_factory=set)  # To leave the index, whatever is there.
    left_out: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    size: int = 0

    def look_at(self, path: str) -> list[str]:
        """Note a path that is not ignored. Returns what is in it, if it is a folder."""
        full = f"{self.root}/{path}"
        try:
            found = os.lstat(full)
            if stat.S_ISDIR(found.st_mode):
                return self._enter(path, os.listdir(full))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError:
            self.left_out[path] = Omission.UNREADABLE
            return []
        is_readable = stat.S_ISREG(found.st_mode) and os.access(full, os.R_OK)
        if not (is_readable or stat.S_ISLNK(found.st_mode)):
            self.left_out[path] = Omission.UNREADABLE
        elif found.st_size > MAX_FILE_BYTES:
            self.left_out[path] = Omission.LARGE
        else:
            self.changed.add(path)
            self.size += found.st_size
        return []

    def is_reachable(self, path: str) -> bool:
        """Whether no symlink is on the way to it."""
        return not any(os.path.islink(self.root / each) for each in parents(path))

    def _enter(self, path: str, names: list[str]) -> list[str]:
        if ".git" in names:
            self.left_out[path] = Omission.REPOSITORY
            return []
        self.folders.add(path)
        return [f"{path}/{name}" for name in names]


class Scanner:
    """Brings the store's index up to date with a directory, by the repository's ignore rules."""

    def __init__(self, git: Git, store: SnapshotStore, private: Sequence[Path] = ()) -> None:
        self._git = git
        self._store = store
        self._private = private  # Never in a snapshot.
        self._rules: object = None  # The state of the files from which the next was worked out.
        self._tracked: set[str] = set()  # By the person, though a rule ignores them.

    @property
    def directory(self) -> Path:
        return self._git.directory.resolve()

    def take(self) -> Snapshot:
        """Raises `GitError`, `NoCheckpoint` or `OSError`."""
        began, git = time.time(), self._git
        root = Path(git.line("rev-parse", "--show-toplevel")).resolve()
        directory = self.directory
        if not directory.is_relative_to(root):
            raise NoCheckpoint("the repository's work tree is not where the agent's directory is")
        scope = directory.relative_to(root).as_posix()
        self._store.prepare(root, scope, git.line("rev-parse", "--show-object-format"))
        own = self._store.git.at(root).using(GIT_WORK_TREE=root)
        try:
            found = self._find(git.at(root), own, scope)
            tree = _write(own, found)
        except BaseException as error:
            self._rules = None
            if isinstance(error, GitError) and error.status:  # The index may be what is damaged.
                (self._store.path / "index").unlink(missing_ok=True)
            raise
        if is_within(scope, found.left_out) and not own.run("ls-tree", tree):
            raise NoCheckpoint("the repository ignores the agent's directory")
        head = git.line("rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1))
        return Snapshot(str(root), tree, head, began, found.left_out, sorted(found.folders))

    def count_commits(self, before: Snapshot, after: Snapshot) -> int:
        """Those made in between. Older ones, which a checkout or a pull brings, do not count."""
        if after.head in ("", before.head):
            return 0
        since, earlier = (
            f"--max-age={int(before.taken_at)}",
            [f"^{before.head}"] * bool(before.head),
        )
        options = ("--count", "--ignore-missing", since)
        return int(self._git.line("rev-list", *options, after.head, *earlier, "--"))

    def _find(self, theirs: Git, own: Git, scope: str) -> _Findings:
        found, root = _Findings(own.directory), own.directory
        resolved = (each.resolve() for each in self._private)
        private = {str(each.relative_to(root)) for each in resolved if each.is_relative_to(root)}
        stale = set(own.fields("diff-files", "-z", "--name-only"))
        unknown = _unknown(own, scope)
        ignored = self._newly_ignored(theirs, scope, [*stale, *unknown])
        for path in stale | ignored:
            if not found.is_reachable(path):
                found.dropped.add(path)
            elif not os.path.lexists(root / path):
                found.changed.add(path)
            elif path in ignored:
                found.dropped.add(path)
                found.left_out[path] = Omission.IGNORED
            else:
                unknown += found.look_at(path)
                if path not in found.changed:
                    found.dropped.add(path)
            found.folders.update(each for each in parents(path) if _is_folder(root / each))

        self._walk(theirs, found, unknown, private)
        for path in self._tracked:
            is_hidden = is_within(path, found.left_out) and not is_within(path, private)
            if is_hidden and found.is_reachable(path) and not _is_folder(root / path):
                found.left_out.pop(path, None)
                found.look_at(path)
        return found

    def _walk(self, theirs: Git, found: _Findings, level: list[str], private: set[str]) -> None:
        """Go through what the index does not have, with one question to git for each depth."""
        count = 0
        while level := [path for path in level if path not in private]:
            count += len(level)
            if count > MAX_NEW_PATHS or found.size > MAX_NEW_BYTES:
                break
            # The dot keeps a name that begins with a colon from being read as an option.
            asked = (f"./{path}" for path in level)
            command = ("check-ignore", "--no-index", "-z", "--stdin")
            ignored = {each[2:] for each in theirs.fields(*command, given=asked, accept=(0, 1))}
            found.left_out.update(dict.fromkeys(ignored, Omission.IGNORED))
            level = [each for path in level if path not in ignored for each in found.look_at(path)]
        if count > MAX_NEW_PATHS or found.size > MAX_NEW_BYTES:
            raise NoCheckpoint(
                f"more than {MAX_NEW_PATHS:,} files or {MAX_NEW_BYTES >> 20:,} MiB are new; "
                "add what is not source to .gitignore"
            )

    def _newly_ignored(self, theirs: Git, scope: str, differing: Iterable[str]) -> set[str]:
        """What the index has, and must lose. That is asked only when the rules may have changed."""
        root, index = theirs.directory, self._store.path / "index"
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        sources = [
            theirs.line("config", "--path", "--default", default, "core.excludesFile"),
            *theirs.line("rev-parse", "--git-path", "info/exclude", "--git-path", "index").split(
                "\n"
            ),
            *(f"{each}/.gitignore" for each in parents(scope)),
            ".gitignore",
            *(path for path in differing if path.endswith("/.gitignore")),
        ]
        rules = {source: _signature(root / source) for source in sources}
        if rules == self._rules and index.exists():
            return set()
        self._rules, self._tracked = rules, set(theirs.fields(*_IGNORED_IN_INDEX, *_only(scope)))
        return set(theirs.using(GIT_INDEX_FILE=index).fields(*_IGNORED_IN_INDEX)) - self._tracked


def _only(scope: str) -> list[str]:
    return [] if scope == "." else [f":(literal){scope}"]


def _unknown(own: Git, scope: str) -> list[str]:
    """The files that the index does not have, and the folders of which it has nothing."""
    listed = own.fields("ls-files", "-z", "--others", "--directory", "--", *_only(scope))
    outer = set(parents(scope))  # Git may name one of these, if it has nothing of the scope.
    return [scope if path in outer else path for path in (each.rstrip("/") for each in listed)]


def _write(own: Git, found: _Findings) -> str:
    if found.dropped:
        own.fields("update-index", "--force-remove", "-z", "--stdin", given=found.dropped)
    if found.changed:
        packing = ("-c", "core.bigFileThreshold=1") if len(found.changed) > _PACKED_FROM else ()
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        own.fields(*packing, "update-index", *options, given=sorted(found.changed))
    # Each object was written as its entry was, so git need not look for them all again.
    return own.line("write-tree", "--missing-ok")


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _signature(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns
