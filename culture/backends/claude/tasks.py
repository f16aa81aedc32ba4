"""Claude's list of things to do, which it tells only as one change after another."""

from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from culture.backends.common.plans import plan_of
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.events import Plan

MAX_TASKS = 500
MAX_OPEN_CALLS = 256
MAX_SUBJECT_CHARACTERS = 500

_TOOLS = ("TaskCreate", "TaskUpdate", "TaskList")


class TaskList:
    """The tasks of one session. They are saved, because the program's own outlive its process."""

    def __init__(self, state_directory: Path | None, session_id: str) -> None:
        self._notes = SessionNotes(state_directory, session_id)
        # Each task's subject and status, by its id.
        self._tasks: dict[str, list[str]] = dict(self._notes.get("tasks", {}))
        self._calls: dict[str, sdk.ToolUseBlock] = {}

    def follow(self, message: sdk.Message) -> Plan | None:
        """The whole plan, if ``message`` has changed it."""
        match message:
            case sdk.AssistantMessage(content=blocks):
                for block in blocks:
                    if isinstance(block, sdk.ToolUseBlock) and block.name in _TOOLS:
                        self._calls[block.id] = block
                _keep_last(self._calls, MAX_OPEN_CALLS)
            case sdk.UserMessage(content=[sdk.ToolResultBlock(call_id), *_]):
                if call := self._calls.pop(call_id, None):
                    return self._apply(call, message.tool_use_result)
        return None

    def _apply(self, call: sdk.ToolUseBlock, result: object) -> Plan | None:
        tasks = dict(self._tasks)
        match call.name, result:
            case "TaskCreate", {"task": {"id": str(key), "subject": subject}}:
                tasks[key] = _task(subject, "pending")
            case "TaskUpdate", {"success": True, "taskId": str(key)}:
                # It may have been made in a person's terminal, where we did not see it.
                subject, status = tasks.get(key, (f"Task {key}", "pending"))
                changes = call.input
                tasks[key] = _task(changes.get("subject", subject), changes.get("status", status))
                if changes.get("status") == "deleted":
                    del tasks[key]
            case "TaskList", {"tasks": list(listed)}:
                tasks = {each["id"]: _task(each["subject"], each["status"]) for each in listed}
        _keep_last(tasks, MAX_TASKS)
        if tasks == self._tasks:
            return None
        self._tasks = tasks
        self._notes.set("tasks", tasks)
        return plan_of((subject, status) for subject, status in tasks.values())


def _task(subject: object, status: object) -> list[str]:
    return [str(subject)[:MAX_SUBJECT_CHARACTERS], str(status)]


def _keep_last(table: dict[str, Any], count: int) -> None:
    for key in list(table)[:-count]:
        del table[key]
