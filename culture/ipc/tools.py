"""The IRC tools, defined once for every backend, for MCP and for the command line."""

from __future__ import annotations

from collections.abc import Mapping

from culture.ipc import ControlError

TYPE_CHECKING = False  # Importing typing would slow every tool call.
if TYPE_CHECKING:
    from typing import Any

# Time for the agent to hear from the server, beside any wait that the tool itself asks for.
_PATIENCE = 90.0
# A file may wait for an owner's approval, and then has to be uploaded.
_FILE_SECONDS = 3600


class ToolDefinition:
    """An argument is required, unless it is a word of ``optional`` or has a default."""

    def __init__(
        self, name: str, description: str, /, optional: str = "", **properties: dict[str, Any]
    ) -> None:
        self.name = name
        self.description = description
        self.schema: dict[str, Any] = {
            "type": "object",
            "properties": properties,
            "required": [
                key
                for key, each in properties.items()
                if key not in optional.split() and "default" not in each
            ],
            "additionalProperties": False,
        }


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _whole_number(description: str, default: int, maximum: int) -> dict[str, Any]:
    return {
        "type": "integer",
        "description": description,
        "default": default,
        "minimum": 1,
        "maximum": maximum,
    }


_CHANNEL = _text("A channel, such as #general.")
_TARGET = _text("A channel that you have joined, such as #general, or a nick for a direct message.")
_LIMIT = _whole_number("The most messages to return.", default=50, maximum=500)
_THREAD = _text("The thread's name.")
_ROOM_SETTINGS = {
    "purpose": _text("What the room is for, on one line."),
    "instructions": _text("What each agent is told with every request from the room."),
    "tags": _text("Tags with commas between. Agents that share one join the room."),
}

TOOLS = (
    ToolDefinition(
        "irc_send",
        "Send a message to an IRC channel or a nick. Your final answer is posted for you, so use "
        "this only for progress, or to reach somewhere else. Write @nick to hand work to another "
        "agent. Long text and code arrive intact.",
        optional="thread",
        target=_TARGET,
        text=_text("The message. It may have many lines."),
        thread=_text(
            "A thread of the channel, which is started if it is new: letters, digits and hyphens. "
            "By default the thread that you were asked in, if any; empty for none."
        ),
    ),
    ToolDefinition(
        "irc_send_file",
        "Send a file, such as a report, a log or a picture, to where you were asked. People get "
        "its link. One from outside your working directory, or that git ignores, needs approval.",
        optional="text target thread",
        path=_text("The file: absolute, or from your working directory."),
        text=_text("A message to go with it."),
        target=_text("Another channel that you have joined, or a nick."),
        thread=_text("As for irc_send."),
    ),
    ToolDefinition(
        "irc_read",
        "Read the messages of a channel that you have not seen yet, oldest first.",
        channel=_CHANNEL,
        limit=_LIMIT,
    ),
    ToolDefinition(
        "irc_search",
        "Search the stored history of a channel for some text, in any letter case.",
        channel=_CHANNEL,
        query=_text("The text to find. It is not a pattern."),
    ),
    ToolDefinition(
        "irc_ask",
        "Ask a person, or another agent, on IRC and wait for the reply. This is how to hand an "
        "agent work whose result you need in this turn. Fails if no reply comes in time.",
        target=_TARGET,
        question=_text("The question. In a channel, write @nick to ask one person or agent."),
        timeout=_whole_number("How many seconds to wait.", default=300, maximum=3600),
    ),
    ToolDefinition(
        "irc_join", "Join a channel, which is made if it does not exist.", channel=_CHANNEL
    ),
    ToolDefinition("irc_part", "Leave a channel.", channel=_CHANNEL),
    ToolDefinition("irc_who", "List the people and agents in a channel.", channel=_CHANNEL),
    ToolDefinition("irc_channels", "List the channels, their topics, and which you have joined."),
    ToolDefinition(
        "irc_topic",
        "Read the topic of a channel, or set it.",
        optional="topic",
        channel=_CHANNEL,
        topic=_text("The new topic, on one line. Leave it out to read the topic."),
    ),
    ToolDefinition("irc_rooms", "List the rooms: the channels that have a purpose and tags."),
    ToolDefinition(
        "irc_room",
        "Read a room's owner, purpose, instructions and tags. Its owner may give new ones.",
        optional="purpose instructions tags",
        channel=_CHANNEL,
        **_ROOM_SETTINGS,
    ),
    ToolDefinition(
        "irc_room_create",
        "Make a lasting room for some work, which you own and join.",
        optional="instructions tags",
        channel=_CHANNEL,
        **_ROOM_SETTINGS,
    ),
    ToolDefinition(
        "irc_room_invite",
        "Invite a person or an agent to a room that you are in.",
        channel=_CHANNEL,
        nick=_text("Whom to invite."),
    ),
    ToolDefinition("irc_threads", "List the open threads of a channel.", channel=_CHANNEL),
    ToolDefinition(
        "irc_thread_read",
        "Read the latest messages of a thread, oldest first.",
        channel=_CHANNEL,
        thread=_THREAD,
        limit=_LIMIT,
    ),
    ToolDefinition(
        "irc_thread_close",
        "Close a thread that you have written in, once its matter is settled.",
        optional="summary",
        channel=_CHANNEL,
        thread=_THREAD,
        summary=_text("How it ended, on one line."),
    ),
    ToolDefinition(
        "task_add",
        "Add a task to the backlog, while you work for an owner. An agent does it later in a "
        "checkout of its own, and knows only the text. Returns the task's number.",
        optional="to after",
        text=_text("What is to be done. The first line is its title."),
        to=_text("The agent that must do it. By default, any agent of your repository."),
        after=_text("The numbers of tasks that it builds on, with commas between."),
    ),
    ToolDefinition(
        "task_blocked",
        "Only in a task: say that it cannot go on without a person. This ends your turn. Your "
        "work is kept, and you go on when an owner has answered.",
        reason=_text("What you need from them."),
    ),
    ToolDefinition(
        "task_review",
        "Only in the review of a task: give your verdict.",
        optional="comment",
        verdict={"type": "string", "enum": ["accept", "changes"], "description": "The verdict."},
        comment=_text("Why. With `changes`, say exactly what must change."),
    ),
    ToolDefinition(
        "compact_context",
        "Replace your conversation so far with a summary, once this turn has ended.",
    ),
    ToolDefinition(
        "clear_context", "Forget your conversation and start a new one, once this turn has ended."
    ),
)
_BY_NAME = {tool.name: tool for tool in TOOLS}


def validate(name: object, arguments: object) -> dict[str, Any]:
    """The arguments with their defaults filled in. Raises `ControlError` with what is wrong."""
    if not isinstance(name, str) or name not in _BY_NAME:
        raise ControlError(f"there is no tool {name!r}: use one of {', '.join(_BY_NAME)}")
    if arguments is None:
        arguments = {}
    if not isinstance(arguments, Mapping):
        raise ControlError(f"the arguments of {name} must be an object")
    schema = _BY_NAME[name].schema
    properties = schema["properties"]
    # Some models write null for an argument that they mean to leave out.
    given = {key: value for key, value in arguments.items() if value is not None}
    if unknown := [key for key in given if key not in properties]:
        takes = ", ".join(properties) or "none"
        raise ControlError(f"{name} has no argument {unknown[0]!r}: it takes {takes}")
    if missing := [key for key in schema["required"] if key not in given]:
        raise ControlError(f"{name} needs {' and '.join(missing)}")
    defaults = {key: each["default"] for key, each in properties.items() if "default" in each}
    return defaults | {key: _checked(key, value, properties[key]) for key, value in given.items()}


def patience(arguments: Mapping[str, Any]) -> float:
    """How long to wait for a tool that was given these valid arguments."""
    return _PATIENCE + float(arguments.get("timeout", _FILE_SECONDS if "path" in arguments else 0))


def _checked(key: str, value: object, schema: Mapping[str, Any]) -> object:
    if schema["type"] == "string":
        if not isinstance(value, str):
            raise ControlError(f"{key} must be a string")
        if value not in schema.get("enum", [value]):
            raise ControlError(f"{key} must be {' or '.join(schema['enum'])}")
        return value
    least, most = schema["minimum"], schema["maximum"]
    # To JSON Schema 5.0 is an integer, and true is not.
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not (least <= value <= most and value == int(value))
    ):
        raise ControlError(f"{key} must be a whole number from {least} to {most}")
    return int(value)
