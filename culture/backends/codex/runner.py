"""Running turns in Codex."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred

from culture import __version__
from culture.backends.codex.approvals import Approvals
from culture.backends.codex.locating import INSTALL_CURE, login_cure
from culture.backends.codex.threads import resume_thread, start_thread, tell_model
from culture.backends.codex.turn import Turn, turn_end
from culture.backends.common.jsonrpc import Json, Listener, RpcError
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import Invocation
from culture.backends.common.rpc_runner import RpcRunner
from culture.contracts.events import (
    Decision,
    Outcome,
    PermissionRequest,
    RunnerEvent,
    SessionStarted,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.net.clock import wall_time

_HELLO = {
    "clientInfo": {"name": "culture", "version": __version__},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": [
            "item/agentMessage/delta",
            "item/commandExecution/outputDelta",
            "item/reasoning/summaryTextDelta",
            "turn/diff/updated",
        ],
    },
}


class CodexRunner(RpcRunner):
    """One run of ``codex app-server``, with one thread open."""

    def __init__(
        self, reactor: Any, settings: RunnerSettings, host: IRunnerHost, command: Sequence[str]
    ) -> None:
        super().__init__(reactor, settings, host)
        self._command = command
        self._thread_id = ""
        self._turn: Turn | None = None
        self._limits: Json = {}
        self._totals: dict[str, Json] = {}
        approvals = Approvals(str(settings.directory), self._ask_permission, self._find_item)
        self._rpc.responders |= {**approvals.responders, "item/tool/call": self._call_tool}
        self._rpc.listeners |= {
            "turn/started": self._for_turn(Turn.started),
            "item/started": self._for_turn(Turn.item_started),
            "item/completed": self._for_turn(Turn.item_completed),
            "turn/completed": self._for_turn(Turn.ended),
            "thread/tokenUsage/updated": self._usage_updated,
            "account/rateLimits/updated": self._limits_updated,
        }

    async def _open(self) -> None:
        settings, command = self._settings, [*self._command, "app-server"]
        invocation = Invocation(command, settings.environment, settings.directory, INSTALL_CURE)
        await self._start_program(invocation)
        await self._rpc.request("initialize", _HELLO)
        self._rpc.notify("initialized", {})
        login = await self._rpc.request("account/read", {})
        if login["requiresOpenaiAuth"] and not login.get("account"):
            raise BackendError(f"Codex is not logged in: {login_cure(self._command)}")
        resume = None if settings.bare else settings.resume
        if resume and await resume_thread(self._rpc, settings, resume):
            self._enter(resume, resumed=True)
        else:
            self._enter(await start_thread(self._rpc, settings))

    def _enter(self, thread_id: str, resumed: bool = False) -> None:
        self._thread_id = thread_id
        self._host.report(SessionStarted(thread_id, resumed))

    async def _run_turn(self, text: str) -> TurnEnd:
        params = {"input": [{"type": "text", "text": text}], "effort": self._settings.thinking}
        end = await self._follow("turn/start", params, self._host.report)
        if self._cancelled or end.outcome is Outcome.CANCELLED:
            await self._end_commands()  # An interrupt leaves them running.
        return end

    async def _compact(self) -> None:
        end = await self._follow("thread/compact/start", {}, lambda event: None)
        if end.outcome is not Outcome.COMPLETED:
            raise BackendError(end.error or f"compaction was {end.outcome}")

    async def _follow(
        self, method: str, params: Json, report: Callable[[RunnerEvent], None]
    ) -> TurnEnd:
        """Start a turn with ``method``, and wait for its end."""
        turn = self._turn = Turn(self._thread_id, Milestone(self._reactor), report)
        try:
            await self._rpc.request(method, {"threadId": self._thread_id, **params})
            await turn.over.wait()
        finally:
            self._turn = None
        if self._ended is not None:
            raise self._ended
        return turn_end(turn.account, turn.answer, self._limits, wall_time(self._reactor))

    async def _clear(self) -> None:
        await self._end_commands()
        old = self._thread_id
        self._enter(await start_thread(self._rpc, self._settings))
        self._totals.clear()
        with suppress(RpcError):
            await self._rpc.request("thread/unsubscribe", {"threadId": old})

    async def _end_commands(self) -> None:
        await self._rpc.request("thread/backgroundTerminals/clean", {"threadId": self._thread_id})

    async def _steer(self, text: str) -> bool:
        turn = self._turn
        if turn is None or turn.id is None:
            return False
        addition = {"expectedTurnId": turn.id, "input": [{"type": "text", "text": text}]}
        await self._rpc.request("turn/steer", {"threadId": turn.thread_id, **addition})
        return True

    async def _interrupt(self) -> None:
        if (turn := self._turn) and turn.id:
            which = {"threadId": turn.thread_id, "turnId": turn.id}
            asked = Deferred.fromCoroutine(self._rpc.request("turn/interrupt", which))
            asked.addErrback(lambda failure: failure.trap(BackendError))  # It may just have ended.

    async def _shut_down(self) -> None:
        if self._turn is not None:
            self._turn.over.reach()
        await super()._shut_down()

    def _for_turn(self, handler: Callable[[Turn, Json], None]) -> Listener:
        return lambda params: handler(self._turn, params) if self._turn else None

    def _find_item(self, item_id: str) -> Json | None:
        return self._turn.open_items.get(item_id) if self._turn else None

    async def _ask_permission(self, request: PermissionRequest) -> Decision | None:
        decision = await self._host.permit(request)
        # An answer to Codex has no room for a reason.
        if decision and not decision.allowed and decision.reason:
            with suppress(BackendError):
                await tell_model(
                    self._rpc, self._thread_id, f"Why it was denied: {decision.reason}"
                )
        return decision

    async def _call_tool(self, params: Json) -> Json:
        name, arguments = params["tool"], params["arguments"]
        # A resumed thread still offers the tools that it was started with.
        if name not in {tool.name for tool in self._settings.tools}:
            reply = ToolReply(f"there is no tool {name}", failed=True)
        elif not isinstance(arguments, dict):
            reply = ToolReply("the arguments must be an object", failed=True)
        else:
            reply = await self._host.call_tool(name, arguments)
        content = [{"type": "inputText", "text": reply.text}]
        return {"success": not reply.failed, "contentItems": content}

    def _usage_updated(self, params: Json) -> None:
        total, last = params["tokenUsage"]["total"], params["tokenUsage"]["last"]
        before = self._totals.get(params["threadId"])
        self._totals[params["threadId"]] = total
        # The figures are repeated after a resume, and whenever the rate limits change.
        if total != before and self._turn and self._turn.id:
            cached = last["cachedInputTokens"]
            self._host.report(Usage(last["inputTokens"] - cached, last["outputTokens"], cached))

    def _limits_updated(self, params: Json) -> None:
        self._limits = params["rateLimits"]
