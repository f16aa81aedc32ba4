"""Turning one prompt's stream of updates into whole messages and tool calls."""

from collections.abc import Callable

from culture.backends.acp.tool_calls import tool_detail, tool_failed, tool_name, tool_output
from culture.backends.common.jsonrpc import Json, whole_characters
from culture.contracts.events import RunnerEvent, Text, ToolCall, ToolResult, Usage

MAX_MESSAGE_CHARACTERS = 4 * 2**20
MAX_OPEN_CALLS = 256


class Transcript:
    def __init__(self, report: Callable[[RunnerEvent], None]) -> None:
        self.answer = ""
        # What was refused, and why, since the model last spoke.
        self.denials: list[str] = []
        self._report = report
        self._chunks: list[str] = []
        self._length = 0
        self._message_id: object = None
        self._calls: dict[str, Json] = {}
        self._announced: set[str] = set()

    def update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._add_text(update, text)
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                self.note_call(update)

    def note_call(self, update: Json, announce: bool = False) -> Json:
        """Add to what is known of a tool call, and return it all."""
        call_id = update["toolCallId"]
        if call_id not in self._calls:
            self.end_message()
            if len(self._calls) >= MAX_OPEN_CALLS:
                self._forget(next(iter(self._calls)))
        call = self._calls.setdefault(call_id, {})
        call.update((key, value) for key, value in update.items() if value is not None)
        status = call.get("status", "pending")
        # While a call is pending, its arguments may still be on their way.
        if (announce or status != "pending") and call_id not in self._announced:
            self._announced.add(call_id)
            self._report(ToolCall(call_id, tool_name(call), tool_detail(call)))
        if status in ("completed", "failed"):
            self._forget(call_id)
            self._report(ToolResult(call_id, tool_output(call), tool_failed(call)))
        return call

    def end_message(self) -> None:
        text = whole_characters("".join(self._chunks))
        self._discard_message()
        if text.strip():
            self.answer = text
            self.denials.clear()
            self._report(Text(text))

    def _add_text(self, update: Json, text: str) -> None:
        if (update.get("_meta") or {}).get("reset"):
            self._discard_message()  # Gemini CLI starts a broken stream again.
        if update.get("messageId") != self._message_id or self._length >= MAX_MESSAGE_CHARACTERS:
            self.end_message()
        self._message_id = update.get("messageId")
        self._chunks.append(text)
        self._length += len(text) or 1

    def _discard_message(self) -> None:
        self._chunks.clear()
        self._length = 0

    def _forget(self, call_id: str) -> None:
        del self._calls[call_id]
        self._announced.discard(call_id)


def read_usage(usage: Json) -> Usage:
    def count(name: str) -> int:
        return int(usage.get(f"{name}Tokens") or 0)

    fresh, cached = count("input") + count("cachedWrite"), count("cachedRead")
    # Some programs count cached tokens among the input; the total gives them away.
    if 0 < count("total") < fresh + cached + count("output"):
        fresh = max(0, count("input") - cached)
    return Usage(fresh, count("output") + count("thought"), cached)
