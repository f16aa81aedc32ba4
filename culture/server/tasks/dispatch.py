"""Giving jobs to agents, and taking them back. No model has a part in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.logger import Logger

from culture.net.clock import wall_time
from culture.protocol.extensions import DATA, FILES, JOB
from culture.protocol.files import files_tag
from culture.protocol.tasks import Cause, Job, JobKind, TaskState
from culture.protocol.work import HOLDS, Reason, RequestReport, State, data_tag
from culture.server.core import tasks as machine
from culture.server.core.events import Notice, Privmsg
from culture.server.core.tasks import BRANCH_JOBS, Assignment, Task, Wish
from culture.server.store.log import EventLog
from culture.server.store.tasks import StoredTasks
from culture.server.store.work.requests import Requests
from culture.server.tasks.channel import TasksChannel
from culture.server.tasks.files import TaskFiles
from culture.server.tasks.wording import job_line, state_line
from culture.server.tasks.workforce import ABSENCE_SECONDS, Worker, WorkerPresence, Workforce
from culture.sqlite import StorageFault

MAX_TASKS_IN_A_JOB = 200
# An agent that cannot work gets no work for at least this long.
REST_SECONDS = 300
# An online agent that has not reported a job's request by then has missed the job's line.
UNHEARD_SECONDS = 120
# A message can end a request a moment before the report that gives the reason.
REASON_SECONDS = 5
_RETRY_SECONDS = 5
_TOLD_AT_ONCE = 100
_COST_NOTHING = (Reason.AGENT_STOPPED, Reason.BUDGET, Reason.QUEUE_FULL, *HOLDS)
_log = Logger()


class Dispatcher:
    """
    Each round compares the tables with what should be, and does what is missing.

    It remembers nothing between rounds, so the first one after a kill finishes what was cut off.
    """

    def __init__(
        self,
        clock: IReactorTime,
        log: EventLog,
        store: StoredTasks,
        requests: Requests,
        presence: WorkerPresence,
        channel: TasksChannel,
        files: TaskFiles,
        owners: Callable[[], dict[str, str]],
    ) -> None:
        """``owners`` gives each owner's account, by identity."""
        self.on_change: list[Callable[[list[Task]], None]] = []
        self._clock = clock
        self._log = log
        self._store = store
        self._requests = requests
        self._presence = presence
        self._channel = channel
        self._files = files
        self._owners = owners
        self._running = False
        self._next: IDelayedCall | None = None

    def start(self) -> None:
        self._running = True
        self.wake()

    def stop(self) -> None:
        self._running = False
        self._cancel_next()

    def wake(self, seconds: float = 0) -> None:
        """Have a round within ``seconds``, unless nobody has ever used tasks."""
        if not (self._running and self._store.word):
            return
        if self._next is None or self._next.getTime() > self._clock.seconds() + seconds:
            self._cancel_next()
            self._next = self._clock.callLater(seconds, self.run)

    def keep_channel(self) -> None:
        """Raises `StorageFault`."""
        self._log.flush()
        self._channel.keep(self._owners(), {each.identity for each in self._presence.agents()})

    def run(self) -> None:
        """One round. Do not call it from a listener to the log."""
        self._cancel_next()
        try:
            self.keep_channel()
            workforce = self._presence.workforce()
            for assignment in self._store.assignments():
                self._follow(assignment, workforce)
            self._cancel_unwanted()
            self._tell()
            while self._hand_over_one() or self._give_one():
                pass
            self._tell()
        except StorageFault as fault:
            _log.warn("Cannot hand out tasks: {fault}", fault=fault)
            self.wake(_RETRY_SECONDS)

    def _cancel_next(self) -> None:
        if self._next is not None and self._next.active():
            self._next.cancel()
        self._next = None

    def _has_come(self, time: float) -> bool:
        """If not, there will be a round when it has."""
        seconds = time - wall_time(self._clock)
        if seconds > 0:
            # The wall clock can be set, so a long wait is made in steps.
            self.wake(min(max(seconds, 0.01), REST_SECONDS))
        return seconds <= 0

    def _request_of(self, assignment: Assignment) -> RequestReport | None:
        found = self._requests.find(assignment.identity, assignment.msgid)
        return found.report if found else None

    def _follow(self, assignment: Assignment, workforce: Workforce) -> None:
        """End a job whose request is over, or that its agent will never do."""
        worker, now = workforce.workers.get(assignment.identity), workforce.now
        request = self._requests.find(assignment.identity, assignment.msgid)
        if worker is None:
            self._take_back(assignment, lambda task: machine.released(task, Cause.HANDED_OVER))
        elif request is None:
            heard_by = max(assignment.given_at, worker.since) + UNHEARD_SECONDS
            if worker.online and self._has_come(heard_by):
                why = f"{worker.nick} never took up its job."
                self._take_back(assignment, lambda t: machine.job_failed(t, Cause.ERROR, why, now))
        elif not request.is_open:
            report = request.report
            is_explained = report.reason or not self._store.held_by(assignment)
            if is_explained or self._has_come(report.changed_at + REASON_SECONDS):
                self._end(assignment, report, worker, now)

    def _end(self, assignment: Assignment, request: RequestReport, by: Worker, now: float) -> None:
        tasks = [_after(request, task, now) for task in self._store.held_by(assignment)]
        if assignment.job.kind in BRANCH_JOBS:
            tasks += [
                replace(task, cause="", detail="")
                for task in self._store.page(0, self._store.count_open(), [TaskState.READY])
                if machine.refusal_outdated(task, assignment.job)
            ]
        with self._store.transaction():
            if request.reason in _COST_NOTHING and request.reason != Reason.AGENT_STOPPED:
                self._rest(by, request, now)
            self._store.end_assignment(assignment)
            self._store.put(*tasks)

    def _rest(self, worker: Worker, request: RequestReport | None, now: float) -> None:
        """It is stored, since an agent's status shows a hold only while it has the held job."""
        until = max(request.held_until if request else 0, now + REST_SECONDS)
        self._presence.rest(worker.identity, until)

    def _cancel_unwanted(self) -> None:
        for assignment in self._store.assignments():
            if assignment.job.kind not in BRANCH_JOBS and not self._store.held_by(assignment):
                self._take_back(assignment, lambda task: task)

    def _take_back(self, assignment: Assignment, change: Callable[[Task], Task]) -> None:
        def store(_: list[Privmsg]) -> None:
            self._store.end_assignment(assignment)
            self._store.put(*map(change, self._store.held_by(assignment)))

        job = replace(assignment.job, kind=JobKind.CANCEL, cancels=assignment.msgid)
        self._log.commit_all([self._line(job)], store)

    def _hand_over_one(self) -> bool:
        workforce = self._presence.workforce()
        return any(self._hand_over(each, workforce) for each in self._store.assignments())

    def _hand_over(self, assignment: Assignment, workforce: Workforce) -> bool:
        worker = workforce.workers[assignment.identity]
        if (why := self._why_it_cannot_go_on(assignment, worker)) is None:
            return False

        def release(task: Task) -> Task:
            return machine.released(task, Cause.HANDED_OVER, f"{worker.nick} {why}.")

        # A branch job that has given all its outcomes has nothing to hand over, and only blocks.
        tasks = self._store.held_by(assignment)
        taker = workforce.taker(release(tasks[0]), instead_of=worker.identity) if tasks else None
        if tasks and taker is None:
            return False
        if worker.online:
            self._rest(worker, self._request_of(assignment), workforce.now)
        self._take_back(assignment, release)
        # Taking it back may have changed what it needs, and then it waits for its turn.
        task = self._store.find(tasks[0].number) if tasks else None
        if task and taker and task.needs is release(tasks[0]).needs:
            self._give(task, taker, workforce)
        return True

    def _why_it_cannot_go_on(self, assignment: Assignment, worker: Worker) -> str | None:
        if not worker.online:
            return "is offline" if self._has_come(worker.since + ABSENCE_SECONDS) else None
        request = self._request_of(assignment)
        if request is None or assignment.job.kind is not JobKind.WORK:
            return None
        is_stuck = request.state is State.QUEUED and (
            request.reason == Reason.ASLEEP or (request.reason == Reason.BACKEND and worker.broken)
        )
        if is_stuck or request.reason in HOLDS:
            return f"cannot go on ({request.reason.replace('_', ' ')})"
        return None

    def _give_one(self) -> bool:
        # What is to leave the branch leaves it before anything on it is accepted.
        waiting = sorted(
            self._store.first_of_each_queue(),
            key=lambda task: (task.pending is Wish.ACCEPT, task.number),
        )
        if not waiting:
            return False
        workforce = self._presence.workforce()
        for task in waiting:
            if self._has_come(task.not_before) and (taker := workforce.taker(task)):
                self._give(task, taker, workforce)
                return True
        for worker in workforce.workers.values():
            self._has_come(worker.held_until if worker.online else worker.since + ABSENCE_SECONDS)
        return False

    def _give(self, task: Task, worker: Worker, workforce: Workforce) -> None:
        kind = workforce.next_job(task)
        assert kind is not None
        tasks = [replace(task, step=kind)]
        if kind in BRANCH_JOBS:
            # Those that come after others leave the branch first, and are accepted last.
            tasks = self._store.queued_with(task, MAX_TASKS_IN_A_JOB, last=kind is JobKind.WITHDRAW)
        job = _job(kind, worker, tasks, self._store.word)
        self._channel.bring_in(worker.identity)
        line = self._line(job)
        if kind in (JobKind.WORK, JobKind.REVIEW) and (files := self._files.of(task.number)):
            line = line.with_tags({FILES: files_tag(files)})

        def store(stamped: list[Privmsg]) -> None:
            [line] = stamped
            self._files.lend(line)
            assignment = Assignment(line.msgid, worker.identity, job, workforce.now)
            attempts = worker.workplace.attempts
            self._store.put_assignment(assignment)
            self._store.put(*(machine.assigned(each, assignment, attempts) for each in tasks))

        self._log.commit_all([line], store)
        self.wake(UNHEARD_SECONDS)

    def _line(self, job: Job) -> Privmsg:
        tags = {JOB: data_tag(job)[DATA]}
        return self._channel.line(Privmsg, job.tasks[0], job_line(job), tags)

    def _tell(self) -> None:
        """Say in each changed task's thread how it stands, and tell those who follow the rows."""
        while untold := self._store.untold(_TOLD_AT_ONCE):
            self._tell_of(untold, self._presence.workforce())

    def _tell_of(self, untold: list[tuple[Task, str]], workforce: Workforce) -> None:
        said, lines = {}, []
        for task, last in untold:
            why = workforce.why_it_waits(task)
            sentence = said[task.number] = state_line(task, why[1] if why else None) or ""
            if sentence and sentence != last:
                lines.append(self._channel.line(Notice, task.number, sentence))
        if lines:
            self._log.commit_all(lines, lambda _: self._store.mark_told(said))
        else:
            self._store.mark_told(said)
        for observer in self.on_change:
            observer([task for task, _ in untold])


def _after(request: RequestReport, task: Task, now: float) -> Task:
    """A task whose job's request has ended with no outcome."""
    reason, state = request.reason, request.state
    if reason in _COST_NOTHING:
        if task.current is JobKind.WORK or reason == Reason.AGENT_STOPPED:
            return replace(machine.released(task), not_before=now + REASON_SECONDS)
    elif reason in (Reason.STOPPED, Reason.WITHDRAWN) or (state is State.CANCELLED and not reason):
        return machine.job_stopped(task)
    if reason == Reason.TIMED_OUT:
        cause = Cause.TIMED_OUT
    else:
        cause = (
            Cause.CRASHED if reason == Reason.CRASHED or state is State.INTERRUPTED else Cause.ERROR
        )
    return machine.job_failed(task, cause, request.detail or "Its job ended with no outcome.", now)


def _job(kind: JobKind, worker: Worker, tasks: Sequence[Task], backlog: str) -> Job:
    task = tasks[0]
    numbers = tuple(each.number for each in tasks)
    job = Job(kind, worker.nick, task.repository, backlog, numbers, task.title, task.owner)
    if kind in BRANCH_JOBS:
        return replace(job, owner=task.wished_by, drop=task.pending is Wish.DROP)
    previous = next((each for each in reversed(task.jobs) if each.kind is JobKind.WORK), None)
    return replace(
        job,
        chain=task.chain,
        cause=task.cause,
        attempt=task.failures + 1,
        after=task.after,
        skips_base=task.skips_base,
        previous_agent=previous.agent if previous else "",
        previous=previous.msgid if previous else "",
    )
