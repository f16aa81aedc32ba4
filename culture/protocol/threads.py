"""How a message says that it belongs to a thread: in its text, so that any client can."""

import re

# Set by the server on a thread's messages, and the second also on the notice that closes it.
THREAD = "agentirc.io/thread"
CLOSED = "culture.dev/thread-closed"
NAME_RULE = "a thread's name is 1 to 32 letters, digits and inner hyphens"

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,30}[A-Za-z0-9])?")
_MARK = re.compile(rf"\[thread:({_NAME.pattern})\][ \n]")


def is_thread_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def in_thread(name: str, text: str) -> str:
    """``text`` marked for a thread, if there is a name. Code keeps its first line to itself."""
    if not name or thread_of(text).lower() == name.lower():
        return text
    return f"[thread:{name}]" + ("\n" if "\n" in text else " ") + text


def thread_of(text: str) -> str:
    mark = _MARK.match(text)
    return mark[1] if mark else ""


def unmarked(text: str) -> str:
    mark = _MARK.match(text)
    return text[mark.end() :] if mark else text
