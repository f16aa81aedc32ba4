"""The SDK's events, as a runner's."""

from copilot import session_events as events

from culture.backends.common.diffs import file_diff
from culture.backends.common.failures import classify_failure
from culture.backends.common.text import as_json
from culture.contracts.events import (
    PermissionRequest,
    RunnerEvent,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
)

_DETAILS = {"bash": "command", "create": "path", "edit": "path", "view": "path"}
# GitHub bills in AI credits of one cent each, and counts in billionths of one.
_NANO_CREDITS_PER_DOLLAR = 1e11
# What the program's kinds of error mean, as the status that a provider would give.
_STATUSES = {"authentication": 401, "quota": 402, "context_limit": 413, "rate_limit": 429}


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
            billed = data.copilot_usage.total_nano_aiu if data.copilot_usage else 0
            cost = billed / _NANO_CREDITS_PER_DOLLAR
            return Usage(fresh, int(data.output_tokens or 0), cached, cost)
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
            name = request.tool_name.removeprefix(f"{request.server_name}-")
            tool = f"{request.server_name}/{name}"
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
    words, status = error.message, error.status_code
    if status and str(status) not in words:
        words = f"{status} {words}"
    return classify_failure(words, now, _STATUSES.get(error.error_type, status))
