"""The unit of work, the states that it passes through, and the reasons for them."""

from dataclasses import dataclass
from enum import StrEnum

from culture.harness.places import Address, Place
from culture.harness.requests.chains import Chain
from culture.protocol.names import fold


class Kind(StrEnum):
    """What made a request."""

    MENTION = "mention"
    DM = "dm"
    POLL = "poll"


class State(StrEnum):
    """How far a request has come."""

    QUEUED = "queued"
    WORKING = "working"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    REFUSED = "refused"


class Reason(StrEnum):
    """Why a request is in its state."""

    # It has not begun.
    BEHIND = "behind"
    ASLEEP = "asleep"
    BACKEND = "backend"
    COMPACTING = "compacting"
    DIRECTORY = "directory"
    # It has begun, and waits. Only the wait for a usage limit outlives the daemon.
    USAGE_LIMIT = "usage_limit"
    APPROVAL = "approval"
    ANSWER = "answer"
    # It has ended.
    NOT_ALLOWED = "not_allowed"
    QUEUE_FULL = "queue_full"
    BUDGET = "budget"
    LOOP = "loop"
    DEADLOCK = "deadlock"
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    ERROR = "error"
    CRASHED = "crashed"
    AGENT_STOPPED = "agent_stopped"
    NOTHING_TO_SAY = "nothing_to_say"
    MERGED = "merged"
    UNDELIVERED = "undelivered"


_ENDINGS = {State.DONE, State.FAILED, State.CANCELLED, State.INTERRUPTED}
NEXT_STATES = {
    # Lines pasted late are done, with no turn of their own, once steered into a running one.
    State.QUEUED: {State.WORKING, State.REFUSED, State.CANCELLED, State.DONE},
    State.WORKING: {State.WAITING, *_ENDINGS},
    State.WAITING: {State.WORKING, State.REFUSED, *_ENDINGS},
    State.DONE: set(),
    # These four can be retried, on an owner's word.
    State.FAILED: {State.QUEUED},
    State.CANCELLED: {State.QUEUED},
    State.INTERRUPTED: {State.QUEUED},
    State.REFUSED: {State.QUEUED},
}
OPEN_STATES = (State.QUEUED, State.WORKING, State.WAITING)
RETRIABLE = tuple(state for state, after in NEXT_STATES.items() if State.QUEUED in after)

# What a waiting request waits for, in words.
AWAITED = {
    Reason.USAGE_LIMIT: "the usage limit",
    Reason.APPROVAL: "approval",
    Reason.ANSWER: "an answer",
    Reason.DIRECTORY: "its working directory",
}


class WrongState(Exception):
    """A fault in the daemon: a request cannot go from its state to the one that was asked for."""


@dataclass(frozen=True)
class Ending:
    """How a request ends when it has no answer."""

    state: State
    reason: Reason
    detail: str


@dataclass(frozen=True)
class Request:
    """A mention, a DM or a poll, and all that the ledger knows of it."""

    msgid: str
    kind: Kind
    place: Place
    target: str  # The channel; for a DM, its author's nick.
    text: str
    chain: Chain
    author: str = ""
    account: str | None = None
    identity: str = ""
    from_person: bool = False
    awaited: bool = False  # It is a question, and another agent's turn waits for the answer.
    thread: str = ""  # Of the target, if it was asked in one.
    trace: str = ""  # The trace context that messages about it carry.
    number: int = 0  # What people call it; given by the store.
    state: State = State.QUEUED
    reason: Reason | None = None
    detail: str = ""  # The reason in words. It is only ever shown.
    not_before: float = 0  # Held until then: a paste is still arriving, or a usage limit holds.
    limit_hits: int = 0
    told: Reason | None = None  # The last cause of delay that its author was told.
    pasting_until: float = 0  # Its author's lines until then, by the server's clock, belong to it.
    follows: int | None = None  # The request whose paste this is the rest of.
    changed_at: float = 0

    def is_by(self, identity: str) -> bool:
        return bool(identity) and identity == self.identity

    def is_in(self, channel: str) -> bool:
        return self.kind is not Kind.DM and fold(channel) == fold(self.target)

    @property
    def is_held_by_limit(self) -> bool:
        return self.reason is Reason.USAGE_LIMIT

    @property
    def author_address(self) -> Address:
        """Where a DM reaches its author, and nobody else."""
        return Address(self.account or self.author, self.identity)

    @property
    def address(self) -> Address:
        """Where to send what is said about it."""
        if self.kind is Kind.DM:
            return self.author_address
        return Address(self.target, self.place.token)

    @property
    def label(self) -> str:
        """What an alert calls it. Of a private request, that is the number alone."""
        if not self.place.is_open:
            return f"request {self.number}"
        if self.kind is Kind.POLL:
            return f"a poll of {self.target}"
        return f"request {self.number} from {self.author} in {self.target}"
