"""The ``key=value`` words that the listing verbs take."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from culture.protocol.message import Message
from culture.protocol.steps import StepKind
from culture.protocol.tasks import TaskState
from culture.protocol.work import OPEN_STATES, State
from culture.server.core.replies import Fail
from culture.server.core.tasks import ENDED

DEFAULT_LIMIT = 50
MAX_LIMIT = 500
_GROUPS = {
    "open": frozenset(OPEN_STATES),
    "closed": frozenset(State) - frozenset(OPEN_STATES),
    "all": frozenset(State),
}
_TASK_GROUPS = {
    "open": frozenset(TaskState) - frozenset(ENDED),
    "closed": frozenset(ENDED),
    "all": frozenset(TaskState),
}


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,16}", text):
        raise ValueError
    return int(text)


def _seconds(text: str) -> float:
    """A time before the epoch, as from a span that is very long, means the epoch."""
    if not re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]+)?", text):
        raise ValueError
    return max(0, float(text))


def _limit(text: str) -> int:
    if not _number(text):
        raise ValueError
    return min(int(text), MAX_LIMIT)


def _yes(text: str) -> bool:
    return bool(("no", "yes").index(text))


def _states(text: str) -> frozenset[State]:
    return frozenset().union(*(_GROUPS.get(word) or {State(word)} for word in text.split(",")))


def _task_states(text: str) -> frozenset[TaskState]:
    words = text.split(",")
    return frozenset().union(*(_TASK_GROUPS.get(word) or {TaskState(word)} for word in words))


def _only_open(text: str) -> bool:
    return bool(("all", "open").index(text))


def _pair(text: str) -> tuple[int, int]:
    """A cursor of two numbers. The first may be left out."""
    first, _, second = text.rpartition("-")
    return _number(first or "0"), _number(second)


Parsers = Mapping[str, Callable[[str], object]]

_ONE_REQUEST: Parsers = {"agent": str, "number": _number, "msgid": str}

PARSERS: Mapping[str, Parsers] = {
    "REQUESTS": {
        "agent": str,
        "state": _states,
        "since": _seconds,
        "msgid": str,
        "number": _number,
        "polls": _yes,
        "jobs": _yes,
        "denied": _yes,
        "after_serial": _number,
        "limit": _limit,
        "cursor": _pair,
    },
    "REQUESTCOUNTS": {"agent": str, "since": _seconds, "jobs": _yes},
    "APPROVALS": {"agent": str, "state": _only_open, "limit": _limit, "cursor": _number},
    "AGENTS": {"agent": str, "limit": _limit, "cursor": str},
    "STEPS": {
        **_ONE_REQUEST,
        "after": _number,
        "kind": StepKind,
        "last": _number,
        "limit": _limit,
        "cursor": _pair,
    },
    "DIFFS": {**_ONE_REQUEST, "limit": _limit, "cursor": _pair},
    "TASKS": {
        "server": str,
        "number": _number,
        "state": _task_states,
        "since": _seconds,
        "limit": _limit,
        "cursor": _number,
    },
    "SUBSCRIBE": _ONE_REQUEST,
    "UNSUBSCRIBE": _ONE_REQUEST,
}


def read_options(message: Message) -> dict[str, Any]:
    """Raises `Fail`."""
    parsers, options = PARSERS[message.command], {}
    for word in " ".join(message.params).split():
        key, _, value = word.partition("=")
        if key not in parsers or not value:
            raise _invalid(message, word, f"Expected key=value; the keys are {', '.join(parsers)}")
        try:
            options[key] = parsers[key](value)
        except ValueError:
            raise _invalid(message, word, f"{key} cannot have that value") from None
    return options


def _invalid(message: Message, word: str, why: str) -> Fail:
    return Fail(message.command, "INVALID_PARAMS", word, text=why)
