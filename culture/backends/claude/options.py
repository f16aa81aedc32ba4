"""A runner's settings, as the SDK's options."""

import json
from collections.abc import Callable
from typing import Any, cast

import claude_agent_sdk as sdk

from culture.backends.claude.private_reads import (
    may_leave_directory,
    permission_rules,
    reads_own_output,
)
from culture.backends.claude.translation import TOOL_PREFIX, TOOL_SERVER, permission_request_of
from culture.backends.common.sdk_runner import AsyncioHost
from culture.contracts.settings import RunnerSettings, Tool

MAX_MESSAGE_BYTES = 64 * 1024 * 1024

_DEFAULT_ENVIRONMENT = {
    # The program's own ten retries spend three minutes on a wrong key.
    "CLAUDE_CODE_MAX_RETRIES": "5",
    # Background work would wake the model with no request to answer.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",
}
# Its memory belongs to the directory, so every session there would be told it.
_NO_MEMORY = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
_NEED_A_TERMINAL = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"]
_START_TURNS = ["ListAgents", "Monitor", "ScheduleWakeup", "SendMessage", "Workflow"]


def build_options(
    settings: RunnerSettings, host: AsyncioHost, session_id: Callable[[], str]
) -> sdk.ClaudeAgentOptions:
    """``session_id`` gives the current id, which a clear changes."""
    options = sdk.ClaudeAgentOptions(
        cwd=settings.directory,
        env={**_DEFAULT_ENVIRONMENT, **settings.environment, **_NO_MEMORY},
        model=settings.model,
        effort=cast("sdk.EffortLevel | None", settings.thinking),
        max_buffer_size=MAX_MESSAGE_BYTES,
        # Named, so that a project's `defaultMode` cannot choose another.
        permission_mode="default",
    )
    if settings.bare:
        options.system_prompt = settings.system_prompt
        options.tools = []
        options.setting_sources = []
        options.strict_mcp_config = True
        options.extra_args = {"no-session-persistence": None}
        return options

    async def can_use_tool(
        name: str, arguments: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        if name in own_tools or reads_own_output(settings, session_id(), name, arguments):
            return sdk.PermissionResultAllow()
        decision = await host.permit(permission_request_of(name, arguments))
        if decision.allowed:
            return sdk.PermissionResultAllow()
        return sdk.PermissionResultDeny(message=decision.reason or "Permission was denied.")

    async def before_command(call: Any, call_id: str | None, context: object) -> sdk.HookJSONOutput:
        if may_leave_directory(str(call["tool_input"].get("command")), settings.directory):
            return {
                "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}
            }
        return {}

    options.hooks = {"PreToolUse": [sdk.HookMatcher("Bash", [before_command])]}
    own_tools = {TOOL_PREFIX + tool.name for tool in settings.tools}
    options.can_use_tool = can_use_tool
    options.setting_sources = ["project"]
    # These settings outrank the project's, whose `env` could turn the memory on again.
    options.settings = json.dumps({"permissions": permission_rules(settings), "env": _NO_MEMORY})
    options.disallowed_tools = _NEED_A_TERMINAL + _START_TURNS
    options.system_prompt = {
        "type": "preset",
        "preset": "claude_code",
        "append": settings.system_prompt,
        "snapshot": False,  # Or a resumed session keeps its old prompt.
    }
    if settings.tools:
        tools = [_host_tool(tool, host) for tool in settings.tools]
        server = sdk.create_sdk_mcp_server(TOOL_SERVER, tools=tools)
        # Or the model must search for them first.
        options.mcp_servers = {TOOL_SERVER: cast(Any, {**server, "alwaysLoad": True})}
    return options


def _host_tool(tool: Tool, host: AsyncioHost) -> sdk.SdkMcpTool[Any]:
    async def call(arguments: dict[str, Any]) -> dict[str, Any]:
        reply = await host.call_tool(tool.name, arguments)
        return {"content": [{"type": "text", "text": reply.text}], "is_error": reply.failed}

    # Without "properties", the SDK takes a schema for a table of argument types.
    schema = {"type": "object", "properties": {}, **tool.schema}
    return sdk.SdkMcpTool(tool.name, tool.description, schema, call)
