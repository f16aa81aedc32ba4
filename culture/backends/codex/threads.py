"""Opening Codex threads."""

import re
from pathlib import Path

from twisted.logger import Logger

from culture.backends.codex.mcp_servers import mcp_entries
from culture.backends.codex.restrictions import WORKSPACE, Restrictions, restrictions_in
from culture.backends.common.jsonrpc import Json, JsonRpc, RpcError
from culture.backends.common.private_paths import outermost, program_folder
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.settings import RunnerSettings

_PROFILE = "culture"
_NO_SUCH_FILE = ".culture-read-only/*"
_SANDBOX_RETRIES = 3
_NEW_ROLE = "These instructions replace the developer's earlier instructions for your role.\n\n"
_SANDBOX_ADVICE = (
    "require_escalated does not open the network. If a command lacks it, first call "
    "request_permissions with network enabled. Subagents are stopped when your turn ends, so wait "
    "for them."
)
# Codex gives every refusal to resume the same code.
_NO_SUCH_THREAD = re.compile(r"no rollout found for thread id|invalid (thread|session) id")
# Each of these brings tools of its own.
_TOOL_FEATURES = (
    "apps",
    "goals",
    "image_generation",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "view_image",
)
# Memories are made from all of a user's threads, and are told to all.
_NO_MEMORY = {
    "features.memories": False,
    "memories.generate_memories": False,
    "memories.use_memories": False,
}
# In Codex's own folder, these hold transcripts, or files that are named for a thread's id. With
# that id, the model could resume the thread as its subagent.
_PRIVATE_FOLDERS = (
    "archived_sessions",
    "log",
    "memories",
    "sessions",
    "shell_snapshots",
    "thread-writer-locks",
)
_PRIVATE_FILES = ("*.sqlite*", "*.jsonl")

_log = Logger()


async def resume_thread(rpc: JsonRpc, settings: RunnerSettings, config: Json) -> Json | None:
    """Codex's account of the thread ``settings.resume``, or None if it does not exist."""
    thread_id = settings.resume
    assert thread_id is not None
    # The sandbox is not remembered, so it is given again. The tools are.
    wanted = {"threadId": thread_id, "excludeTurns": True, "cwd": str(settings.directory)}
    try:
        opened = await _open(rpc, "thread/resume", _working_thread(settings, config) | wanted)
    except RpcError as error:
        if not _NO_SUCH_THREAD.search(str(error)):
            raise
        _log.warn("The session no longer exists: {error}", error=error)
        return None
    # The history keeps the old instructions until it is next compacted.
    notes = SessionNotes(settings.state_directory, thread_id)
    if notes.get("role", "") != _role(settings):
        await tell_model(rpc, thread_id, _NEW_ROLE + _role(settings))
        notes.set("role", _role(settings))
    return opened


async def tell_model(rpc: JsonRpc, thread_id: str, text: str) -> None:
    """Add to the history without starting a turn."""
    content = [{"type": "input_text", "text": text}]
    message = {"type": "message", "role": "developer", "content": content}
    await rpc.request("thread/inject_items", {"threadId": thread_id, "items": [message]})


async def start_thread(rpc: JsonRpc, settings: RunnerSettings, config: Json) -> Json:
    """
    Codex's account of a new thread, in the directory where it runs.

    If that directory were named, Codex would mark it as trusted in the user's own config.
    """
    if settings.bare:
        wanted = _bare_thread(settings, config)
    else:
        tools = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "inputSchema": t.schema,
            }
            for t in settings.tools
        ]
        wanted = {**_working_thread(settings, config), "dynamicTools": tools}
    opened = await _open(rpc, "thread/start", wanted)
    if not settings.bare:
        SessionNotes(settings.state_directory, opened["thread"]["id"]).set("role", _role(settings))
    return opened


async def _open(rpc: JsonRpc, method: str, wanted: Json) -> Json:
    """Every Codex makes and removes the same mount points in /tmp, so two at once can collide."""
    for _ in range(_SANDBOX_RETRIES):
        try:
            return await rpc.request(method, wanted)
        except RpcError as error:
            if "bwrap: Can't" not in str(error):
                raise
    return await rpc.request(method, wanted)


def working_config(settings: RunnerSettings, config: Json) -> Json:
    """What is laid over the user's ``config``, for the agent and for a person's terminal."""
    users = restrictions_in(config)
    # Only Codex's proxy enforces rules for domains. It needs the network on from the start.
    proxy = {"features.network_proxy.enabled": True} if users.network else {}
    return {
        **proxy,
        # With a goal, Codex starts turns of its own, which nobody asked for or would hear of.
        "features.goals": False,
        **_NO_MEMORY,
        # Commands could not read it: its folder is hidden.
        "features.shell_snapshot": False,
        # A sandbox that hides files is never left, so these are the only ways to the network.
        "features.request_permissions_tool": True,
        "features.exec_permission_approvals": True,
        "suppress_unstable_features_warning": True,
        "default_permissions": _PROFILE,
        f"permissions.{_PROFILE}": _profile(settings, users),
    }


def _profile(settings: RunnerSettings, users: Restrictions) -> Json:
    files = users.denied_files | _file_rules(settings)
    if users.read_only:
        # The thread has no workspace then, so the project's denials are given by its path too.
        if in_project := files.get(WORKSPACE):
            files[str(settings.directory)] = in_project
        files[WORKSPACE] = {_NO_SUCH_FILE: "deny"}
    return {
        "extends": ":read-only" if users.read_only else ":workspace",
        "filesystem": files,
        "network": {**users.network, "enabled": bool(users.network)},
    }


def _role(settings: RunnerSettings) -> str:
    return f"{settings.system_prompt}\n\n{_SANDBOX_ADVICE}".lstrip()


def _working_thread(settings: RunnerSettings, config: Json) -> Json:
    # A command that asks to leave the sandbox can look like any other. Codex keeps it inside if a
    # file of the workspace is denied while there is no workspace.
    no_way_out: Json = {"runtimeWorkspaceRoots": []} if restrictions_in(config).read_only else {}
    return {
        **no_way_out,
        "model": settings.model,
        "developerInstructions": _role(settings),
        "permissions": _PROFILE,
        # Under any other policy, whatever fits in the sandbox is done without asking.
        "approvalPolicy": "untrusted",
        "approvalsReviewer": "user",
        "config": {
            **working_config(settings, config),
            # The host waits for a lost network, and says that it does.
            "features.unbounded_connection_retries": False,
            "features.default_mode_request_user_input": True,
            "tools.update_plan.enabled": True,
            **mcp_entries(settings.mcp_servers),
        },
    }


def _file_rules(settings: RunnerSettings) -> dict[str, str]:
    """What the sandbox hides. It shows everything else."""
    own = program_folder(settings.environment, "CODEX_HOME", ".codex")
    databases = program_folder(settings.environment, "CODEX_SQLITE_HOME", str(own))
    folders = [own / name for name in _PRIVATE_FOLDERS]
    for folder in folders:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # To hide a path that is missing, the sandbox would put an empty file there.
    paths = [settings.state_directory, *folders, *filter(Path.exists, settings.private_paths)]
    patterns = [place / pattern for place in {own, databases} for pattern in _PRIVATE_FILES]
    # Unless the sandbox hides something, an allowed command that it blocks is run again outside
    # it, without a word.
    rules = {str(path): "deny" for path in [*outermost(paths), *patterns]}
    if settings.files_directory:
        # Inside a hidden folder, the sandbox shows again only what may be written.
        rules[str(settings.files_directory.resolve())] = "write"
    return rules


def _bare_thread(settings: RunnerSettings, config: Json) -> Json:
    return {
        "model": settings.model,
        "baseInstructions": settings.system_prompt or None,
        "sandbox": "read-only",
        "approvalPolicy": "never",
        "ephemeral": True,
        "environments": [],
        "config": {
            **_NO_MEMORY,
            "project_doc_max_bytes": 0,
            "web_search": "disabled",
            # A model may ask for subagents whatever the features say.
            "agents.enabled": False,
            "tools.experimental_request_user_input.enabled": False,
            "mcp_servers": {name: {"enabled": False} for name in config.get("mcp_servers") or ()},
            **{f"features.{name}": False for name in _TOOL_FEATURES},
        },
    }
