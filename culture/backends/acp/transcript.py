"""Turning one prompt's stream of updates into whole messages and tool calls."""

from collections.abc import Callable

from twisted.internet.interfaces import IReactorTime

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.tool_calls import (
    FIRST_TITLE,
    OTHER,
    tool_detail,
    tool_failed,
    tool_output,
)
from culture.backends.common.jsonrpc import Json
from culture.backends.common.milestone import Milestone
from culture.backends.common.plans import plan_of
from culture.backends.common.text import whole_characters
from culture.contracts.events import Outcome, Plan, RunnerEvent, Text, ToolCall, ToolResult, TurnEnd

MAX_MESSAGE_CHARACTERS = 4 * 2**20
MAX_OPEN_CALLS = 256
ARGUMENT_SECONDS = 5.0

_CUT = f"\n[Cut here, at {MAX_MESSAGE_CHARACTERS:,} characters.]"
_FAILURES = {
    "max_tokens": "the model ran out of tokens",
    "max_turn_requests": "the program stopped a turn that looped or took too many steps",
    "refusal": "the model refused to go on",
}


def plan_in(entries: list[object]) -> Plan:
    items = (entry for entry in entries if isinstance(entry, dict))
    return plan_of((item.get("content"), item.get("status")) for item in items)


class Transcript:
    """The messages and tool calls that answer one prompt. Each is reported once it is whole."""

    def __init__(
        self, report: Callable[[RunnerEvent], None], dialect: Dialect | None = None
    ) -> None:
        self.answer = ""
        self.denial = ""  # What was last refused, and why, unless the model has spoken since.
        self._report = report
        self._dialect = dialect or Dialect()
        self._chunks: list[str] = []
        self._length = 0
        self._spoke_last = False
        self._message_id: object = None
        self._calls: dict[str, Json] = {}
        self._announced: set[str] = set()
        self._awaited: dict[str, Milestone] = {}

    @property
    def ends_with_text(self) -> bool:
        """Whether the model has spoken since its last tool call."""
        return bool("".join(self._chunks).strip()) or (self._spoke_last and not self.denial)

    def update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._add_text(update, text)
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                self.note_call(update)
            case {"sessionUpdate": "plan", "entries": list(entries)}:
                # It may come between two chunks of the answer, so it does not end a message.
                self._report(plan_in(entries))

    async def announcement(self, call_id: str, clock: IReactorTime) -> None:
        """Wait a short while for a call to be reported, which it is once it has its arguments."""
        if call_id not in self._announced:
            await self._awaited.setdefault(call_id, Milestone(clock)).wait(ARGUMENT_SECONDS)
            self._awaited.pop(call_id, None)

    def arguments_of(self, call_id: str) -> Json:
        arguments = self._calls.get(call_id, {}).get("rawInput")
        return arguments if isinstance(arguments, dict) else {}

    def kind_of(self, call_id: str) -> str | None:
        return self._calls.get(call_id, {}).get("kind")

    def note_call(self, update: Json, announce: bool = False) -> Json:
        """Add to what is known of a tool call, and return it all."""
        call_id = update["toolCallId"]
        if call_id not in self._calls:
            self.end_message()
            self._spoke_last = False
            if len(self._calls) >= MAX_OPEN_CALLS:
                self._forget(next(iter(self._calls)))
            is_other = not announce and update.get("kind") in (None, OTHER)
            self._calls[call_id] = {FIRST_TITLE: update.get("title") if is_other else None}
        call = self._calls[call_id]
        # OpenCode's permission request may have empty fields for what it has told already.
        unsaid: tuple[object, ...] = (None, [], {}) if announce else (None,)
        call.update((key, value) for key, value in update.items() if value not in unsaid)
        status = call.get("status", "pending")
        # While a call is pending, its arguments may still be on their way.
        if (announce or status != "pending") and call_id not in self._announced:
            self._announced.add(call_id)
            name = self._dialect.tool_name(call)
            self._report(ToolCall(call_id, name, tool_detail(call, name)))
        if status in ("completed", "failed"):
            self._forget(call_id)
            self._report(ToolResult(call_id, tool_output(call), tool_failed(call)))
        if status == "completed" and (plan := self._dialect.plan(call)):
            self._report(plan)
        if call_id in self._announced and call_id in self._awaited:
            self._awaited.pop(call_id).reach()
        return call

    def end_message(self) -> None:
        text = whole_characters("".join(self._chunks))
        if self._length > MAX_MESSAGE_CHARACTERS:
            text += _CUT
        self._discard_message()
        if text.strip():
            self.answer, self._spoke_last = text, True
            self.denial = ""
            self._report(Text(text))

    def turn_end(self, stop_reason: str) -> TurnEnd:
        match stop_reason:
            case "end_turn":
                return TurnEnd(Outcome.COMPLETED, self.answer)
            case "cancelled":
                return TurnEnd(Outcome.CANCELLED, self.answer)
            case "max_tokens" if not self._spoke_last:  # Else it was the answer that was too long.
                return TurnEnd(Outcome.CONTEXT_FULL, self.answer, "the context window is full")
        error = _FAILURES.get(stop_reason, f"the turn stopped: {stop_reason}")
        return TurnEnd(Outcome.FAILED, self.answer, error)

    def _add_text(self, update: Json, text: str) -> None:
        if (update.get("_meta") or {}).get("reset"):
            self._discard_message()  # Gemini CLI starts a broken stream again.
        if update.get("messageId") != self._message_id:
            self.end_message()
        self._message_id = update.get("messageId")
        if kept := text[: max(0, MAX_MESSAGE_CHARACTERS - self._length)]:
            self._chunks.append(kept)
        self._length += len(text)

    def _discard_message(self) -> None:
        self._chunks.clear()
        self._length = 0

    def _forget(self, call_id: str) -> None:
        del self._calls[call_id]
        self._announced.discard(call_id)
