"""Bringing the program's tool calls to the host for approval."""

from collections import deque
from collections.abc import Callable
from typing import Any

import claude_agent_sdk as sdk

from culture.backends.claude.private_reads import (
    may_leave_directory,
    reads_own_output,
    received_file_verdict,
)
from culture.backends.claude.project_hooks import needs_approval
from culture.backends.claude.questions import QUESTION_TOOL, answer_questions
from culture.backends.claude.translation import TOOL_PREFIX, permission_request_of
from culture.backends.claude.user_settings import project_has_hook
from culture.backends.common.sdk_session import AsyncioHost
from culture.contracts.settings import RunnerSettings

_ASK: sdk.HookJSONOutput = {
    "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}
}
# A hook that waits for a person must outlast any approval. The program's timers allow 24 days.
_APPROVAL_HOOK_SECONDS = 20 * 86400
_REMEMBERED_APPROVALS = 100
_NOT_OWN = "Only this session's own files may be read there, by their full paths."


class Permissions:
    """Answers the program's questions, and makes it ask those that it would leave out."""

    def __init__(
        self, settings: RunnerSettings, host: AsyncioHost, session_id: Callable[[], str]
    ) -> None:
        self._settings = settings
        self._host = host
        self._session_id = session_id
        self._own_tools = {TOOL_PREFIX + tool.name for tool in settings.tools}
        self._approved: deque[tuple[str | None, object]] = deque(maxlen=_REMEMBERED_APPROVALS)

    def hooks(self) -> list[sdk.HookMatcher]:
        """Ours, for ``PreToolUse``."""
        hooks = [
            sdk.HookMatcher("Bash", [self._before_command]),
            sdk.HookMatcher("Agent", [self._before_agent]),
        ]
        if project_has_hook(self._settings.directory, "PermissionRequest"):
            hooks.append(sdk.HookMatcher(None, [self._ask_first], timeout=_APPROVAL_HOOK_SECONDS))
        elif project_has_hook(self._settings.directory, "PreToolUse"):
            hooks.append(sdk.HookMatcher(None, [self._before_any]))
        return hooks

    async def can_use_tool(
        self, name: str, arguments: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        if (context.tool_use_id, arguments) in self._approved:
            return sdk.PermissionResultAllow()
        return await self._decide(name, arguments)

    async def _decide(self, name: str, arguments: dict[str, Any]) -> sdk.PermissionResult:
        if name in self._own_tools or reads_own_output(
            self._settings, self._session_id(), name, arguments
        ):
            return sdk.PermissionResultAllow()
        if (is_own := received_file_verdict(self._settings, name, arguments)) is not None:
            return (
                sdk.PermissionResultAllow()
                if is_own
                else sdk.PermissionResultDeny(message=_NOT_OWN)
            )
        if name == QUESTION_TOOL:
            return await answer_questions(self._host, arguments)
        decision = await self._host.permit(permission_request_of(name, arguments))
        if decision.allowed:
            return sdk.PermissionResultAllow()
        return sdk.PermissionResultDeny(message=decision.reason or "Permission was denied.")

    async def _before_command(
        self, call: Any, call_id: str | None, _: object
    ) -> sdk.HookJSONOutput:
        command = str(call["tool_input"].get("command"))
        return _ASK if may_leave_directory(command, self._settings.directory) else {}

    async def _before_agent(self, call: Any, call_id: str | None, _: object) -> sdk.HookJSONOutput:
        # A sub-agent can be given a worktree and a branch of its own.
        return _ASK if call["tool_input"].get("isolation") else {}

    async def _before_any(self, call: Any, call_id: str | None, _: object) -> sdk.HookJSONOutput:
        # Among hooks, "ask" outranks "allow".
        is_asked = needs_approval(call["tool_name"], call["tool_input"], self._settings.directory)
        return _ASK if is_asked else {}

    async def _ask_first(self, call: Any, call_id: str | None, _: object) -> sdk.HookJSONOutput:
        # A PermissionRequest hook would answer the program's question before a person could.
        name, arguments = call["tool_name"], call["tool_input"]
        is_isolated = name == "Agent" and arguments.get("isolation")
        if is_isolated or needs_approval(name, arguments, self._settings.directory):
            result = await self._decide(name, arguments)
            if isinstance(result, sdk.PermissionResultDeny):
                return {"decision": "block", "reason": result.message}
            self._approved.append((call_id, arguments))
        return {}
