"""A runner's settings, as the arguments that create or resume a session."""

from typing import Any

import copilot
from copilot import rpc
from copilot import session_events as events

from culture.backends.common.sdk_runner import AsyncioHost
from culture.backends.copilot.program import CopilotSetup
from culture.backends.copilot.translation import permission_request_of
from culture.contracts.settings import RunnerSettings, Tool


def session_options(
    setup: CopilotSetup, settings: RunnerSettings, host: AsyncioHost
) -> dict[str, Any]:
    """A resumed session remembers none of these."""

    async def decide(request: events.PermissionRequest, invocation: object) -> object:
        decision = await host.permit(permission_request_of(request))
        if decision.allowed:
            return rpc.PermissionDecisionApproveOnce()
        # With no feedback, the program ends the turn and the model cannot explain itself.
        return rpc.PermissionDecisionReject(feedback=decision.reason or "Permission was denied.")

    options = {
        "model": settings.model,
        "provider": setup.provider,
        "reasoning_effort": settings.thinking,
        "working_directory": str(settings.directory),
        "on_permission_request": decide,
        "streaming": True,  # Only the stream has the start of a message that was cut.
        # A project's hooks can approve a command before we are asked.
        "enable_file_hooks": False,
        "manage_schedule_enabled": False,
        # Each of these would tell one session what was said in another.
        "enable_session_store": False,
        "memory": {"enabled": False},
    }
    if settings.bare:
        return {
            **options,
            "system_message": {"mode": "replace", "content": settings.system_prompt},
            "available_tools": [],
            # Every supervisor has this level unless told, and gpt-4.1 refuses any level at all.
            "reasoning_effort": None if settings.thinking == "medium" else settings.thinking,
            "skip_custom_instructions": True,
            "enable_skills": False,
        }
    return {
        **options,
        "system_message": {"mode": "append", "content": settings.system_prompt},
        "tools": [_host_tool(tool, host) for tool in settings.tools],
        "skill_directories": setup.skill_directories,
    }


def _host_tool(tool: Tool, host: AsyncioHost) -> copilot.Tool:
    async def call(invocation: copilot.ToolInvocation) -> copilot.ToolResult:
        reply = await host.call_tool(tool.name, invocation.arguments or {})
        if reply.failed:
            return copilot.ToolResult(reply.text, "failure", error=reply.text)
        return copilot.ToolResult(reply.text)

    return copilot.Tool(
        tool.name, tool.description, call, dict(tool.schema), skip_permission=True, defer="never"
    )
