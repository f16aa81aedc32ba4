"""A runner's settings, as the arguments that create or resume a session."""

from typing import Any

import copilot
from copilot import rpc
from copilot import session_events as events
from copilot.session import UserInputRequest, UserInputResponse

from culture.backends.common.received_files import is_own_file
from culture.backends.common.sdk_session import AsyncioHost
from culture.backends.copilot.denied_urls import denial_of
from culture.backends.copilot.program import CopilotSetup
from culture.backends.copilot.translation import permission_request_of
from culture.backends.copilot.user_hooks import folder_without_hooks, write_hooks
from culture.backends.copilot.user_settings import users_sandbox
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import Choice, ModelQuestion
from culture.contracts.settings import McpServer, RunnerSettings, Tool

NO_ANSWER = "Nobody answered. Go on as you think best, or say what you need to know."


def session_options(
    setup: CopilotSetup, settings: RunnerSettings, host: AsyncioHost
) -> dict[str, Any]:
    """A resumed session remembers none of these."""

    async def decide(request: events.PermissionRequest, invocation: object) -> object:
        if isinstance(request, events.PermissionRequestRead) and is_own_file(
            settings, request.path
        ):
            return rpc.PermissionDecisionApproveOnce()
        action = permission_request_of(request)
        if action.tool in ("bash", "fetch") and (
            pattern := denial_of(action.detail, setup.denied_urls)
        ):
            return rpc.PermissionDecisionReject(feedback=f"The user's settings deny {pattern}.")
        decision = await host.permit(action)
        if decision.allowed:
            return rpc.PermissionDecisionApproveOnce()
        # With no feedback, the program ends the turn and the model cannot explain itself.
        return rpc.PermissionDecisionReject(feedback=decision.reason or "Permission was denied.")

    async def ask(request: UserInputRequest, invocation: object) -> UserInputResponse:
        labels = request.get("choices") or []
        question = ModelQuestion(request.get("question", ""), tuple(map(Choice, labels)))
        answer = ", ".join(await host.ask(question)) or NO_ANSWER
        return {"answer": answer, "wasFreeform": answer not in labels}

    view = None if setup.base_directory else folder_without_hooks(settings)
    options = {
        "model": setup.model,
        "provider": setup.provider,
        "reasoning_effort": settings.thinking,
        "working_directory": str(settings.directory),
        "on_permission_request": decide,
        "streaming": True,  # Only the stream has the start of a message that was cut.
        # Hooks can approve a command before we are asked, so only filtered copies are run.
        "enable_file_hooks": False,
        "config_directory": str(view) if view else None,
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
            # Every supervisor has this level unless told, and some models refuse any level.
            "reasoning_effort": None if settings.thinking == "medium" else settings.thinking,
            "skip_custom_instructions": True,
            "enable_skills": False,
        }
    return {
        **options,
        "system_message": {"mode": "append", "content": settings.system_prompt},
        "tools": [_host_tool(tool, host) for tool in settings.tools],
        "skill_directories": setup.skill_directories,
        "hook_directories": [str(write_hooks(settings))],
        "sandbox_config": _sandbox(settings),
        "on_user_input_request": ask if host.can_ask_people else None,
        "mcp_servers": {name: _mcp_server(each) for name, each in settings.mcp_servers.items()},
    }


def _sandbox(settings: RunnerSettings) -> rpc.SandboxConfig | None:
    written = users_sandbox(settings)
    try:
        return rpc.SandboxConfig.from_dict(written) if written else None
    except AssertionError as error:  # The SDK says no more than this.
        raise BackendError("sandbox in your Copilot settings has a wrong value; mend it") from error


def _mcp_server(server: McpServer) -> dict[str, Any]:
    if server.url:
        return {"type": "http", "url": server.url, "headers": dict(server.headers), "tools": ["*"]}
    command, *arguments = server.command
    return {"command": command, "args": arguments, "env": dict(server.environment), "tools": ["*"]}


def _host_tool(tool: Tool, host: AsyncioHost) -> copilot.Tool:
    async def call(invocation: copilot.ToolInvocation) -> copilot.ToolResult:
        reply = await host.call_tool(tool.name, invocation.arguments or {})
        if reply.failed:
            return copilot.ToolResult(reply.text, "failure", error=reply.text)
        return copilot.ToolResult(reply.text)

    return copilot.Tool(
        tool.name, tool.description, call, dict(tool.schema), skip_permission=True, defer="never"
    )
