"""What is kept of one task, where every agent of the repository finds it."""

import threading
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from culture.harness.work.tasks import files

REFS = "refs/culture/tasks"


@dataclass(frozen=True)
class Standing:
    """All that git does not say about a task."""

    base_branch: str = ""
    # The checkout is on the commit `start`. It was given the files of `tree`, which is empty while
    # there is no checkout. Until `is_prepared`, no model has been in it since.
    start: str = ""
    tree: str = ""
    is_prepared: bool = False
    conflicts: list[str] = field(default_factory=list)
    used_at: float = 0
    size: int = 0
    stacked: str = ""  # Its latest commit on top of the branch, whether or not that landed.
    # Why it last came back, in a line and in full.
    cause: str = ""
    detail: str = ""
    failure: str = ""
    # It needs no commit on the branch: it changed nothing, or its change is in the base.
    is_empty: bool = False
    is_accepted: bool = False
    finished_at: float = 0  # When it was accepted or dropped.


@dataclass(frozen=True)
class TaskFolder:
    """One task's folder, and its refs in the person's repository."""

    path: Path

    @property
    def number(self) -> int:
        return int(self.path.name)

    @property
    def backlog(self) -> str:
        return self.path.parent.name

    @property
    def lock(self) -> Path:
        return self.path / "checkout.lock"

    @property
    def checkout(self) -> Path:
        return self.path / "checkout"

    @property
    def work_ref(self) -> str:
        """Its files as they were last seen."""
        return f"{REFS}/{self.backlog}/{self.number}/work"

    @property
    def commit_ref(self) -> str:
        """Its files as they were last handed in."""
        return f"{REFS}/{self.backlog}/{self.number}/commit"

    @property
    def given_ref(self) -> str:
        """What its checkout was filled with, which the person's `git gc` must not remove."""
        return f"{REFS}/{self.backlog}/{self.number}/given"

    def read(self) -> Standing:
        return Standing(**files.load(self.path / "standing.json", {}))

    def update(self, **changes: Any) -> None:
        # The holders of the checkout's lock and of the repository's lock both write here.
        with files.lock(self.path / "standing.lock", threading.Event()):
            files.store(self.path / "standing.json", asdict(replace(self.read(), **changes)))
