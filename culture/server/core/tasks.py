"""A task, and every way in which it changes. Each function returns the task as it is to be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from culture.protocol.tasks import Cause, Evidence, Job, JobKind, TaskReport, TaskState

# How often a job that costs no attempt may fail in a row, and the first pause between two.
MAX_TRIES = 5
FIRST_PAUSE_SECONDS = 5
MAX_REMEMBERED_JOBS = 100

ENDED = (TaskState.ACCEPTED, TaskState.DROPPED)
HALTED = (TaskState.BLOCKED, TaskState.FAILED)
# These change the branch as a whole, so a repository has one of them at a time.
BRANCH_JOBS = (JobKind.WITHDRAW, JobKind.ACCEPT)

_STATE_DURING = {
    JobKind.WORK: TaskState.WORKING,
    JobKind.REVIEW: TaskState.IN_REVIEW,
    JobKind.LAND: TaskState.CHECKING,
}


class Wish(StrEnum):
    """What is to be done to the branch for a task."""

    DROP = "drop"
    REOPEN = "reopen"
    ACCEPT = "accept"

    @property
    def participle(self) -> str:
        return "dropped" if self is Wish.DROP else f"{self}ed"


class TaskError(Exception):
    """What was asked cannot be done. Its text is a sentence for people."""


@dataclass(frozen=True)
class Assignment:
    """A job that was given to an agent."""

    msgid: str
    identity: str  # The agent's.
    job: Job
    given_at: float = 0
    # For a branch job: each task and state that it has reported, so that a resend is known.
    reported: tuple[str, ...] = ()


@dataclass(frozen=True)
class PastJob:
    """Where the request of one of a task's jobs is found."""

    msgid: str
    identity: str
    agent: str
    kind: JobKind


@dataclass(frozen=True)
class Review:
    """A reviewer's verdict: ``accepted`` or ``changes_asked``."""

    by: str
    verdict: str
    comment: str = ""


@dataclass(frozen=True)
class Task:
    """One row of the backlog."""

    number: int
    title: str
    repository: str
    owner: str  # A folded account.
    to: str = ""  # The only agent that may work on it.
    after: tuple[int, ...] = ()
    chain: str = ""
    added_at: float = 0
    changed_at: float = 0

    state: TaskState = TaskState.QUEUED
    cause: str = ""
    detail: str = ""
    step: JobKind = JobKind.WORK  # What it needs next: WORK, REVIEW or LAND.
    pending: Wish | None = None
    wished_by: str = ""
    job: str = ""  # The msgid of its current job.
    waits: bool = False  # One of `after` is not on the branch.
    on_branch: bool = False  # It may be there: it was allowed to land, and not taken off since.

    attempts: int = 0  # Those begun.
    failures: int = 0
    max_attempts: int = 3
    tries: int = 0
    not_before: float = 0
    notes: int = 1
    notes_given: int = 0
    skips_base: bool = False  # An owner has answered it after the check failed on the base.

    agent: str = ""  # Who had its last WORK job.
    jobs: tuple[PastJob, ...] = ()
    evidence: Evidence | None = None
    review: Review | None = None
    diff: PastJob | None = None

    @property
    def has_landed(self) -> bool:
        """Whether others may be built on it."""
        stays = self.state is TaskState.READY and self.pending in (None, Wish.ACCEPT)
        return stays or self.state is TaskState.ACCEPTED

    @property
    def blocks_others(self) -> bool:
        is_lost = self.state in (TaskState.FAILED, TaskState.DROPPED)
        return is_lost or (self.state is TaskState.BLOCKED and self.cause == Cause.DEPENDENCY)

    @property
    def needs(self) -> JobKind | None:
        """The job for which it waits."""
        if self.job or self.state in ENDED:
            return None
        if self.pending:
            return JobKind.ACCEPT if self.pending is Wish.ACCEPT else JobKind.WITHDRAW
        return None if self.waits or self.state in (*HALTED, TaskState.READY) else self.step

    @property
    def current(self) -> JobKind | None:
        return self.jobs[-1].kind if self.job else None


def _moved(task: Task, state: TaskState, cause: str = "", detail: str = "") -> Task:
    """In another state, and with no job. If that job is still running, it gets cancelled."""
    return replace(task, state=state, cause=cause, detail=detail, job="")


def _afresh(task: Task) -> Task:
    return replace(task, failures=0, tries=0, not_before=0)


# What jobs do.


def assigned(task: Task, assignment: Assignment, max_attempts: int) -> Task:
    job = assignment.job
    past = PastJob(assignment.msgid, assignment.identity, job.agent, job.kind)
    task = replace(
        task,
        job=assignment.msgid,
        jobs=(*task.jobs, past)[-MAX_REMEMBERED_JOBS:],
        state=_STATE_DURING.get(job.kind, task.state),
    )
    if job.kind is not JobKind.WORK:
        return task
    # A verdict that asked for changes stays, since the agent is to read it.
    review = task.review if task.review and task.review.verdict != "accepted" else None
    return replace(
        task,
        agent=job.agent,
        attempts=task.failures + 1,
        max_attempts=max_attempts,
        notes_given=task.notes,
        review=review,
    )


def may_land(task: Task, msgid: str) -> bool:
    return task.job == msgid and task.current is not JobKind.REVIEW


def allowed_to_land(task: Task) -> Task:
    """From now on only git knows where it is, so a job that is lost is followed by a LAND."""
    if task.current in BRANCH_JOBS:
        return task
    return replace(task, on_branch=True, step=JobKind.LAND)


def released(task: Task, cause: str = "", detail: str = "") -> Task:
    """Its job is taken back, at no cost."""
    if task.current in BRANCH_JOBS or task.step is JobKind.REVIEW:
        return replace(task, job="")
    return _moved(task, TaskState.QUEUED, cause or task.cause, detail or task.detail)


def job_failed(task: Task, cause: str, detail: str, now: float) -> Task:
    """Its job has ended with no outcome."""
    if task.current is JobKind.WORK and not task.on_branch:
        return _sent_back(task, cause, detail)
    return _tried(task, cause, detail, now)


def is_moved_by(task: Task, job: Job) -> bool:
    """Whether the job speaks of its place on the branch. A WORK job restacks those that wait."""
    is_restacked = job.kind is JobKind.WORK and task.on_branch and task.number not in job.tasks
    return is_restacked or job.kind in BRANCH_JOBS


def reported(task: Task, job: Job, report: TaskReport, now: float) -> Task:
    """What the task's current job, or one that moved it, says of it. Nonsense changes nothing."""
    if task.state in ENDED:
        return task
    if job.kind is JobKind.REVIEW:
        return _reviewed(task, job.agent, report)
    is_its_own = task.job == report.job
    if not (is_its_own or task.on_branch or report.state is TaskState.ACCEPTED):
        return task
    task = replace(task, evidence=report.evidence or task.evidence)
    if is_moved_by(task, job):
        return _branch_changed(task, job, report, is_its_own, now)
    if job.kind is JobKind.WORK:
        task = replace(task, notes_given=min(task.notes, max(task.notes_given, report.notes)))
    return _worked(task, report, now)


def _worked(task: Task, report: TaskReport, now: float) -> Task:
    state, cause, detail = report.state, report.cause, report.detail
    if cause in (Cause.AFTER, Cause.DEPENDENCY):
        return _tried(task, Cause.AFTER, detail, now)
    match state:
        case TaskState.CHECKING:
            return replace(task, state=state, cause="", detail="")
        case TaskState.IN_REVIEW if task.current is JobKind.WORK:
            task = replace(task, step=JobKind.REVIEW, review=None, tries=0, on_branch=False)
        case TaskState.READY | TaskState.ACCEPTED:
            task = replace(task, step=JobKind.LAND, on_branch=state is TaskState.READY, tries=0)
        case TaskState.QUEUED if cause in (Cause.CHECK_FAILED, Cause.CONFLICT):
            return _sent_back(task, cause, detail)
        case TaskState.QUEUED:
            return job_failed(task, cause or Cause.ERROR, detail, now)
        case TaskState.BLOCKED | TaskState.FAILED:
            pass
        case _:
            return task
    return _moved(task, state, cause, detail)


def _reviewed(task: Task, reviewer: str, report: TaskReport) -> Task:
    if report.state is TaskState.CHECKING:
        review = Review(reviewer, "accepted", report.detail)
        return _moved(replace(task, review=review, step=JobKind.LAND, tries=0), report.state)
    if report.state is TaskState.QUEUED and report.cause == Cause.CHANGES_ASKED:
        review = Review(reviewer, Cause.CHANGES_ASKED, report.detail)
        return _sent_back(replace(task, review=review), report.cause, report.detail)
    if report.state in HALTED:
        return _moved(task, report.state, report.cause, report.detail)
    return task


def _branch_changed(task: Task, job: Job, report: TaskReport, is_its_own: bool, now: float) -> Task:
    state, cause, detail = report.state, report.cause, report.detail
    withdraws = is_its_own and job.kind is JobKind.WITHDRAW
    if state is TaskState.ACCEPTED or (state is TaskState.DROPPED and withdraws and job.drop):
        return _moved(replace(task, pending=None, on_branch=False), state)
    if state is TaskState.QUEUED:
        # Only a wish to drop it outlasts its time on the branch.
        if task.pending is Wish.DROP and withdraws and job.drop:
            return _tried(task, cause, detail, now)
        pending = task.pending if task.pending is Wish.DROP else None
        task = replace(task, pending=pending, on_branch=False, tries=0, not_before=0)
        if cause in (Cause.CHECK_FAILED, Cause.CONFLICT):
            return _sent_back(task, cause, detail)
        return _moved(task, state, cause, detail)
    is_refused = state in HALTED or cause == Cause.IN_THE_WAY
    if is_its_own and is_refused:
        return _wish_given_up(task, cause or Cause.REPOSITORY, detail)
    return task


def _sent_back(task: Task, cause: str, detail: str) -> Task:
    """To be worked on again, at the cost of an attempt."""
    task = replace(task, failures=task.failures + 1, step=JobKind.WORK, on_branch=False, tries=0)
    is_spent = task.failures >= task.max_attempts
    return _moved(task, TaskState.FAILED if is_spent else TaskState.QUEUED, cause, detail)


def _tried(task: Task, cause: str, detail: str, now: float) -> Task:
    """The same job is to be given again, after a pause that doubles each time."""
    if task.tries + 1 < MAX_TRIES:
        pause = FIRST_PAUSE_SECONDS * 2**task.tries
        return replace(released(task, cause, detail), tries=task.tries + 1, not_before=now + pause)
    if task.pending:
        return _wish_given_up(task, cause, detail)
    return _moved(task, TaskState.FAILED, cause, detail)


def _wish_given_up(task: Task, cause: str, detail: str) -> Task:
    wish, task = task.pending, replace(task, pending=None, tries=0, not_before=0)
    if wish is Wish.ACCEPT:
        return _moved(task, TaskState.READY, cause, detail)
    if wish is Wish.DROP and not task.on_branch:  # Only its checkout is left behind.
        return _moved(task, TaskState.DROPPED)
    detail = f"It could not be taken off the branch. {detail}".strip()
    return _moved(replace(task, notes_given=task.notes), TaskState.BLOCKED, cause, detail)


def refusal_outdated(task: Task, job: Job) -> bool:
    """Whether the end of the job may have removed what kept the task from being accepted."""
    is_later = job.kind is JobKind.ACCEPT or job.drop
    is_beside = task.repository == job.repository and task.number not in job.tasks
    return is_later and is_beside and task.cause == Cause.IN_THE_WAY


def job_stopped(task: Task) -> Task:
    """Someone has stopped its job's request."""
    if task.pending:
        return _wish_given_up(task, Cause.STOPPED, "Its job was stopped.")
    return _moved(replace(task, notes_given=task.notes), TaskState.FAILED, Cause.STOPPED)


# What owners do. Each raises `TaskError`.


def retried(task: Task, by: str) -> Task:
    if task.pending or task.state not in (*HALTED, TaskState.DROPPED):
        raise _cannot(task, "only one that is failed, blocked or dropped can be retried")
    if task.state is TaskState.BLOCKED and task.cause == Cause.DEPENDENCY:
        raise TaskError(f"Task {task.number} waits for another. {task.detail} Retry that one.")
    step = JobKind.WORK if task.state is TaskState.DROPPED else task.step
    state = TaskState.IN_REVIEW if step is JobKind.REVIEW else TaskState.QUEUED
    # The agent is told why its last attempt failed, but a block is over.
    why = (task.cause, task.detail) if task.state is TaskState.FAILED else ("", "")
    return _moved(replace(_afresh(task), step=step), state, *why)


def stopped(task: Task, by: str) -> Task:
    if task.pending or task.state in (*ENDED, TaskState.FAILED):
        raise _cannot(task, "there is nothing to stop")
    if task.on_branch:
        raise TaskError(f"Task {task.number} has landed, or is landing now. Drop it instead.")
    return replace(job_stopped(task), detail=f"Stopped by {by}.")


def dropped(task: Task, by: str) -> Task:
    if task.state is TaskState.ACCEPTED or task.current is JobKind.ACCEPT:
        raise _cannot(task, "it is too late to drop it")
    if task.state is TaskState.DROPPED or task.pending is Wish.DROP:
        return task
    if not task.jobs:
        return _moved(task, TaskState.DROPPED)
    if task.job and task.current not in BRANCH_JOBS:
        task = released(task)
    return replace(task, pending=Wish.DROP, wished_by=by, tries=0, not_before=0)


def accepted(task: Task, by: str) -> Task:
    if task.state is TaskState.ACCEPTED or task.pending is Wish.ACCEPT:
        return task
    if task.pending or task.state is not TaskState.READY:
        raise _cannot(task, "only one that is ready can be accepted")
    cause = task.cause if task.cause == Cause.NO_CHANGE else ""
    return replace(task, pending=Wish.ACCEPT, wished_by=by, cause=cause, detail="")


ACTIONS = {"retry": retried, "stop": stopped, "drop": dropped, "accept": accepted}


def _cannot(task: Task, why: str) -> TaskError:
    state = f"being {task.pending.participle}" if task.pending else task.state.replace("_", " ")
    return TaskError(f"Task {task.number} is {state}: {why}.")


# What follows from any change.


def settled(task: Task, earlier: Sequence[Task]) -> Task:
    """With its new notes, and the tasks that it comes after, taken into account."""
    if task.state in ENDED or task.pending is Wish.DROP or task.current in BRANCH_JOBS:
        return task
    if not task.job and task.notes > task.notes_given:
        task = _reopened(task)
    task = replace(task, waits=not all(each.has_landed for each in earlier))
    if task.waits and task.job:
        task = released(task)
    if task.state in HALTED and not (task.state is TaskState.BLOCKED and task.blocks_others):
        return task
    if task.on_branch and (task.waits or task.step is JobKind.WORK):
        if task.pending is Wish.REOPEN:
            return task
        return replace(task, pending=Wish.REOPEN, wished_by=task.owner)
    if lost := next((each for each in earlier if each.blocks_others), None):
        detail = f"It comes after task {lost.number}, which is {lost.state}."
        return _moved(task, TaskState.BLOCKED, Cause.DEPENDENCY, detail)
    return _moved(task, TaskState.QUEUED) if task.state is TaskState.BLOCKED else task


def _reopened(task: Task) -> Task:
    if task.step is JobKind.WORK and task.state not in HALTED:
        return task
    skips_base = task.skips_base or task.cause == Cause.BASE_FAILS
    task = replace(task, step=JobKind.WORK, failures=0, skips_base=skips_base)
    if task.state in HALTED:
        task = _afresh(task)
    elif task.on_branch:
        return task
    return _moved(task, TaskState.QUEUED, Cause.REOPENED)
