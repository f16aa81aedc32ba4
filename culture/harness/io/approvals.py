"""Deciding what the model may do, and asking an owner when the rules do not say."""

from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as NoAnswer
from twisted.internet.interfaces import IReactorTime

from culture.contracts.events import Decision, PermissionRequest
from culture.harness.core.permissions import Authority
from culture.harness.core.requests import Request, State
from culture.harness.core.wording import clip, duration, unmasked
from culture.harness.io.channels import Channels
from culture.harness.io.database import Database
from culture.harness.io.outcomes import Outcomes, RaiseAlert
from culture.harness.io.turn import Desk, Turn
from culture.protocol.extensions import APPROVAL, VERDICT

MAX_OPEN = 20
MAX_STANDING = 1000
# Nobody can check more than this, and an owner must never approve what they were not shown.
MAX_ACTION_CHARACTERS = 100_000
_CANNOT_BE_SHOWN = Decision(False, "This needs an owner's approval, and cannot be shown to one.")


@dataclass
class Approval:
    id: str
    request: Request
    action: str
    answer: Deferred[Decision]
    notice: str = ""  # The key, in the outbox, of the notice that shows it.
    verdict: str = "withdrawn"


class Approvals:
    def __init__(
        self,
        clock: IReactorTime,
        authority: Authority,
        desk: Desk,
        database: Database,
        channels: Channels,
        outcomes: Outcomes,
        raise_alert: RaiseAlert,
    ) -> None:
        self.open: dict[str, Approval] = {}
        self._clock = clock
        self._authority = authority
        self._desk = desk
        self._database = database
        self._channels = channels
        self._outcomes = outcomes
        self._raise_alert = raise_alert

    async def permit(self, wanted: PermissionRequest) -> Decision:
        turn = self._desk.turn
        ruling = self._authority.ruling(turn.request.chain if turn else None)
        if ruling is not None:
            return Decision(ruling, "" if ruling else "This agent's settings deny such actions.")
        if len(wanted.detail) > MAX_ACTION_CHARACTERS:
            return _CANNOT_BE_SHOWN
        action = unmasked(f"{wanted.tool}: {wanted.detail}")
        if _digest(action) in self._standing():
            return Decision(True)
        if turn is None or len(self.open) >= MAX_OPEN or len(action) > MAX_ACTION_CHARACTERS:
            return _CANNOT_BE_SHOWN
        approval = Approval(self._new_id(), turn.request, action, Deferred())
        self.open[approval.id] = approval
        try:
            return await self._ask(turn, approval)
        finally:
            del self.open[approval.id]
            self._outcomes.mark(turn.request, {APPROVAL: approval.id, VERDICT: approval.verdict})

    def allow_always(self, approval: Approval) -> None:
        standing = [*self._standing(), _digest(approval.action)]
        self._database.remember("always", standing[-MAX_STANDING:])
        for each in list(self.open.values()):
            if each.action == approval.action and not each.answer.called:
                each.answer.callback(Decision(True))

    def forget_standing(self) -> None:
        self._database.remember("always", [])

    async def _ask(self, turn: Turn, approval: Approval) -> Decision:
        request, timeout = approval.request, self._authority.agent.approval_timeout_seconds
        approval.notice = self._outcomes.tell(
            request,
            State.WAITING,
            f"Approval {approval.id} needs an owner's !approve, !always or !deny [reason] "
            f"within {duration(timeout)}. {approval.action}",
            **{APPROVAL: approval.id},
        )
        shown = (
            f": {clip(approval.action, 500)}" if self._channels.is_public(request.target) else ""
        )
        about = f"Approval {approval.id}, for {request.origin},"
        self._raise_alert("agent_question", f"{about} needs an owner{shown}")
        try:
            answer = approval.answer.addTimeout(timeout, self._clock)
            decision = await turn.wait_for(answer, "approval")
        except NoAnswer:
            approval.verdict = "expired"
            silence = f"no owner answered in {duration(timeout)}"
            self._outcomes.tell(
                request, State.WORKING, f"Approval {approval.id} is denied: {silence}."
            )
            self._raise_alert("agent_timeout", f"{about} is denied: {silence}.")
            return Decision(False, f"Denied: {silence}. Go on without it if you can.")
        approval.verdict = "approved" if decision.allowed else "denied"
        return decision

    def _standing(self) -> list[str]:
        standing: list[str] = self._database.recall("always", [])
        return standing

    def _new_id(self) -> str:
        # Random, so that a late answer fits no later approval; with a digit, so that it is no word.
        return f"{len(self.open) % 10}{token_hex(2)}"


def _digest(action: str) -> str:
    return sha256(action.encode(errors="backslashreplace")).hexdigest()
