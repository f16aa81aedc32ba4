"""Tasks: what the backlog hands to an agent, and what the agent reports back."""

from dataclasses import dataclass, field
from enum import StrEnum

from culture.protocol.names import fold
from culture.protocol.steps import Changes

READY_BRANCH = "culture/ready"
MAX_TEXT_CHARACTERS = 20_000


def tasks_channel(server: str) -> str:
    """The private channel in which each task of a server has its thread."""
    # With a dash, as in a nick, it could well be the name of a channel that people have made.
    return f"#{fold(server)}.tasks"


class TaskState(StrEnum):
    """How far a task has come."""

    QUEUED = "queued"
    WORKING = "working"
    CHECKING = "checking"
    IN_REVIEW = "in_review"
    READY = "ready"
    ACCEPTED = "accepted"
    DROPPED = "dropped"
    BLOCKED = "blocked"
    FAILED = "failed"


class Cause(StrEnum):
    """Why a task is in its state."""

    # It waits to be handed out.
    AFTER = "after"
    NO_AGENT = "no_agent"
    # It goes back to be worked on. Past its attempts, it fails for this cause.
    CHECK_FAILED = "check_failed"
    CONFLICT = "conflict"
    CHANGES_ASKED = "changes_asked"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    ERROR = "error"
    # It goes back, and that costs no attempt.
    HANDED_OVER = "handed_over"
    REOPENED = "reopened"
    # It is blocked.
    QUESTION = "question"
    APPROVAL = "approval"
    NEEDS_PERSON = "needs_person"
    DEPENDENCY = "dependency"
    BASE_FAILS = "base_fails"
    SETUP_FAILS = "setup_fails"
    REPOSITORY = "repository"  # Such as no base branch, no room on disk, or a branch in use.
    # It has failed.
    STOPPED = "stopped"
    # It is ready.
    NO_CHANGE = "no_change"
    IN_THE_WAY = "in_the_way"  # It could not be accepted, for the person's own changes.


class JobKind(StrEnum):
    """What one request does for a task. Only the first two need the model."""

    WORK = "work"  # One turn, and then commit, check and, with no reviewer, land.
    REVIEW = "review"
    LAND = "land"  # Check and land what is committed already.
    WITHDRAW = "withdraw"  # Take tasks off the branch, for good or to be worked on again.
    ACCEPT = "accept"
    CANCEL = "cancel"  # No request: it ends the job that `cancels` names.


class CheckOutcome(StrEnum):
    """What came of the owner's check."""

    PASSED = "passed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    UNCHECKED = "unchecked"  # None is configured.


@dataclass(frozen=True)
class Workplace:
    """What an agent offers to the backlog. It is never shown to clients, or sent over a link."""

    repository: str  # The real path of its top folder; empty if the agent is in none.
    parallel_tasks: int = 1
    attempts: int = 3
    reviewer: str = ""  # A nick.


@dataclass(frozen=True)
class Job:
    """One piece of work on tasks. It travels in a tag that only the agent's own server sets."""

    kind: JobKind
    agent: str  # The nick of the one who is to do it.
    repository: str
    # A random word for the server's backlog, since a new database would use the numbers again.
    backlog: str
    tasks: tuple[int, ...]  # One, but for WITHDRAW and ACCEPT.
    title: str = ""
    owner: str = ""  # The account with whose rights it is done.
    chain: str = ""  # The chain tag, if an agent added the task.
    cause: str = ""  # A `Cause`: why the task comes again.
    attempt: int = 1
    after: tuple[int, ...] = ()  # These must be on the branch, or in the base, for it to land.
    previous_agent: str = ""  # Who had the task's last WORK job, and that job's msgid.
    previous: str = ""
    skips_base: bool = False  # The check fails on the base, and an owner has said to go on.
    drop: bool = False  # For WITHDRAW: the checkouts go too.
    cancels: str = ""


@dataclass(frozen=True)
class Check:
    """One run of the owner's check, on exactly one commit."""

    outcome: CheckOutcome
    command: str = ""
    commit: str = ""
    exit_code: int | None = None
    seconds: float = 0
    output: str = ""  # Its tail.


@dataclass(frozen=True)
class Evidence:
    """What the daemon itself has found out about a task's commit."""

    commit: str = ""  # Empty if the task changed nothing.
    changes: Changes = field(default_factory=Changes)
    check: Check | None = None
    tests_deleted: tuple[str, ...] = ()
    tests_skipped: tuple[str, ...] = ()
    config_changed: tuple[str, ...] = ()  # Files that decide what the check does.
    base: str = ""  # The name of the branch that the commit is for.


@dataclass(frozen=True)
class TaskReport:
    """What a job has brought about for one task. It may be another than the job's own."""

    job: str  # The msgid of the job's request.
    task: int
    # QUEUED sends it back to be worked on. After a review, CHECKING asks for it to be landed.
    state: TaskState
    cause: str = ""  # A `Cause`.
    detail: str = ""  # The cause in words, the question, or the reviewer's comment.
    evidence: Evidence | None = None
    has_diff: bool = False  # The job's request has the task's whole diff.
    notes: int = 0  # How many of the task's notes the model has been given.
