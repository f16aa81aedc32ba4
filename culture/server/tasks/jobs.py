"""What daemons tell the backlog: where they work, and what their jobs have brought about."""

from collections.abc import Callable
from dataclasses import replace

from culture.protocol.extensions import JOB
from culture.protocol.tasks import TaskReport, Workplace
from culture.server.core import tasks as machine
from culture.server.core.events import Event
from culture.server.core.tasks import Assignment, PastJob, Task
from culture.server.store.tasks import StoredTasks
from culture.server.tasks.dispatch import Dispatcher
from culture.server.tasks.workforce import WorkerPresence


class Jobs:
    """Its methods raise `StorageFault`."""

    def __init__(
        self,
        now: Callable[[], float],
        store: StoredTasks,
        presence: WorkerPresence,
        dispatcher: Dispatcher,
    ) -> None:
        self._now = now
        self._store = store
        self._presence = presence
        self._dispatcher = dispatcher

    def take(self, agent: str, report: TaskReport | Workplace) -> None:
        if isinstance(report, Workplace):
            self._presence.arrive(agent, report)
        elif (assignment := self._of(agent, report.job)) and (
            task := self._store.find(report.task)
        ):
            with self._store.transaction():
                self._take(assignment, task, report)
        self._dispatcher.wake()

    def may_begin(self, agent: str, message: Event) -> bool:
        """False for a job's line, unless that is the agent's current job."""
        if JOB not in message.tags:
            return True
        assignment = self._of(agent, message.msgid)
        return assignment is not None and bool(self._store.held_by(assignment))

    def grant_landing(self, agent: str, msgid: str) -> bool:
        """Whether the job may change the branch now. If so, that is stored."""
        assignment = self._of(agent, msgid)
        tasks = self._store.held_by(assignment) if assignment else []
        if not (tasks and all(machine.may_land(task, msgid) for task in tasks)):
            return False
        self._store.put(*map(machine.allowed_to_land, tasks))
        return True

    def shares_task(self, agent: str, msgid: str) -> bool:
        """Whether the agent has a job for a task of which ``msgid`` was an earlier job."""
        return any(
            past.msgid == msgid
            for assignment in self._store.assignments()
            if assignment.identity == agent
            for task in self._store.held_by(assignment)
            for past in task.jobs
        )

    def _of(self, agent: str, msgid: str) -> Assignment | None:
        assignment = self._store.assignment(msgid)
        return assignment if assignment and assignment.identity == agent else None

    def _take(self, assignment: Assignment, task: Task, report: TaskReport) -> None:
        job, fact = assignment.job, f"{task.number} {report.state}"
        is_moved = machine.is_moved_by(task, job)
        if not is_moved:
            if task.job != assignment.msgid:
                return
        elif task.repository != job.repository or fact in assignment.reported:
            return
        else:
            self._store.put_assignment(replace(assignment, reported=(*assignment.reported, fact)))
        changed = machine.reported(task, job, report, self._now())
        if report.has_diff and not is_moved:
            diff = PastJob(assignment.msgid, assignment.identity, job.agent, job.kind)
            changed = replace(changed, diff=diff)
        if not (is_moved or changed.job):
            self._store.end_assignment(assignment)
        self._store.put(changed)
