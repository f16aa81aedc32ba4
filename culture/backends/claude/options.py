"""A runner's settings, as the SDK's options."""

import json
from collections.abc import Callable
from typing import Any, cast

import claude_agent_sdk as sdk

from culture.backends.claude.models import OWN_MODEL
from culture.backends.claude.permissions import Permissions
from culture.backends.claude.private_reads import permission_rules
from culture.backends.claude.program import NO_MEMORY
from culture.backends.claude.questions import QUESTION_TOOL
from culture.backends.claude.tool_server import server_config
from culture.backends.claude.translation import TOOL_SERVER
from culture.backends.claude.user_settings import restrictions
from culture.backends.common.sdk_session import AsyncioHost
from culture.contracts.settings import RunnerSettings

MAX_MESSAGE_BYTES = 64 * 1024 * 1024

_DEFAULT_ENVIRONMENT = {
    # The program's own ten retries spend three minutes on a wrong key.
    "CLAUDE_CODE_MAX_RETRIES": "5",
    # Background work would wake the model with no request to answer.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",
}
# The connectors of a claude.ai account, such as its mail, are the user's own.
_FIXED_ENVIRONMENT = {**NO_MEMORY, "ENABLE_CLAUDEAI_MCP_SERVERS": "false"}
# The program refuses a budget of nothing.
_LEAST_BUDGET = 0.0001
_NEED_A_TERMINAL = ["EnterPlanMode", "ExitPlanMode"]
# It asks nobody, and would move every later request of the session to another branch.
_MOVE_THE_SESSION = ["EnterWorktree"]
_START_TURNS = ["ListAgents", "Monitor", "ScheduleWakeup", "SendMessage", "Workflow"]


def build_options(
    settings: RunnerSettings, host: AsyncioHost, session_id: Callable[[], str]
) -> sdk.ClaudeAgentOptions:
    """``session_id`` gives the current id, which a clear changes."""
    options = sdk.ClaudeAgentOptions(
        cwd=settings.directory,
        env={**_DEFAULT_ENVIRONMENT, **settings.environment, **_FIXED_ENVIRONMENT},
        model=settings.model or OWN_MODEL,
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

    permissions = Permissions(settings, host, session_id)
    options.hooks = {"PreToolUse": permissions.hooks()}
    options.can_use_tool = permissions.can_use_tool
    options.setting_sources = ["project"]
    options.settings = json.dumps(_program_settings(settings))
    options.disallowed_tools = _NEED_A_TERMINAL + _START_TURNS + _MOVE_THE_SESSION
    if not host.can_ask_people:
        options.disallowed_tools.append(QUESTION_TOOL)
    if settings.cost_left is not None:
        options.max_budget_usd = max(settings.cost_left, _LEAST_BUDGET)
    options.system_prompt = {
        "type": "preset",
        "preset": "claude_code",
        "append": settings.system_prompt,
        "snapshot": False,  # Or a resumed session keeps its old prompt.
    }
    if settings.tools:
        server = server_config(TOOL_SERVER, settings.tools, host)
        # Or the model must search for them first.
        options.mcp_servers = {TOOL_SERVER: cast(Any, {**server, "alwaysLoad": True})}
    return options


def _program_settings(settings: RunnerSettings) -> dict[str, Any]:
    """These outrank the project's, whose ``env`` could turn the memory on again."""
    chosen = restrictions(settings)
    for kind, rules in permission_rules(settings).items():
        chosen["permissions"][kind] += rules
    chosen["permissions"]["ask"].append("ExitWorktree")  # It can delete one.
    return {**chosen, "env": _FIXED_ENVIRONMENT}
