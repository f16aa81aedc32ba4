"""The commands that the daemon takes, and who may give each."""

from typing import NamedTuple

from culture.harness.core.callers import Caller
from culture.ipc import ControlError


class _Entry(NamedTuple):
    usage: str
    for_owners: bool = True


_TABLE = {
    "status": _Entry("!status: what I am doing", for_owners=False),
    "queue": _Entry("!queue: the open requests", for_owners=False),
    "stop": _Entry("!stop [N|all]: end a request; only owners may end another's", for_owners=False),
    "help": _Entry("!help: this list", for_owners=False),
    "steer": _Entry("!steer TEXT: add to the running request"),
    "retry": _Entry("!retry [N]: run again a request that was not done"),
    "approve": _Entry("!approve [ID]: allow what I asked to do"),
    "always": _Entry("!always [ID]: allow exactly that from now on, until !clear"),
    "deny": _Entry("!deny [ID] [reason]: refuse it"),
    "sleep": _Entry("!sleep: queue requests and start none"),
    "wake": _Entry("!wake: take them up again"),
    "compact": _Entry("!compact: summarise my context"),
    "clear": _Entry("!clear: forget the conversation"),
    "digest": _Entry("!digest [12h]: what was done and spent"),
    "reset": _Entry("!reset: try a failing or rate-limited backend again now"),
}
WORDS = frozenset(_TABLE)


def check_command(word: str, caller: Caller) -> None:
    """Raises `ControlError` unless there is such a command, and ``caller`` may give it."""
    if word not in _TABLE:
        raise ControlError(f"there is no command !{word[:40]}; !help lists them")
    if _TABLE[word].for_owners and not caller.owner:
        guest = "" if caller.account else ", and you are not logged in"
        raise ControlError(f"!{word} is for this agent's owners{guest}")


def usage_for(caller: Caller) -> str:
    return "\n".join(each.usage for each in _TABLE.values() if caller.owner or not each.for_owners)
