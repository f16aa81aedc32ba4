"""The SDK's events, as a runner's."""

from dataclasses import replace

from copilot import session_events as events

from culture.backends.common.diffs import file_diff
from culture.backends.common.failures import classify_failure
from culture.backends.common.text import as_json
from culture.contracts.events import (
    Outcome,
    PermissionRequest,
    RunnerEvent,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
)

_DETAILS = {"bash": "command", "create": "path", "edit": "path", "view": "path"}
_OUTCOMES = {
    "context_limit": Outcome.CONTEXT_FULL,
    "quota": Outcome.USAGE_LIMIT,
    "rate_limit": Outcome.USAGE_LIMIT,
}


def event_of(event: events.SessionEvent) -> RunnerEvent | None:
    match data := event.data:
        # A sub-agent speaks only to its parent.
        case events.AssistantMessageData() if data.content.strip() and not event.agent_id:
            return Text(data.content)
        case events.ToolExecutionStartData():
            arguments = data.arguments if isinstance(data.arguments, dict) else {}
            detail = arguments.get(_DETAILS.get(data.tool_name)) or as_json(data.arguments)
            return ToolCall(data.tool_call_id, data.tool_name, str(detail))
        case events.ToolExecutionCompleteData():
            return _result_of(data)
        case events.AssistantUsageData():
            # Its `cost` counts premium requests, not dollars.
            cached = int(data.cache_read_tokens or 0)
            fresh = max(int(data.input_tokens or 0) - cached, 0)
            return Usage(fresh, int(data.output_tokens or 0), cached)
    return None


def _result_of(data: events.ToolExecutionCompleteData) -> ToolResult:
    if data.result is None:
        return ToolResult(data.tool_call_id, data.error.message if data.error else "", True)
    # To the program, a command that ran is a success whatever its status.
    exited_badly = any(
        isinstance(part, events.ToolExecutionCompleteContentShellExit) and part.exit_code != 0
        for part in data.result.contents or ()
    )
    return ToolResult(data.tool_call_id, data.result.content, exited_badly or not data.success)


def permission_request_of(request: events.PermissionRequest) -> PermissionRequest:
    match request:
        case events.PermissionRequestShell():
            return PermissionRequest("bash", request.full_command_text)
        case events.PermissionRequestWrite():
            return PermissionRequest("write", request.file_name, _change_of(request))
        case events.PermissionRequestRead():
            return PermissionRequest("read", request.path)
        case events.PermissionRequestUrl():
            return PermissionRequest("fetch", request.url)
        case events.PermissionRequestMcp():
            tool = f"{request.server_name}/{request.tool_name}"
            return PermissionRequest(tool, as_json(request.args))
    return PermissionRequest(request.kind, as_json(request.to_dict()))


def _change_of(request: events.PermissionRequestWrite) -> str:
    # The program's own diff leaves out how lines end, so it is the last choice.
    diffs = []
    for edit in request.file_edits or ():
        old, new = edit.before, edit.after
        path = old.path if old else request.file_name
        texts = old.content if old else None, new.content if new else None
        diffs.append(file_diff(path, *texts, new.path if new else None))
    return "".join(diffs) or request.new_file_contents or request.diff


def failure_of(error: events.SessionErrorData, now: float) -> TurnEnd:
    end = classify_failure(error.message, now, error.status_code)
    return replace(end, outcome=_OUTCOMES.get(error.error_type, end.outcome))
