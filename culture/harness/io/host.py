"""Where a runner's events, permission requests and tool calls go."""

from collections.abc import Mapping

from twisted.internet.defer import Deferred
from zope.interface import implementer

from culture.config.agent import Budget
from culture.contracts.events import (
    Decision,
    PermissionRequest,
    RunnerEvent,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from culture.contracts.interfaces import IRunnerHost
from culture.contracts.settings import ToolReply
from culture.harness.core.requests import State
from culture.harness.core.spending import Spending, exhausted
from culture.harness.io.approvals import Approvals
from culture.harness.io.ledger import Ledger
from culture.harness.io.supervisor import Supervisor
from culture.harness.io.timers import Pulse
from culture.harness.io.tools import Tools
from culture.harness.io.turn import Desk, Turn
from culture.ipc import ControlError


def record_usage(ledger: Ledger, usage: Usage) -> None:
    ledger.spend(Spending(**vars(usage)))


@implementer(IRunnerHost)
class Host:
    def __init__(
        self,
        budget: Budget,
        desk: Desk,
        ledger: Ledger,
        approvals: Approvals,
        tools: Tools,
        supervisor: Supervisor,
        changed: Pulse,
    ) -> None:
        self._budget = budget
        self._desk = desk
        self._ledger = ledger
        self._approvals = approvals
        self._tools = tools
        self._supervisor = supervisor
        self._changed = changed

    def report(self, event: RunnerEvent) -> None:
        turn = self._desk.turn
        match event:
            case Usage():
                record_usage(self._ledger, event)
            case Text(text):
                self._supervisor.said(text)
                if turn:
                    turn.said(text)
            case ToolCall(call_id, tool, detail) if turn:
                turn.calls(call_id, f"{tool}: {detail}")
                self._check_budget(turn)
            case ToolResult(call_id, output, failed) if turn:
                call = turn.open_calls.pop(call_id, None)
                self._check_budget(turn)
                if call and not turn.verdict:
                    self._supervisor.called(call, output, failed)
        self._changed()

    def permit(self, request: PermissionRequest) -> Deferred[Decision]:
        return Deferred.fromCoroutine(self._approvals.permit(request))

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        async def call() -> ToolReply:
            try:
                return ToolReply((await self._tools.call(name, arguments))["text"])
            except ControlError as error:
                return ToolReply(str(error), failed=True)

        return Deferred.fromCoroutine(call())

    def _check_budget(self, turn: Turn) -> None:
        """Only around tool calls, where the turn goes on: a finished answer is paid for."""
        if reason := exhausted(self._budget, self._ledger.spent_today(), begun=True):
            turn.abort(State.FAILED, reason)
