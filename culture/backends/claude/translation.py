"""The SDK's messages, as runner events."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import claude_agent_sdk as sdk

from culture.backends.common.diffs import replacement_diff
from culture.backends.common.failures import classify_failure
from culture.backends.common.hook_filter import REFUSED
from culture.backends.common.long_output import TAIL_LENGTH, with_tail
from culture.backends.common.text import as_json
from culture.contracts.events import (
    Outcome,
    PermissionRequest,
    RunnerEvent,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
)

TOOL_SERVER = "culture"
TOOL_PREFIX = f"mcp__{TOOL_SERVER}__"

WHOLE_FILE = "The whole file, in place of any that is there:"
_PLAIN_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_DETAILS = {
    "Bash": "command",
    "Edit": "file_path",
    "NotebookEdit": "notebook_path",
    "Read": "file_path",
    "WebFetch": "url",
    "Write": "file_path",
}


def detail_of(tool: str, arguments: dict[str, Any]) -> str:
    detail = arguments.get(_DETAILS.get(tool, ""))
    return detail if isinstance(detail, str) else as_json(arguments)


def permission_request_of(tool: str, arguments: dict[str, Any]) -> PermissionRequest:
    change = ""
    match tool, arguments:
        case "Write", {"content": str(content)}:
            change = f"{WHOLE_FILE}\n{content}"
        case "Edit", {"old_string": str(old), "new_string": str(new)}:
            change = replacement_diff(old, new, bool(arguments.get("replace_all")))
        case "Write" | "Edit" | "NotebookEdit", _:
            rest = {key: arguments[key] for key in sorted(arguments) if key != _DETAILS[tool]}
            change = as_json(rest)
    return PermissionRequest(tool, detail_of(tool, arguments), change)


def events_of(message: sdk.Message) -> Iterator[RunnerEvent]:
    if not isinstance(message, sdk.AssistantMessage | sdk.UserMessage):
        return
    # The program puts errors in the model's mouth, and a sub-agent speaks only to its parent.
    is_speech = (
        isinstance(message, sdk.AssistantMessage)
        and message.error is None
        and message.model != "<synthetic>"
        and message.parent_tool_use_id is None
    )
    for block in message.content if isinstance(message.content, list) else ():
        match block:
            case sdk.TextBlock(text) if is_speech and text.strip():
                yield Text(text)
            case sdk.ToolUseBlock(call_id, name, arguments):
                yield ToolCall(call_id, name.removeprefix(TOOL_PREFIX), detail_of(name, arguments))
            case sdk.ToolResultBlock(call_id, content, is_error):
                if isinstance(content, list):
                    content = "\n".join(filter(None, map(_words_of, content)))
                failed = bool(is_error) or _exited_badly(message)
                yield with_tail(ToolResult(call_id, content or "", failed), _tail_of(message))


def _words_of(part: dict[str, Any]) -> str | None:
    """A search for tools finds references to them, and no text."""
    return part.get("text") or part.get("tool_name")


def _tail_of(message: sdk.Message) -> str:
    """The end of a long output that the program put in a file, if the file has all of it."""
    match message:
        case sdk.UserMessage(
            tool_use_result={"persistedOutputPath": str(path), "persistedOutputSize": int(size)}
        ):
            # The command could have put a link or a pipe in the file's place.
            with suppress(OSError), open(os.open(path, _PLAIN_READ), "rb") as file:
                if file.seek(0, os.SEEK_END) == size:
                    file.seek(max(0, size - TAIL_LENGTH))
                    return file.read(TAIL_LENGTH).decode(errors="replace")
    return ""


def _exited_badly(message: sdk.Message) -> bool:
    """To the program, status 1 is no error from such commands as ``grep`` and ``diff``."""
    match message:
        case sdk.UserMessage(tool_use_result={"returnCodeInterpretation": str()}):
            return True
    return False


def asks_to_go_on(message: sdk.Message) -> bool:
    """Whether the program tells the model to finish a message that ran out of output tokens."""
    match message:
        # These words are the only sign: the message that was cut comes with no stop reason.
        case sdk.UserMessage(content=[sdk.TextBlock(text)], parent_tool_use_id=None):
            return text.startswith("Output token limit hit")
    return False


def end_of(
    result: sdk.ResultMessage, text: str, limit: sdk.RateLimitInfo | None, now: float
) -> TurnEnd:
    """``text`` is the model's last message, and ``limit`` the last news of the account's limit."""
    if result.terminal_reason in ("aborted_streaming", "aborted_tools"):
        return TurnEnd(Outcome.CANCELLED, text)
    if not text and REFUSED in (result.result or ""):  # The prompt never reached the model.
        return TurnEnd(Outcome.FAILED, error=REFUSED)
    # A provider's error has the subtype "success".
    if not result.is_error:
        return TurnEnd(Outcome.COMPLETED, text)
    error = result.result or "; ".join(result.errors or ()) or result.subtype
    status = result.api_error_status
    if status is not None and str(status) not in error:
        error += f" (HTTP {status})"
    end = classify_failure(error, now, status)
    if result.terminal_reason in ("prompt_too_long", "blocking_limit"):
        return replace(end, outcome=Outcome.CONTEXT_FULL)
    is_rejected = limit is not None and limit.status == "rejected"
    if (
        end.outcome is Outcome.USAGE_LIMIT
        and is_rejected
        and limit
        and (limit.resets_at or 0) > now
    ):
        return replace(end, retry_at=limit.resets_at)
    return end
