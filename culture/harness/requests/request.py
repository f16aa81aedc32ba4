"""The unit of work, the states that it passes through, and the reasons for them."""

from dataclasses import dataclass, field

from culture.harness.places import Address, Place
from culture.harness.requests.chains import Chain
from culture.protocol.names import fold
from culture.protocol.steps import Changes
from culture.protocol.tasks import Job
from culture.protocol.work import HOLDS, Kind, Reason, Spending, State

_ENDINGS = {State.DONE, State.FAILED, State.CANCELLED, State.INTERRUPTED}
NEXT_STATES = {
    # Lines pasted late are done, with no turn of their own, once steered into a running one.
    # One that the server says was begun before is interrupted.
    State.QUEUED: {State.WORKING, State.REFUSED, State.CANCELLED, State.DONE, State.INTERRUPTED},
    State.WORKING: {State.WAITING, *_ENDINGS},
    State.WAITING: {State.WORKING, State.REFUSED, *_ENDINGS},
    State.DONE: set(),
    # These four can be retried, on an owner's word.
    State.FAILED: {State.QUEUED},
    State.CANCELLED: {State.QUEUED},
    State.INTERRUPTED: {State.QUEUED},
    State.REFUSED: {State.QUEUED},
}

# What a waiting request waits for, in words.
AWAITED = {
    Reason.PROVIDER_DOWN: "its provider",
    Reason.USAGE_LIMIT: "the usage limit",
    Reason.NEEDS_PERSON: "a person to mend its set-up",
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
    """A mention, a DM, a poll or a job, and all that the ledger knows of it."""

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
    for_owner: bool = False  # It had an owner's rights when it came, and so an owner's room.
    deferred: bool = False  # It is past its author's share, and waits for the others.
    awaited: bool = False  # It is a question, and another agent's turn waits for the answer.
    thread: str = ""  # Of the target, if it was asked in one.
    trace: str = ""  # The trace context that messages about it carry.
    job: Job | None = None  # What the backlog wants done, if it is of the kind `TASK`.
    number: int = 0  # What people call it; given by the store.
    state: State = State.QUEUED
    reason: Reason | None = None
    detail: str = ""  # The reason in words. It is only ever shown.
    not_before: float = (
        0  # Held until this wall time: a paste is still arriving, or its provider is awaited.
    )
    limit_hits: int = 0  # Its holds in a row for the present reason.
    cure: str = ""  # What would end the present hold.
    # If it brings back another agent's answer: the msgid of the request that handed the work over.
    continues: str = ""
    told: Reason | None = None  # The last cause of delay that its author was told.
    pasting_until: float = 0  # Its author's lines until then, by the server's clock, belong to it.
    follows: int | None = None  # The request whose paste this is the rest of.
    attempt: int = 1  # Rises each time that it is to be begun again.
    serial: int = 0  # Of its last report to the server; 0 if the server is still to be told.
    asked_at: float = 0
    began_at: float | None = None
    changed_at: float = 0
    # These three are totals over all its attempts.
    seconds: float = 0
    spent: Spending = field(default_factory=Spending)
    denied: int = 0
    steps: int = 0  # The index of the last step in its record.
    changes: Changes | None = None  # To files, over all its attempts.
    answer_key: str = ""  # Of its answer, in the outbox.

    def is_by(self, identity: str) -> bool:
        return bool(identity) and identity == self.identity

    def is_in(self, channel: str) -> bool:
        return self.kind is not Kind.DM and fold(channel) == fold(self.target)

    @property
    def is_held(self) -> bool:
        """Whether it waits for its provider, with no turn running."""
        return self.reason in HOLDS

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
