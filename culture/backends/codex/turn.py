"""One Codex turn, followed through its notifications."""

from collections.abc import Callable

from culture.backends.codex.items import tool_call, tool_result
from culture.backends.common.failures import classify_failure
from culture.backends.common.jsonrpc import Json
from culture.backends.common.milestone import Milestone
from culture.backends.common.plans import plan_of
from culture.contracts.events import (
    Outcome,
    Remark,
    RunnerEvent,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
)

MAX_OPEN_CALLS = 256

_NO_RESULT = "No result: the sandbox blocked the command, or it is still running."
_SPEND_LIMIT_CURE = "raise the spending limit of the provider's account"
_MODEL_CURE = "choose another model, with !model or in culture.yaml"


class Turn:
    """The state of one running turn: its id, its open tool calls and its latest message."""

    def __init__(
        self,
        thread_id: str,
        over: Milestone,
        report: Callable[[RunnerEvent], None],
        ask: Callable[[list[Json]], None] | None,
    ) -> None:
        self.thread_id = thread_id
        self.id: str | None = None
        self.answer = ""
        self.open_items: dict[str, Json] = {}  # The tool calls that have no result yet.
        self.over = over
        self.account: Json = {}  # Codex's own, once the turn is over.
        self._report = report
        self._ask = ask  # None if nobody can be asked.

    def started(self, params: Json) -> None:
        self.id = params["turn"]["id"]

    def item_started(self, params: Json) -> None:
        # A subagent has a thread of its own. Its tool calls count; its messages do not.
        if call := tool_call(params["item"]):
            self._give_up_on_repeats_of(call)
            if len(self.open_items) >= MAX_OPEN_CALLS:
                del self.open_items[next(iter(self.open_items))]
            self.open_items[call.call_id] = params["item"]
            self._report(call)

    def _give_up_on_repeats_of(self, call: ToolCall) -> None:
        """Codex never completes a command that the sandbox blocks at once."""
        for earlier in map(tool_call, list(self.open_items.values())):
            if earlier and earlier.tool == call.tool == "shell" and earlier.detail == call.detail:
                del self.open_items[earlier.call_id]
                self._report(ToolResult(earlier.call_id, _NO_RESULT, failed=True))

    def item_completed(self, params: Json) -> None:
        item = params["item"]
        if self.open_items.pop(item["id"], None):
            self._report(tool_result(item))
        elif item["type"] == "agentMessage" and params["turnId"] == self.id:
            self._said(item)

    def _said(self, message: Json) -> None:
        if message.get("questions") and self._ask:
            self._ask(message["questions"])  # Its text is the same questions, in words.
        elif message["text"].strip():
            self.answer = message["text"]
            # No later message repeats these, so they cannot wait to be the last.
            is_early = (
                message.get("delivery") == "async" or message.get("phase") == "partial_answer"
            )
            self._report(Remark(self.answer) if is_early else Text(self.answer))

    def plan_updated(self, params: Json) -> None:
        if params["turnId"] == self.id:  # A subagent's plan is its own.
            self._report(plan_of((each["step"], each["status"]) for each in params["plan"]))

    def ended(self, params: Json) -> None:
        if params["turn"]["id"] == self.id:
            self.account = params["turn"]
            self.over.reach()


def turn_end(turn: Json, answer: str, limits: Json, now: float) -> TurnEnd:
    """``limits`` is the latest snapshot of the account's rate limits."""
    if turn["status"] != "failed":
        done = turn["status"] == "completed"
        return TurnEnd(Outcome.COMPLETED if done else Outcome.CANCELLED, answer)
    error = turn.get("error") or {}
    words = " ".join(filter(None, [error.get("message"), error.get("additionalDetails")]))
    status = None
    match error.get("codexErrorInfo"):
        case "contextWindowExceeded":
            return TurnEnd(Outcome.CONTEXT_FULL, answer, words)
        case "usageLimitExceeded" | "rateLimitExceeded":
            status = 429
        case (
            "apiKeySpendLimitExceeded"
            | "projectSpendLimitExceeded"
            | "organizationSpendLimitExceeded"
        ):
            return TurnEnd(Outcome.NEEDS_PERSON, answer, words, cure=_SPEND_LIMIT_CURE)
        case "modelNotFound":
            return TurnEnd(Outcome.NEEDS_PERSON, answer, words, cure=_MODEL_CURE)
        case "unauthorized":
            status = 401
        case (
            "serverOverloaded"
            | "internalServerError"
            | "flexUnavailable"
            | "policyCapacityUnavailable"
        ):
            status = 503
        case dict(causes):
            # With no status, the provider was not reached.
            statuses = (
                each["httpStatusCode"] or 503
                for each in causes.values()
                if "httpStatusCode" in each
            )
            status = next(statuses, None)
    end = classify_failure(words or "the turn failed", now, status)
    retry_at = end.retry_at
    if end.outcome is Outcome.USAGE_LIMIT:
        windows = filter(None, [limits.get("primary"), limits.get("secondary")])
        resets = [w.get("resetsAt") or 0 for w in windows if w["usedPercent"] >= 100]
        retry_at = max((moment for moment in resets if moment > now), default=retry_at)
    return TurnEnd(end.outcome, answer, end.error, retry_at, end.cure)
