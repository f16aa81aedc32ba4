"""Opening Codex threads."""

from pathlib import Path

from twisted.logger import Logger

from culture.backends.common.jsonrpc import Json, JsonRpc, RpcError
from culture.backends.common.private_paths import outermost, program_folder
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.settings import RunnerSettings

_PROFILE = "culture"
_NEW_ROLE = "These instructions replace the developer's earlier instructions for your role.\n\n"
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


async def resume_thread(rpc: JsonRpc, settings: RunnerSettings, thread_id: str) -> bool:
    # The sandbox is not remembered, so it is given again. The tools are.
    wanted = {**_working_thread(settings), "threadId": thread_id, "excludeTurns": True}
    try:
        await rpc.request("thread/resume", wanted)
    except RpcError as error:
        _log.warn("The session could not be resumed: {error}", error=error)
        return False
    # The history keeps the old instructions until it is next compacted.
    notes = SessionNotes(settings.state_directory, thread_id)
    if notes.get("role", "") != settings.system_prompt:
        await tell_model(rpc, thread_id, _NEW_ROLE + (settings.system_prompt or "None."))
        notes.set("role", settings.system_prompt)
    return True


async def tell_model(rpc: JsonRpc, thread_id: str, text: str) -> None:
    """Add to the history without starting a turn."""
    content = [{"type": "input_text", "text": text}]
    message = {"type": "message", "role": "developer", "content": content}
    await rpc.request("thread/inject_items", {"threadId": thread_id, "items": [message]})


async def start_thread(rpc: JsonRpc, settings: RunnerSettings) -> str:
    if settings.bare:
        config = (await rpc.request("config/read", {"cwd": str(settings.directory)}))["config"]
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
        wanted = {**_working_thread(settings), "dynamicTools": tools}
    thread_id: str = (await rpc.request("thread/start", wanted))["thread"]["id"]
    if not settings.bare:
        SessionNotes(settings.state_directory, thread_id).set("role", settings.system_prompt)
    return thread_id


def _working_thread(settings: RunnerSettings) -> Json:
    return {
        "cwd": str(settings.directory),
        "model": settings.model,
        "developerInstructions": settings.system_prompt or None,
        "permissions": _PROFILE,
        # Under any other policy, whatever fits in the sandbox is done without asking.
        "approvalPolicy": "untrusted",
        "approvalsReviewer": "user",
        "config": {
            # With a goal, Codex starts turns of its own, which nobody asked for or would hear of.
            "features.goals": False,
            **_NO_MEMORY,
            # Commands could not read it: its folder is hidden.
            "features.shell_snapshot": False,
            "default_permissions": _PROFILE,
            f"permissions.{_PROFILE}": {
                "extends": ":workspace",
                "filesystem": _file_rules(settings),
            },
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
    return {str(path): "deny" for path in [*outermost(paths), *patterns]}


def _bare_thread(settings: RunnerSettings, config: Json) -> Json:
    return {
        "cwd": str(settings.directory),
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
