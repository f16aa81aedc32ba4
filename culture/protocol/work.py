"""What an agent reports of its work, as typed records that travel as JSON in one tag."""

import json
import operator
from collections.abc import Mapping
from dataclasses import MISSING, asdict, astuple, dataclass, fields, is_dataclass, replace
from enum import Enum, StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from culture.protocol.extensions import DATA
from culture.protocol.splitting import as_text
from culture.protocol.steps import Changes, DiffReport, PlanItem, StepKind, StepState
from culture.protocol.tags import format_tags
from culture.protocol.tasks import TaskReport, Workplace

T = TypeVar("T")

# IRC allows a client 4,094 bytes of tags, and a label needs some of them.
MAX_REPORT_BYTES = 3900
# A chat message has other tags too.
_MAX_CHAT_DATA_BYTES = 2500
_LARGEST_NUMBER = 2**53


class Kind(StrEnum):
    """What made a request."""

    MENTION = "mention"
    DM = "dm"
    POLL = "poll"
    TASK = "task"  # A job from the backlog.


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


OPEN_STATES = (State.QUEUED, State.WORKING, State.WAITING)
RETRIABLE = (State.FAILED, State.CANCELLED, State.INTERRUPTED, State.REFUSED)


class Reason(StrEnum):
    """Why a request is in its state."""

    # It has not begun.
    BEHIND = "behind"
    ASLEEP = "asleep"
    BACKEND = "backend"
    COMPACTING = "compacting"
    DIRECTORY = "directory"
    ATTACHED = "attached"
    STORAGE = "storage"
    # It has begun, and waits. The waits for its provider, in `HOLDS`, outlive the daemon.
    PROVIDER_DOWN = "provider_down"
    USAGE_LIMIT = "usage_limit"
    NEEDS_PERSON = "needs_person"
    APPROVAL = "approval"
    ANSWER = "answer"
    # It has ended.
    NOT_ALLOWED = "not_allowed"
    QUEUE_FULL = "queue_full"
    BUDGET = "budget"
    LOOP = "loop"
    DEADLOCK = "deadlock"
    STOPPED = "stopped"
    WITHDRAWN = "withdrawn"
    TIMED_OUT = "timed_out"
    ERROR = "error"
    CRASHED = "crashed"
    AGENT_STOPPED = "agent_stopped"
    NOTHING_TO_SAY = "nothing_to_say"
    MERGED = "merged"
    UNDELIVERED = "undelivered"


HOLDS = (Reason.PROVIDER_DOWN, Reason.USAGE_LIMIT, Reason.NEEDS_PERSON)


class Verdict(StrEnum):
    """How an approval stands."""

    OPEN = "open"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Activity(StrEnum):
    """An agent's state, in one word."""

    WORKING = "working"
    WAITING = "waiting"
    BROKEN = "broken"
    SLEEPING = "sleeping"
    STARTING = "starting"
    IDLE = "idle"
    RESTING = "resting"


@dataclass(frozen=True)
class Spending:
    """Turns, tokens and cost, over some span of time."""

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0

    @property
    def tokens(self) -> int:
        """Cached tokens cost a fraction of the others, and would swamp them."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(*map(operator.add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        turns = "1 turn" if self.turns == 1 else f"{self.turns} turns"
        cost = f", ${self.cost:.2f}" if self.cost else ""
        return f"{turns}, {self.tokens:,} tokens (and {self.cached_tokens:,} cached){cost}"


@dataclass(frozen=True)
class RequestReport:
    """A request as it stands. Its text, and its answer's, are in the server's history."""

    msgid: str  # Of the message that made it. A poll has one of its own.
    number: int
    kind: Kind
    target: str  # The channel; for a DM, the asker's nick.
    state: State
    serial: int = 0  # Counts the agent's reports, so that a later one is known from a resend.
    attempt: int = 1  # Rises each time that it is to be begun again.
    asker: str = ""
    identity: str = ""  # The asker's.
    private: bool = False  # It was made in a DM or a private channel.
    reason: str = ""  # A `Reason`. A newer agent may give others.
    detail: str = ""  # The reason in words. It can quote the request.
    asked_at: float = 0
    began_at: float | None = None
    changed_at: float = 0
    seconds: float = 0  # The time that its turns took.
    spent: Spending = Spending()
    denied: int = 0  # How many of its actions were denied.
    changes: Changes | None = None  # None if no snapshots were taken.
    answer_key: str = ""  # The key under which its answer was sent.
    # The last message that the agent had read, and that message's time.
    heard: str = ""
    heard_at: float = 0
    held_until: float = 0  # When it is tried again, if its reason is one of `HOLDS`.
    question_msgid: str = ""  # Of the question to a person for whose answer it waits.


@dataclass(frozen=True)
class Choice:
    """One answer that the model suggests."""

    label: str
    description: str = ""


@dataclass(frozen=True)
class Choices:
    """A question and its suggested answers, for clients that show them as buttons."""

    text: str
    choices: tuple[Choice, ...]
    several: bool = False  # More than one may be chosen.


@dataclass(frozen=True)
class ApprovalReport:
    """An action that waits for an owner, or has stopped waiting."""

    id: str
    request: str  # The request's msgid.
    verdict: Verdict
    action: str
    characters: int  # Of the whole action, which may have been cut to fit.
    serial: int = 0
    asked_at: float = 0
    expires_at: float = 0
    by: str = ""  # Who gave the verdict.


@dataclass(frozen=True)
class StepReport:
    """One step of a request's record. A later report with its attempt and index replaces it."""

    request: str  # The request's msgid.
    attempt: int
    index: int  # From 1, and on through later attempts.
    kind: StepKind
    state: StepState = StepState.DONE
    tool: str = ""
    text: str = ""  # The words, the command or the action. A long one loses its middle.
    output: str = ""  # Its head and its tail.
    characters: int = 0  # Of the whole output.
    by: str = ""  # Who approved, denied, steered or undid.
    began_at: float = 0
    seconds: float = 0
    plan: tuple[PlanItem, ...] = ()
    spent: Spending | None = None
    changes: Changes | None = None


@dataclass(frozen=True)
class StatusReport:
    """What an agent is doing, in terms that anyone on the network may read."""

    activity: Activity
    summary: str
    reason: str = ""  # A `Reason`, if the agent waits or cannot work.
    problem: str = ""
    cure: str = ""
    until: float | None = None
    request: int | None = None  # The number of the one that it is working on.
    queued: int = 0
    backend: str = ""
    model: str = ""
    owners: tuple[str, ...] = ()  # The folded accounts that may command it.
    pid: int = 0
    broken_since: float | None = None


@dataclass(frozen=True)
class SpendingReport:
    """All that an agent has spent in one hour, the supervisor's share included."""

    hour: int  # When the hour began, in seconds since the epoch.
    day: str  # The date on the agent's machine, such as 2027-01-15.
    spent: Spending


@dataclass(frozen=True)
class LastReport:
    """How far an agent's reports have come, as the server tells its daemon at each login."""

    serial: int = 0
    heard: str = ""
    heard_at: float = 0


Report = (
    RequestReport
    | ApprovalReport
    | StepReport
    | DiffReport
    | StatusReport
    | SpendingReport
    | TaskReport
    | Workplace
)
REPORT_TYPES: Mapping[str, type[Report]] = {
    "REQUEST": RequestReport,
    "APPROVAL": ApprovalReport,
    "STEP": StepReport,
    "DIFF": DiffReport,
    "STATUS": StatusReport,
    "SPENDING": SpendingReport,
    "TASK": TaskReport,
    "WORKPLACE": Workplace,
}


def type_name(report: Report) -> str:
    return next(name for name, kind in REPORT_TYPES.items() if isinstance(report, kind))


def data_tag(value: object) -> dict[str, str]:
    """A record, or any other JSON object, as the tag that carries it."""
    plain = asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
    return {DATA: as_text(json.dumps(plain, ensure_ascii=False, separators=(",", ":")))}


def chat_tag(name: str, value: object) -> dict[str, str]:
    """A record as a tag of a chat message. It is empty if the record is too long for that."""
    tags = {name: data_tag(value)[DATA]}
    return tags if len(format_tags(tags).encode()) <= _MAX_CHAT_DATA_BYTES else {}


def data_in(tags: Mapping[str, str]) -> dict[str, Any]:
    """The JSON object that a line carries. Raises `ValueError`."""
    try:
        value = json.loads(tags.get(DATA, ""))
    except RecursionError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(f"the tag {DATA} must hold a JSON object")
    return value


def fits(report: object) -> bool:
    return len(format_tags(data_tag(report)).encode()) <= MAX_REPORT_BYTES


def fitted(report: T) -> T:
    """``report`` with its longest texts and lists shortened until it fits in a tag."""
    while not fits(report):
        cuttable = {k: v for k, v in vars(report).items() if type(v) in (str, tuple)}
        name = max(cuttable, key=lambda key: len(str(cuttable[key])))
        shorter = cuttable[name][: len(cuttable[name]) * 3 // 4]
        report = replace(report, **{name: shorter})  # type: ignore[type-var]
    return report


def read(kind: type[T], value: object) -> T:
    """A record from its JSON. Unknown fields are ignored. Raises `ValueError`."""
    record: T = _convert(kind, value, kind.__name__)
    return record


def _convert(kind: Any, value: Any, name: str) -> Any:
    if isinstance(kind, UnionType):
        [inner] = [each for each in get_args(kind) if each is not NoneType]
        return None if value is None else _convert(inner, value, name)
    if get_origin(kind) is tuple and isinstance(value, list | tuple):
        return tuple(_convert(get_args(kind)[0], each, name) for each in value)
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        return kind(**_convert_fields(kind, value))
    if isinstance(kind, type) and issubclass(kind, Enum) and value in list(kind):
        return kind(value)
    if kind is str and isinstance(value, str):
        return as_text(value)
    if kind is bool and isinstance(value, bool):
        return value
    is_number = type(value) is int or (kind is float and type(value) is float)
    if kind in (int, float) and is_number and 0 <= value <= _LARGEST_NUMBER:
        return value
    raise ValueError(f"{name} has a value that it cannot have")


def _convert_fields(kind: type, value: dict[str, Any]) -> dict[str, Any]:
    for each in fields(kind):
        if each.default is each.default_factory is MISSING and each.name not in value:
            raise ValueError(f"{each.name} is missing")
    types = _types_of(kind)
    return {name: _convert(types[name], value[name], name) for name in types if name in value}


@cache
def _types_of(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
