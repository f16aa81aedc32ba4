"""The agents of this server as the backlog sees them, and which of them takes a task's next job."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from culture.protocol.names import fold
from culture.protocol.tasks import Cause, JobKind, TaskState, Workplace
from culture.protocol.work import HOLDS, Activity, Reason
from culture.server.core.identities import is_local_account
from culture.server.core.tasks import BRANCH_JOBS, Assignment, Task
from culture.server.store.tasks import StoredTasks, Workplaces
from culture.server.store.work.agents import Agent, Roster

# An agent that has been offline for this long loses its jobs to one that is free.
ABSENCE_SECONDS = 60
_NEED_THE_MODEL = (JobKind.WORK, JobKind.REVIEW)


@dataclass(frozen=True)
class Worker:
    """One agent at one moment."""

    identity: str
    nick: str
    workplace: Workplace
    owners: tuple[str, ...]
    online: bool
    since: float  # When it came online, or went offline.
    held_until: float  # It cannot use its model before then.
    broken: bool
    jobs: Counter[JobKind] = field(default_factory=Counter)

    def has_room_for(self, kind: JobKind) -> bool:
        if kind in _NEED_THE_MODEL:
            return self.jobs[kind] < (self.workplace.parallel_tasks if kind is JobKind.WORK else 1)
        return not any(self.jobs[each] for each in JobKind if each not in _NEED_THE_MODEL)


class Workforce:
    """Every agent that has offered itself, at the moment ``now``."""

    def __init__(self, workers: Iterable[Worker], jobs: list[Assignment], now: float) -> None:
        self.now = now
        self.workers = {worker.identity: worker for worker in workers}
        self._busy_branches: set[str] = set()
        for assignment in jobs:
            self.count(assignment)

    def count(self, assignment: Assignment) -> None:
        job = assignment.job
        if worker := self.workers.get(assignment.identity):
            worker.jobs[job.kind] += 1
        if job.kind in BRANCH_JOBS:
            self._busy_branches.add(job.repository)

    def named(self, nick: str) -> Worker | None:
        return next((each for each in self.workers.values() if fold(each.nick) == fold(nick)), None)

    def of(self, repository: str) -> list[Worker]:
        return [each for each in self.workers.values() if each.workplace.repository == repository]

    def is_gone(self, worker: Worker) -> bool:
        return not worker.online and self.now >= worker.since + ABSENCE_SECONDS

    def next_job(self, task: Task) -> JobKind | None:
        """A task lands with no review if its agent's owner has taken the reviewer away."""
        if task.needs is JobKind.REVIEW:
            author = self.named(task.agent)
            return JobKind.LAND if author and not author.workplace.reviewer else JobKind.REVIEW
        return task.needs

    def taker(self, task: Task, instead_of: str = "") -> Worker | None:
        """Who can have the task's next job now. ``instead_of`` is the identity that had it."""
        kind = self.next_job(task)
        if kind is None or task.not_before > self.now:
            return None
        if kind in BRANCH_JOBS and task.repository in self._busy_branches and not instead_of:
            return None
        able = [
            each
            for each in self._allowed(task, kind)
            if each.identity != instead_of and self._is_able(each, kind)
        ]
        if kind in _NEED_THE_MODEL:
            # A broken agent may find out only by trying that it is mended.
            able = [each for each in able if not each.broken] or ([] if instead_of else able)
        own = [each for each in able if each.nick == task.agent]
        free = [each for each in own or able if each.online and each.has_room_for(kind)]
        return min(free, key=lambda each: each.jobs.total(), default=None)

    def why_it_waits(self, task: Task) -> tuple[str, str] | None:
        """A cause and a sentence, if it needs more than patience."""
        if task.job:
            worker = self.workers.get(task.jobs[-1].identity)
            is_there = worker is not None and worker.online
            return None if is_there else (Cause.NO_AGENT, f"{task.jobs[-1].agent} is offline.")
        if task.waits and task.state is TaskState.QUEUED and not task.pending:
            return Cause.AFTER, f"It comes after task {', '.join(map(str, task.after))}."
        kind = self.next_job(task)
        why = kind and self._why_nobody_can(task, kind)
        return (Cause.NO_AGENT, why) if why else None

    def _why_nobody_can(self, task: Task, kind: JobKind) -> str | None:
        allowed = self._allowed(task, kind)
        online = [each for each in allowed if each.online]
        if any(self._is_able(each, kind) for each in online):
            return None
        if online:
            nicks = ", ".join(each.nick for each in online)
            return f"No agent can take it now: {nicks} is asleep, at a limit, or takes no tasks."
        if kind is JobKind.REVIEW:
            return self._why_no_reviewer(task, allowed)
        if kind is JobKind.WORK and task.to:
            return f"{task.to} is offline." if allowed else f"{task.to} can no longer take it."
        if allowed or not self.of(task.repository):
            return f"No agent of {task.repository} is online."
        return f"No agent of {task.repository} has {_asker(task)} as an owner."

    def _why_no_reviewer(self, task: Task, allowed: list[Worker]) -> str:
        if allowed:
            return f"Its reviewer {allowed[0].nick} is offline."
        if (author := self.named(task.agent)) is None:
            return f"Its agent {task.agent} has been removed. Say something in its thread."
        name = author.workplace.reviewer
        if (reviewer := self.named(name)) is None:
            return (
                f"Its reviewer {name} is unknown here. Start it, or change {author.nick}'s config."
            )
        if reviewer is author:
            return f"{name} is its own reviewer. Name another in its config."
        return f"Its reviewer {name} does not have {task.owner} as an owner."

    def _allowed(self, task: Task, kind: JobKind) -> list[Worker]:
        workers = self.of(task.repository)
        if kind is JobKind.REVIEW:
            author = self.named(task.agent)
            reviewer = self.named(author.workplace.reviewer) if author else None
            workers = [reviewer] if reviewer and reviewer is not author else []
        elif kind is JobKind.WORK and task.to:
            workers = [each for each in workers if each.nick == task.to]
        return [each for each in workers if _asker(task) in each.owners]

    def _is_able(self, worker: Worker, kind: JobKind) -> bool:
        """Whether it is worth waiting for."""
        if kind not in _NEED_THE_MODEL:
            return not self.is_gone(worker)
        takes_it = kind is JobKind.REVIEW or worker.workplace.parallel_tasks > 0
        return takes_it and worker.held_until <= self.now and not self.is_gone(worker)


def _asker(task: Task) -> str:
    return task.wished_by if task.pending else task.owner


class WorkerPresence:
    """Which agents have offered themselves since they logged in, and when the others left."""

    def __init__(
        self,
        now: Callable[[], float],
        roster: Roster,
        workplaces: Workplaces,
        store: StoredTasks,
        full_name: Callable[[str], str],
    ) -> None:
        self._now = now
        self._roster = roster
        self._workplaces = workplaces
        self._store = store
        self._full_name = full_name
        self._started_at = now()
        self._arrived: dict[str, float] = {}
        self._left: dict[str, float] = {}

    def arrive(self, identity: str, workplace: Workplace) -> None:
        """Raises `StorageFault`."""
        reviewer = workplace.reviewer and self._full_name(workplace.reviewer)
        self._workplaces.put(identity, replace(workplace, reviewer=reviewer))
        # It may have been woken or reset, or started again with a higher budget or another login.
        self._workplaces.rest(identity, 0)
        self._arrived.setdefault(identity, self._now())

    def leave(self, identity: str) -> bool:
        """Whether it had been there."""
        if was_there := self._arrived.pop(identity, None) is not None:
            self._left[identity] = self._now()
        return was_there

    def rest(self, identity: str, until: float) -> None:
        self._workplaces.rest(identity, until)

    def agents(self) -> list[Agent]:
        """Those of this server, whether or not they have offered themselves."""
        return [each for each in self._roster.all() if is_local_account(each.identity)]

    def workforce(self) -> Workforce:
        workers = filter(None, map(self._worker, self.agents()))
        return Workforce(workers, self._store.assignments(), self._now())

    def _worker(self, agent: Agent) -> Worker | None:
        identity, status = agent.identity, agent.status
        if (workplace := self._workplaces.of(identity)) is None:
            return None
        held_until = self._workplaces.rests_until(identity)
        if status and status.reason in (*HOLDS, Reason.BUDGET):
            held_until = max(held_until, status.until or 0)
        return Worker(
            identity,
            agent.nick,
            workplace,
            status.owners if status else (),
            online=identity in self._arrived,
            since=self._arrived.get(identity, self._left.get(identity, self._started_at)),
            held_until=held_until,
            broken=status is not None and status.activity is Activity.BROKEN,
        )
