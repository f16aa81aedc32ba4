"""Deciding what the model may do, and asking an owner when the rules do not say."""

from dataclasses import dataclass, field
from functools import partial
from secrets import token_hex

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as NoAnswer
from twisted.internet.interfaces import IReactorTime

from culture.contracts.events import Decision, PermissionRequest
from culture.harness.control.authority import Authority
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.reports import WorkReports
from culture.harness.requests.request import Request
from culture.harness.sessions.turn import Turn
from culture.harness.store.standing import StandingTable
from culture.harness.store.write_queue import WriteQueue
from culture.harness.wording import clip, duration, unmasked
from culture.net.alerts import RaiseAlert
from culture.net.clock import wall_time
from culture.protocol.extensions import APPROVAL, VERDICT
from culture.protocol.steps import StepKind, StepState
from culture.protocol.tasks import Cause
from culture.protocol.work import MAX_REPORT_BYTES, ApprovalReport, Reason, State, Verdict

MAX_OPEN = 20
# Nobody can check more than this, and an owner must never approve what they were not shown.
MAX_ACTION_CHARACTERS = 100_000
_CANNOT_BE_SHOWN = Decision(False, "This needs an owner's approval, and cannot be shown to one.")


@dataclass
class Approval:
    """One action that waits for an owner's word."""

    id: str
    request: Request
    action: str
    asked_at: float
    answer: Deferred[Decision] = field(default_factory=Deferred)
    notice: str = ""  # The key, in the outbox, of the notice that shows it.
    verdict: Verdict = Verdict.OPEN
    by: str = ""  # The owner who decided.

    def decide(self, owner: str, decision: Decision) -> None:
        self.by = owner
        self.answer.callback(decision)

    @property
    def shown(self) -> str:
        return unmasked(self.action)


class Approvals:
    """The open approvals, and the rules that settle an action without one."""

    def __init__(
        self,
        clock: IReactorTime,
        authority: Authority,
        standing: StandingTable,
        writes: WriteQueue,
        ledger: Ledger,
        reports: WorkReports,
        raise_alert: RaiseAlert,
    ) -> None:
        self.open: dict[str, Approval] = {}
        self._clock = clock
        self._authority = authority
        self._standing = standing
        self._writes = writes
        self._ledger = ledger
        self._reports = reports
        self._raise_alert = raise_alert

    async def permit(self, turn: Turn | None, wanted: PermissionRequest) -> Decision:
        """Decide on an action of the program, by the agent's ``permissions``."""
        ruling = self._authority.ruling(turn.request.chain if turn else None)
        if ruling is None:
            decision = await self.ask_owner(turn, wanted)
        else:
            decision = Decision(
                ruling, "" if ruling else "This agent's settings deny such actions."
            )
            if turn and not ruling:
                self._ledger.note_denial(turn.request)
                _record(turn, wanted, StepState.DENIED, output=decision.reason)
        if turn and decision.allowed:
            # The turn may have lent the directory to an agent whose answer it awaits.
            await turn.wait_for_directory()
        return decision

    async def ask_owner(self, turn: Turn | None, wanted: PermissionRequest) -> Decision:
        """Have an owner decide, unless one has allowed exactly this for good."""
        decision = await self._decide(turn, wanted)
        if turn and not decision.allowed:
            self._ledger.note_denial(turn.request)
        return decision

    async def _decide(self, turn: Turn | None, wanted: PermissionRequest) -> Decision:
        action = "\n".join(filter(None, (f"{wanted.tool}: {wanted.detail}", wanted.change)))
        length = max(len(action), len(unmasked(action[:MAX_ACTION_CHARACTERS])))
        if (owner := self._standing.owner_of(action)) is not None:
            if turn:
                _record(turn, wanted, StepState.DONE, by=owner, output="It is always allowed.")
            return Decision(True)
        if turn is None:
            return _CANNOT_BE_SHOWN
        if length > MAX_ACTION_CHARACTERS or len(self.open) >= MAX_OPEN:
            _record(turn, wanted, StepState.DENIED, output=_CANNOT_BE_SHOWN.reason)
            return _CANNOT_BE_SHOWN
        approval = Approval(self._new_id(), turn.request, action, wall_time(self._clock))
        self.open[approval.id] = approval
        step = _record(turn, wanted, StepState.RUNNING)
        try:
            decision = await self._ask(turn, approval)
            state = StepState.DONE if decision.allowed else StepState.DENIED
            turn.record.finish(step, state, decision.reason, by=approval.by)
            return decision
        finally:
            turn.record.finish(step, StepState.CUT_OFF)
            del self.open[approval.id]
            if approval.verdict is Verdict.OPEN:
                approval.verdict = Verdict.WITHDRAWN
            self._writes.add(partial(self._record_verdict, approval))

    def allow_always(self, approval: Approval, owner: str) -> int:
        """Returns the number by which it can be revoked."""
        number = self._standing.add(approval.action, approval.request.place, owner)
        for each in list(self.open.values()):
            if each.action == approval.action and not each.answer.called:
                each.decide(owner, Decision(True))
        return number

    async def _ask(self, turn: Turn, approval: Approval) -> Decision:
        request, timeout = approval.request, self._authority.agent.approval_timeout_seconds
        self._writes.add(partial(self._record_asking, approval))
        shown = f": {clip(approval.shown, 500)}" if request.place.is_open else ""
        about = f"Approval {approval.id}, for {request.label},"
        self._raise_alert(
            "agent_question", f"{about} needs an owner{shown}", request=request.number
        )
        try:
            answer = approval.answer.addTimeout(timeout, self._clock)
            decision = await turn.wait_for_person(answer, Reason.APPROVAL)
        except NoAnswer:
            approval.verdict = Verdict.EXPIRED
            silence = f"no owner answered in {duration(timeout)}"
            if request.job:
                turn.block(Cause.APPROVAL, f"No owner approved this in time: {approval.shown}")
                return Decision(False, f"Denied: {silence}. The task waits for an owner.")
            text = f"Approval {approval.id} is denied: {silence}."
            self._writes.add(partial(self._ledger.tell, request, State.WORKING, text))
            self._raise_alert(
                "agent_timeout", f"{about} is denied: {silence}.", request=request.number
            )
            return Decision(False, f"Denied: {silence}. Go on without it if you can.")
        approval.verdict = Verdict.APPROVED if decision.allowed else Verdict.DENIED
        return decision

    def _record_asking(self, approval: Approval) -> None:
        timeout = duration(self._authority.agent.approval_timeout_seconds)
        approval.notice = self._ledger.tell(
            approval.request,
            State.WAITING,
            f"Approval {approval.id} needs an owner's !approve, !always or !deny [reason] "
            f"within {timeout}. {approval.shown}",
            **{APPROVAL: approval.id},
        )
        self._report(approval)

    def _record_verdict(self, approval: Approval) -> None:
        self._ledger.mark(approval.request, {APPROVAL: approval.id, VERDICT: approval.verdict})
        self._report(approval)

    def _report(self, approval: Approval) -> None:
        shown, timeout = approval.shown, self._authority.agent.approval_timeout_seconds
        self._reports.post(
            ApprovalReport(
                approval.id,
                approval.request.msgid,
                approval.verdict,
                shown[:MAX_REPORT_BYTES],
                len(shown),
                asked_at=approval.asked_at,
                expires_at=approval.asked_at + timeout,
                by=approval.by,
            )
        )

    def _new_id(self) -> str:
        # Random, so that a late answer fits no later approval; with a digit, so that it is no word.
        return f"{len(self.open) % 10}{token_hex(2)}"


def _record(
    turn: Turn, wanted: PermissionRequest, state: StepState, by: str = "", output: str = ""
) -> int:
    return turn.record.add(
        StepKind.APPROVAL, wanted.detail, tool=wanted.tool, state=state, by=by, output=output
    )
