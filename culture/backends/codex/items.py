"""Reading the items of which a Codex turn is made."""

import re
import shlex
from contextlib import suppress

from culture.backends.common.diffs import file_diff
from culture.backends.common.jsonrpc import Json
from culture.backends.common.text import as_json
from culture.contracts.events import ToolCall, ToolResult

_DENIED = "Permission was denied."
_SYSTEM_SHELL = re.compile(r"(/usr)?/bin/(ba|da|z)?sh")


def tool_call(item: Json) -> ToolCall | None:
    match item["type"]:
        case "commandExecution":
            tool, detail = "shell", plain_command(item["command"])
        case "fileChange":
            tool, detail = "edit", _changed_paths(item)
        case "dynamicToolCall":
            tool, detail = item["tool"], as_json(item["arguments"])
        case "mcpToolCall":
            tool, detail = f"{item['server']}/{item['tool']}", as_json(item["arguments"])
        case "collabAgentToolCall":
            tool, detail = item["tool"], item.get("prompt") or ", ".join(item["receiverThreadIds"])
        case "subAgentActivity":
            tool, detail = "subagent", f"{item['agentPath']} {item['kind']}"
        case "imageView":
            tool, detail = "view_image", item["path"]
        case "imageGeneration":
            tool, detail = "image_generation", item.get("revisedPrompt") or ""
        case "sleep":
            tool, detail = "sleep", f"{item['durationMs']} ms"
        case "webSearch":
            tool, detail = "web_search", item["query"]
        case _:
            return None
    return ToolCall(item["id"], tool, detail)


def tool_result(item: Json) -> ToolResult:
    parts = item.get("contentItems") or (item.get("result") or {}).get("content") or ()
    subagents = (item.get("agentsStates") or {}).values()
    output = (
        item.get("aggregatedOutput")
        or (item.get("error") or {}).get("message")
        or "\n".join(part["text"] for part in parts if "text" in part)
        or "\n".join(each.get("message") or each["status"] for each in subagents)
        or item.get("savedPath")
        or (_DENIED if item.get("status") == "declined" else "")
    )
    failed = item.get("status") in ("failed", "declined") or item.get("success") is False
    return ToolResult(item["id"], output, failed or bool(item.get("exitCode")))


def plain_command(command: str) -> str:
    """The command as the model wrote it, without the system shell that Codex wraps it in."""
    with suppress(ValueError):
        match shlex.split(command):
            case [shell, "-c" | "-lc", script] if _SYSTEM_SHELL.fullmatch(shell):
                return script
    return command


def file_changes(item: Json) -> str:
    """All that an item would change in files, as a unified diff."""
    diffs = []
    for change in item.get("changes") or ():
        # Codex's "diff" of a file that is added or deleted is its content.
        path, text = change["path"], change["diff"]
        match change["kind"]:
            case {"type": "add"}:
                diffs.append(file_diff(path, None, text))
            case {"type": "delete"}:
                diffs.append(file_diff(path, text, None))
            case kind:
                ending = "" if text.endswith("\n") else "\n"
                diffs.append(f"--- {path}\n+++ {kind.get('move_path') or path}\n{text}{ending}")
    return "".join(diffs)


def _changed_paths(item: Json) -> str:
    paths = []
    for change in item["changes"]:
        paths += [change["path"], change["kind"].get("move_path")]
    return ", ".join(filter(None, paths))
