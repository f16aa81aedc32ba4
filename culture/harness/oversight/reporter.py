"""Gathers an agent's status from its parts."""

from dataclasses import dataclass

from twisted.internet.interfaces import IReactorTime

from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.approvals import Approvals
from culture.harness.control.authority import Authority
from culture.harness.oversight.budget import exhausted, next_midnight
from culture.harness.oversight.judge import Judge
from culture.harness.oversight.sleep import Sleep
from culture.harness.oversight.status import AgentStatus, Hold, OpenApproval, TurnStatus
from culture.harness.places import OPEN, Fault
from culture.harness.requests.request import Request
from culture.harness.sessions.chores import ChoreKind
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.pool import SessionPool
from culture.harness.sessions.turn import Turn
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.net.alerts import Alerts
from culture.net.clock import wall_time
from culture.protocol.work import Reason, State


@dataclass(frozen=True)
class StatusReporter:
    """The one place where `AgentStatus` is made."""

    clock: IReactorTime
    authority: Authority
    store: Store
    writes: WriteQueue
    connection: ConnectionState
    channels: Channels
    sessions: SessionPool
    directory: DirectoryLock
    sleep: Sleep
    approvals: Approvals
    judge: Judge
    alerts: Alerts

    def status(self) -> AgentStatus:
        sessions, main = list(self.sessions), self.sessions.loaded(OPEN)
        jobs = self.store.requests.open_jobs()
        return AgentStatus(
            config=self.authority.agent,
            turn=next(
                map(self._turn_status, self.sessions.chat_turns or self.sessions.turns), None
            ),
            jobs=tuple(
                each for each in jobs if each.state is not State.QUEUED and not each.is_held
            ),
            chore=next((each.chore for each in sessions if each.chore), None),
            hold=self._job_hold(jobs) or self.hold(),
            programs=sum(each.program.runner is not None for each in sessions),
            starting=any(each.program.is_starting and not each.program.fault for each in sessions),
            attached=any(each.attachment.is_active for each in sessions),
            model=main.conversation.model if main else self.authority.agent.model,
            credential=next(
                filter(None, (each.conversation.started.credential for each in sessions)), ""
            ),
            queued=self.store.requests.count(State.QUEUED),
            approvals=tuple(
                OpenApproval(each.id, each.request, each.shown)
                for each in self.approvals.open.values()
            ),
            today=self.store.spending.today(),
            tokens_by_hour=self.store.spending.tokens_by_hour(),
            channels=tuple(self.channels.joined()),
            connected=self.connection.client is not None,
            owners=self.authority.owners,
            storage_fault=self.writes.fault,
            turn_fault=next(
                (each.turn_fault for each in reversed(sessions) if each.turn_fault), None
            ),
            backend_fault=self._backend_fault(),
            connection_problem=self.connection.problem,
            refused_channels=tuple(self.channels.refusals.values()),
            owners_warning=self.authority.warning if self.connection.client else None,
            supervised=self.judge.enabled,
            supervisor_fault=self.judge.fault,
            webhook_problem=self.alerts.problem,
        )

    def hold(self) -> Hold | None:
        now, phase = wall_time(self.clock), self.sleep.phase
        if phase.asleep:
            return Hold(Reason.ASLEEP, now, phase.until)
        if any(each.chore is ChoreKind.COMPACT for each in self.sessions):
            return Hold(Reason.COMPACTING, now)
        if self.directory.ahead:
            return Hold(Reason.DIRECTORY, now, agent=self.directory.ahead)
        if hold := _provider_hold(self.store.requests.next(), now):
            return hold
        if exhausted(self.authority.agent.budget, self.store.spending.today(), begun=False):
            return Hold(Reason.BUDGET, now, next_midnight(now))
        return None

    def _job_hold(self, jobs: list[Request]) -> Hold | None:
        """It is shown even at night, since tasks do not sleep."""
        holds = (_provider_hold(job, wall_time(self.clock)) for job in jobs)
        return None if self.sleep.is_by_choice else next(filter(None, holds), None)

    def _turn_status(self, turn: Turn) -> TurnStatus:
        return TurnStatus(
            self.store.requests.find(turn.request.number) or turn.request,
            self.clock.seconds() - turn.began,
            frozenset(turn.waits.values()),
            bool(turn.open_calls),
            *turn.record.current,
        )

    def _backend_fault(self) -> Fault | None:
        """That of the open channels' session, or of one that a request is waiting for."""
        if not any(each.program.fault for each in self.sessions):
            return None
        places = [OPEN, *(each.place for each in self.store.requests.next_of_each_place())]
        sessions = filter(None, map(self.sessions.loaded, places))
        return next((each.program.fault for each in sessions if each.program.fault), None)


def _provider_hold(request: Request | None, now: float) -> Hold | None:
    if request and request.reason and request.is_held and now < request.not_before:
        fault = Fault("its provider refused a turn", request.detail, request.place)
        return Hold(request.reason, now, request.not_before, fault=fault, cure=request.cure)
    return None
