"""What a script can have the model do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from twisted.internet.defer import Deferred, succeed

from culture.scripted_model.request import ModelRequest


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Shell:
    """Run a command with the program's own shell tool, after saying ``text``."""

    command: str
    text: str = ""


@dataclass(frozen=True)
class WriteFile:
    """Make a file of whole lines, with the program's own tool for that. The path is absolute."""

    path: str
    content: str


@dataclass(frozen=True)
class CallTool:
    """Call a tool by its plain name, after saying ``text``."""

    name: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    text: str = ""


@dataclass(frozen=True)
class Fail:
    """An error from the provider. ``details`` are added to its error object."""

    status: int
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class UsageLimit:
    """The provider's own way of saying that nothing can be spent for ``seconds``."""

    seconds: int = 3600


@dataclass(frozen=True)
class Overflow:
    """The provider's own way of saying that the context is full."""


class Hang:
    """Answer nothing until released."""

    def __init__(self) -> None:
        self.reached = False
        self._reply: Reply | None = None
        self._waiting: list[Deferred[Reply]] = []

    def release(self, reply: "Reply") -> None:
        """Give ``reply`` to every request that hangs here, now or later."""
        self._reply = reply
        while self._waiting:
            self._waiting.pop().callback(reply)

    def when_released(self) -> "Deferred[Reply]":
        self.reached = True
        if self._reply is not None:
            return succeed(self._reply)
        self._waiting.append(Deferred())
        return self._waiting[-1]


Reply = Say | Shell | WriteFile | CallTool | Fail | UsageLimit | Overflow | Hang

# Programs retry, and make requests of their own: choose by content, never by counting calls.
Script = Callable[[ModelRequest], Reply]


def steps(*replies: Reply) -> Script:
    """A script for a turn: the first reply, then the next after each tool's result."""
    return lambda request: replies[min(len(request.results), len(replies) - 1)]
