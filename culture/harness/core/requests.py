"""The unit of work, and the states that it passes through."""

from dataclasses import dataclass
from enum import StrEnum

from culture.harness.core.chains import Chain
from culture.protocol.names import fold


class Kind(StrEnum):
    MENTION = "mention"
    DM = "dm"
    POLL = "poll"


class State(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    REFUSED = "refused"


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
OPEN = (State.QUEUED, State.WORKING, State.WAITING)
RETRIABLE = tuple(state for state, after in NEXT_STATES.items() if State.QUEUED in after)

# The one reason for waiting that outlives the daemon: no turn is running meanwhile.
USAGE_LIMIT = "the usage limit"


class WrongState(Exception):
    """Our fault: a request cannot go from where it is to there."""


@dataclass(frozen=True)
class Request:
    msgid: str
    kind: Kind
    author: str
    account: str | None
    target: str  # The channel; for a DM, its author's nick.
    text: str
    chain: Chain
    thread: str = ""  # Of the target, if it was asked in one.
    trace: str = ""  # The trace context that messages about it carry.
    number: int = 0  # What people call it; given by the ledger.
    state: State = State.QUEUED
    reason: str = ""  # Why it is in that state.
    not_before: float = 0  # Held until then: a paste is still arriving, or a usage limit holds.
    limit_hits: int = 0
    told: str = ""  # The last kind of delay that its author was told about.
    pasting_until: float = 0  # Its author's lines until then, by the server's clock, belong to it.
    follows: int | None = None  # The request whose paste this is the rest of.
    changed_at: float = 0

    def is_by(self, nick: str, account: str | None) -> bool:
        """Only a guest is known by the nick."""
        return account == self.account and (account is not None or fold(nick) == fold(self.author))

    @property
    def reply_nick(self) -> str:
        """An account's name still reaches its owner when the nick is dropped, or another's."""
        return self.account or self.author

    @property
    def address(self) -> str:
        """Where to send what is said about it."""
        return self.reply_nick if self.kind is Kind.DM else self.target

    @property
    def origin(self) -> str:
        """Who asked and where, without what they said."""
        if self.kind is Kind.POLL:
            return f"a poll of {self.target}"
        place = "a DM" if self.kind is Kind.DM else self.target
        return f"request {self.number} from {self.author} in {place}"
