"""Reading ACP's tool calls, in which every field but the id is optional."""

from collections.abc import Iterator

from culture.backends.common.diffs import file_diff
from culture.backends.common.jsonrpc import Json
from culture.backends.common.text import as_json, whole_characters

# The kind of every tool that ACP has no word for.
OTHER = "other"
# Our own key in a call: the title with which a call of that kind was first announced.
FIRST_TITLE = "culture/firstTitle"

_ABOUT_FILES = ("read", "edit", "delete", "move")


def tool_kind(call: Json) -> str:
    return whole_characters(call.get("kind", OTHER))


def tool_detail(call: Json, name: str) -> str:
    """The exact command or paths, or else the arguments, or else the program's description."""
    kind, arguments = call.get("kind"), call.get("rawInput")
    places = [*call.get("locations", ()), *call.get("content", ())]
    paths = dict.fromkeys(place["path"] for place in places if "path" in place)
    match arguments:
        case {"command": str(command)} if kind == "execute":
            detail = command
        case _ if paths and kind in _ABOUT_FILES:
            detail = ", ".join(paths)
        case _ if arguments and name == OTHER:
            detail = f"{call.get('title', '')} {as_json(arguments)}".lstrip()
        case _ if arguments:
            detail = as_json(arguments)
        case _ if kind == "execute":
            detail = call.get("title", "")
        case _:
            detail = " ".join([call.get("title", ""), *_texts(call)])
    return whole_characters(detail)


def tool_change(call: Json) -> str:
    """All that a call would change in files: its diffs, or else its arguments."""
    diffs = [
        file_diff(part["path"], part.get("oldText"), part["newText"])
        for part in call.get("content", ())
        if part.get("type") == "diff"
    ]
    if diffs or call.get("kind") not in ("edit", "delete", "move"):
        return "".join(diffs)
    return as_json(call["rawInput"]) if call.get("rawInput") else " ".join(_texts(call))


def tool_output(call: Json) -> str:
    return whole_characters("\n".join(_texts(call)))


def tool_failed(call: Json) -> bool:
    # A command that ran is "completed", however it ended.
    match call.get("rawOutput"):
        case {"metadata": {"exit": status}} if status != 0:
            return True
    if call.get("kind") == "execute" and tool_output(call).startswith("Command exited with code"):
        return True
    return call.get("status") == "failed"


def _texts(call: Json) -> Iterator[str]:
    for part in call.get("content", ()):
        match part:
            case {"content": {"text": str(text)}}:
                yield text
