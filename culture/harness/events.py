"""What one part of the daemon tells the others."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from culture.harness.chat.outgoing import Outgoing
from culture.harness.oversight.schedule import Phase
from culture.harness.places import Place
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.chores import Chore
from culture.protocol.work import Spending, StatusReport

E = TypeVar("E")


@dataclass(frozen=True)
class ConnectionChanged:
    """The agent has read all that it missed, or has lost its server."""

    online: bool


@dataclass(frozen=True)
class OwnersChanged:
    """The server has made an account an owner, or has taken that back."""

    account: str


@dataclass(frozen=True)
class SeatChanged:
    """The agent has got into a channel, or has been put out of one."""

    channel: str


@dataclass(frozen=True)
class NewsHeard:
    """A channel has a line that is worth a poll."""

    channel: str


@dataclass(frozen=True)
class RequestChanged:
    """A request was added, or has a new state or a new time to start."""

    request: Request


@dataclass(frozen=True)
class PromptPending:
    """A request is on its way to a running program or, with False, no longer is."""

    is_pending: bool


@dataclass(frozen=True)
class JobCalledOff:
    """The request of a job is to end now, whichever of its phases is running."""

    request: Request
    ending: Ending


@dataclass(frozen=True)
class TaskThreadChanged:
    """Someone has written in the thread of a task, so the task may have a new note."""

    task: int


@dataclass(frozen=True)
class TurnProgressed:
    """The model has begun or ended a tool call, or a wait for another agent."""

    request: Request


@dataclass(frozen=True)
class ChoreChanged:
    """A chore was asked for, begun or ended."""

    chore: Chore


@dataclass(frozen=True)
class ProgramChanged:
    """A session's program is starting, is ready, has ended, or may be tried again."""

    place: Place


@dataclass(frozen=True)
class DirectoryChanged:
    """Another agent is ahead in the working directory or, with None, nobody is any more."""

    ahead: str | None


@dataclass(frozen=True)
class CheckpointsRecovered:
    """What the last run's turn changed in files is known now, or cannot be known."""


@dataclass(frozen=True)
class BackendReset:
    """An owner has asked for the backend and its provider to be tried again now."""


@dataclass(frozen=True)
class SleepChanged:
    """The agent has fallen asleep or woken."""

    phase: Phase


@dataclass(frozen=True)
class Spent:
    """A turn was begun, or a program reported what it has used."""

    spending: Spending


@dataclass(frozen=True)
class StorageChanged:
    """The ledger cannot be written, for this reason; or, with None, it can again."""

    fault: str | None


@dataclass(frozen=True)
class StatusPublished:
    """The agent's status was worked out afresh, and others have been shown it."""

    status: StatusReport


@dataclass(frozen=True)
class OutboxEmptied:
    """The server has stored all that the agent had to say."""


@dataclass(frozen=True)
class MessageRefused:
    """The server will never deliver a message."""

    message: Outgoing


class Events:
    """
    Hands each event to those who subscribed to its type.

    An event may be published inside a transaction, so a subscriber that starts work or writes to
    the network does so from a `Timer`.
    """

    def __init__(self) -> None:
        self._subscribers: dict[type, list[Callable[[Any], object]]] = defaultdict(list)

    def subscribe(self, kind: type[E], subscriber: Callable[[E], object]) -> None:
        self._subscribers[kind].append(subscriber)

    def publish(self, event: object) -> None:
        for subscriber in self._subscribers[type(event)]:
            subscriber(event)
