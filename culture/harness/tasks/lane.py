"""Runs the backlog's jobs beside the queue of chat, each from its claim to its ending."""

from contextlib import suppress
from functools import partial

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.logger import Logger

from culture.client.errors import Disconnected, Refused
from culture.contracts.events import Outcome, TurnEnd
from culture.harness.events import (
    ConnectionChanged,
    JobCalledOff,
    RequestChanged,
    SleepChanged,
    TaskThreadChanged,
)
from culture.harness.oversight.sleep import Sleep
from culture.harness.requests.refusals import Refusals
from culture.harness.requests.request import Ending, Request
from culture.harness.requests.scheduler import PAUSE_AFTER_FAULT_SECONDS
from culture.harness.tasks.alerts import TaskAlerts
from culture.harness.tasks.conversation import ProgramUnavailable
from culture.harness.tasks.kinds import KINDS, JobResult, recover
from culture.harness.tasks.running import JobParts, RunningJob
from culture.harness.timer import Timer
from culture.harness.work.git import GitError
from culture.harness.work.tasks.records import Obstacle
from culture.net.clock import wall_time
from culture.protocol.tasks import Job, JobKind
from culture.protocol.work import OPEN_STATES, Reason, State

_NEED_THE_MODEL = (JobKind.WORK, JobKind.REVIEW)
_AGENT_STOPPED = Ending(State.INTERRUPTED, Reason.AGENT_STOPPED, "the agent was stopped")


class JobLane(Service):
    """The server decides how many jobs an agent has, so each is begun as soon as it can be."""

    _log = Logger()

    def __init__(self, parts: JobParts, sleep: Sleep, refusals: Refusals, alerts: TaskAlerts):
        agent = parts.agent
        self._parts = parts
        self._clock = agent.reactor
        self._requests = agent.store.requests
        self._ledger = agent.ledger
        self._sleep = sleep
        self._refusals = refusals
        self._alerts = alerts
        self._runs: dict[int, RunningJob] = {}  # By the number of its request.
        self._when_idle: list[Deferred[None]] = []
        self._winding_down = False
        self._look_again = Timer(self._clock, self._look)
        self._when_due = Timer(self._clock, self._look_again.soon)
        self._pause = Timer(self._clock, self._look_again.soon)
        for cause in (ConnectionChanged, RequestChanged, SleepChanged):
            agent.events.subscribe(cause, lambda _: self._look_again.soon())
        agent.events.subscribe(JobCalledOff, self._call_off)
        agent.events.subscribe(TaskThreadChanged, self._hear_notes)

    @property
    def is_busy(self) -> bool:
        return bool(self._runs)

    def wind_down(self) -> Deferred[None]:
        """Start nothing more, and fire when what is running has ended."""
        self._winding_down = True
        if not self._runs:
            return succeed(None)
        self._when_idle.append(Deferred(self._when_idle.remove))
        return self._when_idle[-1]

    def stopService(self) -> Deferred[None]:
        super().stopService()
        for timer in (self._look_again, self._when_due, self._pause):
            timer.close()
        ended = self.wind_down()
        for run in list(self._runs.values()):
            run.call_off(_AGENT_STOPPED)
        return ended

    def _call_off(self, event: JobCalledOff) -> None:
        request = event.request
        if request.number in self._runs:
            self._runs[request.number].call_off(event.ending)
        elif request.state in OPEN_STATES:
            self._ledger.end(request, event.ending)

    def _hear_notes(self, event: TaskThreadChanged) -> None:
        for run in self._runs.values():
            if run.task == event.task:
                self._clock.callLater(0, run.hear_notes)

    def _look(self) -> None:
        # What was missed may cancel a job, so none starts before it is read.
        if self._winding_down or self._pause.is_set or not self._parts.connection.client:
            return
        try:
            requests = self._requests.open_jobs()
            for request in requests:
                self._consider(request)
            now = wall_time(self._clock)
            later = [each.not_before for each in requests if each.not_before > now]
            self._when_due.towards(min(later, default=float("inf")))
        except Exception:
            self._pause_after_fault()

    def _consider(self, request: Request) -> None:
        job = request.job
        if job is None:  # The ledger was lost, and the job's line is no longer in history.
            self._ledger.end(request, _AGENT_STOPPED)
            return
        # That may be this very job, or one that was called off and has yet to let go.
        if any(set(run.job.tasks) & set(job.tasks) for run in self._runs.values()):
            return
        if job.kind in _NEED_THE_MODEL and not _was_lost(request):
            if self._sleep.is_by_choice:
                if request.reason is None:
                    self._ledger.note_reason(request, Reason.ASLEEP)
                return
            if wall_time(self._clock) < request.not_before or self._refusals.refuse(request):
                return
        self._start(request, job)

    def _start(self, request: Request, job: Job) -> None:
        async def carry_out(run: RunningJob) -> None:
            try:
                with suppress(CancelledError):  # The agent has stopped, with a faulty ledger.
                    await self._carry_out(run)
            except Refused as refusal:
                self._log.warn("The server grants no claim for now: {why}", why=refusal.text)
                self._pause.after(PAUSE_AFTER_FAULT_SECONDS)
            except Exception:
                self._pause_after_fault()
            del self._runs[request.number]
            self._look_again.soon()
            while self._when_idle and not self._runs:
                self._when_idle.pop(0).callback(None)

        self._runs[request.number] = RunningJob(self._parts, request, job)
        Deferred.fromCoroutine(carry_out(self._runs[request.number]))

    async def _carry_out(self, run: RunningJob) -> None:
        if _was_lost(run.request):
            result = await self._result_of(run, is_lost=True)
        elif await self._parts.claims.claim(run.request) and not run.ending:
            run.request, began = self._ledger.begin(run.request), self._clock.seconds()
            result = await self._result_of(run, is_lost=False)
            self._ledger.note_time(run.request, self._clock.seconds() - began)
        elif run.ending:
            result = JobResult(ending=run.ending)
        else:
            return
        worker = self._parts.worker
        if result.end and not run.ending and (wait := worker.wait_after(run.before, result.end)):
            await worker.hold(run.request, wait, result.end)
        else:
            await self._parts.agent.writes.complete(partial(self._conclude, run, result))

    async def _result_of(self, run: RunningJob, is_lost: bool) -> JobResult:
        try:
            return await (recover if is_lost else KINDS[run.job.kind])(run)
        except Exception as error:
            if run.ending:
                return JobResult(ending=run.ending)
            if isinstance(error, Obstacle):
                return JobResult([error.outcome(task) for task in run.job.tasks])
            why = self._parts.agent.settings.masked(str(error))
            failed = Ending(State.FAILED, Reason.ERROR, why)
            if isinstance(error, ProgramUnavailable):
                return JobResult(ending=failed, end=TurnEnd(Outcome.UNAVAILABLE, error=why))
            if not isinstance(error, GitError | OSError | Refused | Disconnected):
                self._log.failure("Running {request}", request=run.request.label)
            return JobResult(ending=failed)

    def _conclude(self, run: RunningJob, result: JobResult) -> None:
        """One transaction, in which the outcomes go before the ending."""
        stored = self._requests.find(run.request.number)
        if stored is None or stored.state not in OPEN_STATES:  # It has taken the server's word.
            return
        for outcome in result.outcomes:
            run.report(outcome)
        if result.ending:
            self._ledger.end(stored, result.ending)
        else:
            self._ledger.move(stored, State.DONE, answer_key=run.answer_key)
        for task in {run.task, *run.reported}:
            if not run.ending:
                self._alerts.watch(task)

    def _pause_after_fault(self) -> None:
        """Most likely the disk is full. The ledger still says what is open."""
        self._log.failure("Working on a job")
        self._pause.after(PAUSE_AFTER_FAULT_SECONDS)


def _was_lost(request: Request) -> bool:
    """Of a job that is not running: whether an earlier run of the daemon began it."""
    return request.state is not State.QUEUED and not request.is_held
