"""What the server says in a task's thread."""

from culture.protocol.splitting import cut
from culture.protocol.tasks import READY_BRANCH, Job, JobKind, TaskState
from culture.server.core.tasks import Task

MAX_TITLE_BYTES = 100
_MAX_DETAIL_BYTES = 1000
_JOBS = {
    JobKind.WORK: "works on",
    JobKind.REVIEW: "reviews",
    JobKind.LAND: "checks and lands",
    JobKind.WITHDRAW: f"takes off {READY_BRANCH}",
    JobKind.ACCEPT: "brings into the base branch",
    JobKind.CANCEL: "no longer has",
}
_MAX_NUMBERS = 10


def one_line(text: str, max_bytes: int) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if len(line.encode()) <= max_bytes else cut(line, max_bytes - 3) + "..."


def title_of(text: str) -> str:
    return one_line(text.strip().partition("\n")[0], MAX_TITLE_BYTES)


def job_line(job: Job) -> str:
    numbers = ", ".join(map(str, job.tasks[:_MAX_NUMBERS])) + "..." * (
        len(job.tasks) > _MAX_NUMBERS
    )
    line = f"{job.agent} {_JOBS[job.kind]} task{'s' * (len(job.tasks) > 1)} {numbers}"
    if job.kind is JobKind.WORK:
        line += f" (attempt {job.attempt})" * (job.attempt > 1) + f": {job.title}"
    return line


def state_line(task: Task, waits_because: str | None) -> str | None:
    """None while the line of its job says it all."""
    if task.job and (task.state is not TaskState.CHECKING or task.current is not JobKind.WORK):
        return None
    if task.pending:
        words = [f"Task {task.number} is to be {task.pending.participle}."]
    else:
        cause = f" ({task.cause})" if task.cause else ""
        words = [f"Task {task.number} is {task.state}{cause}.".replace("_", " ")]
        if task.state is TaskState.READY and task.evidence and task.evidence.check:
            words.append(f"{task.evidence.changes}; check: {task.evidence.check.outcome}.")
        words.append(one_line(task.detail, _MAX_DETAIL_BYTES))
    return " ".join(filter(None, [*words, waits_because]))
