"""What a workshop is given, and what it gives back."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from culture.protocol.tasks import Cause, Check, Evidence, TaskReport, TaskState


@dataclass(frozen=True)
class Recipe:
    """How a task's tree is set up and checked. It is from the owner's config, not from the tree."""

    folder: Path = Path()  # The agent's directory: in full, or from the top of the repository.
    setup: str | None = None
    check: str | None = None
    base_branch: str | None = None
    # The whole environment of both commands. It is never stored.
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    timeout: float = 3600  # Seconds, for each command.


@dataclass(frozen=True)
class Outcome:
    """Where a call has left one task."""

    task: int
    state: TaskState
    cause: str = ""  # A `Cause`.
    detail: str = ""
    evidence: Evidence | None = None

    def report(self, job: str, *, has_diff: bool = False, notes: int = 0) -> TaskReport:
        return TaskReport(
            job, self.task, self.state, self.cause, self.detail, self.evidence, has_diff, notes
        )


class Obstacle(Exception):
    """Something that only a person can put right. The message says what, and how."""

    def __init__(self, detail: str, cause: Cause = Cause.REPOSITORY, check: Check | None = None):
        super().__init__(detail)
        self.cause = cause
        self.check = check

    def outcome(self, task: int) -> Outcome:
        evidence = Evidence(check=self.check) if self.check else None
        return Outcome(task, TaskState.BLOCKED, self.cause, str(self), evidence)


@dataclass(frozen=True)
class CommandRun:
    """One run of `setup` or `check`. It is announced as it starts, and again with its result."""

    name: str  # "setup" or "check".
    command: str
    commit: str
    result: Check | None = None


@dataclass(frozen=True)
class Checkout:
    """A checkout that is locked until `release`, and what the model must be told of it."""

    directory: Path  # Where the model works: the recipe's folder in the checkout.
    root: Path
    environment: Mapping[str, str]  # To add to that of the model's program.
    release: Callable[[], None]  # It does not block, and may be called again.
    start: str = ""  # The commit that the work is on top of.
    failure: str = ""  # Why the work last came back, with the command's output.
    conflicts: tuple[str, ...] = ()  # Files in which the work clashes with what has landed.
    work_so_far: str = ""  # A line for each changed file. Empty if there is none.

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
