"""The person's repository, and the folder that Culture keeps for its tasks."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from culture.config.home import Home
from culture.harness.work.git import Git, GitError
from culture.harness.work.tasks import files
from culture.harness.work.tasks.records import Obstacle
from culture.harness.work.tasks.task_folder import TaskFolder

_OLDEST_GIT = (2, 38)  # It brought `merge-tree --write-tree`.
_SETTINGS = (
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
)
_OWN_IDENTITY = ("Culture", "culture@localhost")


@dataclass(frozen=True)
class Project:
    """One repository. All of Culture's commits are made in it, under its owner's settings."""

    git: Git
    git_directory: Path  # The one that all its worktrees share.
    folder: Path

    @classmethod
    def find(cls, home: Home, root: Path, stopped: threading.Event) -> "Project":
        git = Git(root.resolve(), stopped=stopped, settings=_SETTINGS)
        try:
            version = git.line("version").split()[2]
            common = (root / git.line("rev-parse", "--git-common-dir")).resolve()
        except GitError as error:
            if root.is_dir() and (error.status or 0) <= 0:
                raise
            raise Obstacle(f"Tasks need a git repository at {root}: {error}") from None
        if tuple(map(int, version.split(".")[:2])) < _OLDEST_GIT:
            raise Obstacle(f"Tasks need git 2.38 or later, and this is {version}.")
        home.create(home.tasks)
        digest = hashlib.sha256(bytes(common)).hexdigest()[:12]
        return cls(git, common, home.tasks.resolve() / f"{common.parent.name[:40]}-{digest}")

    @property
    def root(self) -> Path:
        return self.git.directory

    def task(self, backlog: str, number: int) -> TaskFolder:
        return TaskFolder(self.folder / backlog / str(number))

    def holding(self, lock: int) -> "Project":
        return replace(self, git=self.git.holding(lock))

    @contextmanager
    def locked(self) -> Iterator["Project"]:
        """The right to read and move the branch, and to run the check."""
        with files.lock(self.folder / "lock", self.git.stopped) as lock:
            yield self.holding(lock.fileno())

    def resolve(self, name: str) -> str:
        """The object's id, or nothing if there is none."""
        return self.git.line("rev-parse", "-q", "--verify", name, accept=(0, 1))

    def tree_of(self, commit: str) -> str:
        return self.git.line("rev-parse", f"{commit}^{{tree}}")

    def parent_of(self, commit: str) -> str:
        return self.git.line("rev-parse", f"{commit}^")

    def set_ref(self, ref: str, new: str, *old: str) -> None:
        """For Culture's own refs, by the holder of the lock that guards them."""
        files.remove_stale_lock(self.git_directory / f"{ref}.lock")
        self.git.run("update-ref", "--no-deref", "-m", "culture", ref, new, *old)

    def worktrees_on(self, ref: str) -> list[Path]:
        found, path = [], Path()
        for line in self.git.fields("worktree", "list", "--porcelain", "-z"):
            if line.startswith("worktree "):
                path = Path(line.removeprefix("worktree "))
            elif line == f"branch {ref}" and path.is_dir():
                # In a submodule, git names the git directory instead of the files.
                found.append(self.root if path == self.git_directory else path)
        return found

    def is_being_rebased(self, ref: str) -> bool:
        patterns = ("rebase-*/head-name", "worktrees/*/rebase-*/head-name")
        marks = (mark for each in patterns for mark in self.git_directory.glob(each))
        return any(os.fsdecode(mark.read_bytes()).strip() == ref for mark in marks)

    def identity(self) -> tuple[str, str]:
        """The person's name and address, or Culture's if git has not been told them."""
        name, address = (
            self.git.line("config", key, accept=(0, 1)) for key in ("user.name", "user.email")
        )
        return name or _OWN_IDENTITY[0], address or _OWN_IDENTITY[1]

    def commit(self, tree: str, parent: str, message: str) -> str:
        return self._commit(tree, parent, message, *self.identity(), "")

    def commit_like(self, model: str, tree: str, parent: str) -> str:
        """It has the same date, so a second try makes the same commit and keeps its check."""
        form = "--format=%an%x00%ae%x00%ad%x00%B"
        name, address, date, message = self.git.line(
            "log", "-1", "--date=raw", form, model, "--"
        ).split("\0", 3)
        return self._commit(tree, parent, message, name, address, f"@{date}")

    def _commit(
        self, tree: str, parent: str, message: str, name: str, address: str, date: str
    ) -> str:
        values = {"NAME": name, "EMAIL": address, "DATE": date}
        roles = ("AUTHOR", "COMMITTER")
        git = self.git.using(**{f"GIT_{r}_{key}": values[key] for r in roles for key in values})
        text = message.encode(errors="replace")
        return git.line("commit-tree", "--no-gpg-sign", "-p", parent, tree, given=text)

    def replay(self, commit: str, onto: str) -> tuple[str, list[str]]:
        """The tree with the commit's own change on top of another, and the files that conflict."""
        parent = self.parent_of(commit)
        if parent == onto:
            return self.tree_of(commit), []
        # Git must take the parent as the common ancestor, whatever the real history is.
        other = self.commit_like(commit, self.tree_of(onto), parent)
        tree, *conflicts = self.git.fields(
            "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", other, commit,
            accept=(0, 1),
        )  # fmt: skip
        return tree, sorted(set(filter(None, conflicts)))
