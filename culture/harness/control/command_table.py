"""The commands that the daemon takes, and who may give each."""

from enum import Enum, auto
from typing import NamedTuple

from culture.harness.control.authority import Caller
from culture.ipc import ControlError


class _For(Enum):
    ANYONE = auto()
    OWNERS = auto()
    OWNERS_IN_PERSON = auto()  # Never a model, even during an owner's request.


class _Entry(NamedTuple):
    usage: str
    who: _For = _For.OWNERS


_TABLE = {
    "status": _Entry("!status: what I am doing", _For.ANYONE),
    "queue": _Entry("!queue: the open requests", _For.ANYONE),
    "stop": _Entry("!stop [N|all]: end a request; only owners may end another's", _For.ANYONE),
    "show": _Entry("!show [N]: the steps of a request, for its asker and owners", _For.ANYONE),
    "diff": _Entry("!diff [N]: what it changed in files", _For.ANYONE),
    "help": _Entry("!help: this list", _For.ANYONE),
    "model": _Entry(
        "!model [NAME]: the model of the session here; owners may change it", _For.ANYONE
    ),
    "steer": _Entry("!steer TEXT: add to the running request"),
    "retry": _Entry("!retry [N]: run again a request that was not done"),
    "undo": _Entry(
        "!undo [N]: take back a request's changes to files, or put them back", _For.OWNERS_IN_PERSON
    ),
    "task": _Entry("!task TEXT: add a task for me, to be done in a checkout of its own"),
    "tasks": _Entry("!tasks [list|show|diff|retry|stop|drop|accept] [N...|all]: the backlog"),
    "approve": _Entry("!approve [ID]: allow what I asked to do", _For.OWNERS_IN_PERSON),
    "always": _Entry(
        "!always [ID]: allow exactly that from now on; with nothing open, list what is allowed",
        _For.OWNERS_IN_PERSON,
    ),
    "revoke": _Entry("!revoke N|all: take back an !always"),
    "deny": _Entry("!deny [ID] [reason]: refuse it"),
    "sleep": _Entry("!sleep: queue requests and start none"),
    "wake": _Entry("!wake: take them up again"),
    "compact": _Entry("!compact [PLACE|all]: summarise the context of the session here"),
    "clear": _Entry("!clear [PLACE|all]: forget the conversation of the session here"),
    "digest": _Entry("!digest [12h]: what was done and spent"),
    "reset": _Entry("!reset: try a failing or rate-limited backend again now"),
}
WORDS = frozenset(_TABLE)


def check_command(word: str, caller: Caller) -> None:
    """Raises `ControlError` unless there is such a command, and ``caller`` may give it."""
    if word not in _TABLE:
        raise ControlError(f"there is no command !{word[:40]}; !help lists them")
    if _TABLE[word].who is _For.OWNERS_IN_PERSON and caller.is_model:
        what = "an undo is" if word == "undo" else "approvals are"
        raise ControlError(f"{what} for people, and this comes from an agent's session")
    if _TABLE[word].who is not _For.ANYONE and not caller.owner:
        guest = ", and you are not logged in" if caller.is_guest else ""
        raise ControlError(f"!{word} is for this agent's owners{guest}")


def usage_for(caller: Caller) -> str:
    usable = (each for each in _TABLE.values() if caller.owner or each.who is _For.ANYONE)
    return "\n".join(each.usage for each in usable)
