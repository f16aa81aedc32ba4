"""What two servers say to each other, whatever carries it. Each frame is one JSON object."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from twisted.internet.defer import Deferred

from culture.protocol.files import ID
from culture.server.federation.owners import MAX_OWNERS, NO_OWNERS, OwnerList
from culture.server.federation.wire import checks as c
from culture.server.federation.wire import shapes
from culture.server.store.remote_accounts import MAX_ACCOUNTS

MAX_FRAME_BYTES = 64 * 1024 * 1024
MAX_PEERS = 256
# NATS takes 1 MiB in a message by default, and a call or an answer is never cut into parts.
MAX_CALL_BYTES = 768 * 1024
MAX_CHUNK_BYTES = 256 * 1024


class Pipe(Protocol):
    """A carrier's way to one peer. It may lose, repeat or reorder frames: the core mends that."""

    largest_signal: int  # In bytes.

    def send(self, frame: bytes) -> Deferred[None]:
        """Fires when there is room for the next. It does not fail: the pipe is detached."""

    def signal(self, frame: bytes) -> None:
        """Send what is of use only now. It is never kept for a peer that is away."""

    def give_up(self, reason: str) -> None:
        """The peer has been silent for too long."""


class Cursor(NamedTuple):
    """A place in a server's log. The run tells the log from one that was restored or wiped."""

    run: str
    position: int


@dataclass(frozen=True)
class Heartbeat:
    """The heartbeat, the acknowledgement, and the request to start again, all in one."""

    run: str
    head: int  # The last position that the sender has for anyone.
    have: Cursor | None  # How much of the receiver's log it has.
    ticket: str  # A new one asks for all that follows ``have``, and then the state.
    links: list[str] = field(default_factory=list)
    leaving: bool = False
    owners: OwnerList = NO_OWNERS
    takes_work: bool = False  # Whether the sender keeps the tables of work.
    version: int | None = None  # The highest that it knows of any channel's setting.
    gives_own: bool = False  # Whether the sender gives the receiver `own` trust.


@dataclass(frozen=True)
class Work:
    """Rows of the tables of work, for the sender's own agents."""

    agents: list[Any] = field(default_factory=list)  # Each that the next three lists name.
    requests: list[Any] = field(default_factory=list)
    approvals: list[Any] = field(default_factory=list)
    spending: list[Any] = field(default_factory=list)
    # Set in a whole state, which has every agent, all that is open, and spending from this time.
    since: int | None = None
    steps: list[Any] = field(default_factory=list)
    diffs: list[Any] = field(default_factory=list)
    tasks: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """All that the receiver may see of the sender's log between two cursors."""

    after: Cursor | None
    upto: Cursor
    ticket: str
    events: list[Any] = field(default_factory=list)
    gap: bool = False  # Some of it has been pruned.
    # Events that say how things stand. Those of a whole state also end what they leave out.
    state: list[Any] = field(default_factory=list)
    whole: bool = False
    accounts: dict[str, str] | None = None
    withheld: list[str] = field(default_factory=list)  # The ids of rooms that it does not share.
    owners: OwnerList = NO_OWNERS
    work: Work | None = None
    has_tasks: bool = False  # The sender has a tasks channel, and shares it with the receiver.


@dataclass(frozen=True)
class Passing:
    """An event that is not stored, such as typing."""

    event: Any


@dataclass(frozen=True)
class Call:
    """A command for an `own` peer, to be carried out now or never."""

    id: str
    run: str  # The receiver's, as the sender last heard.
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """What came of a `Call`."""

    id: str
    result: dict[str, Any] = field(default_factory=dict)
    refusal: tuple[str, str] | None = None  # A code, and a sentence for people.
    head: Cursor | None = None  # What the call changed is in the sender's log up to here.


@dataclass(frozen=True)
class Want:
    """A request for a part of a file. The message that carries it is the right to have it."""

    msgid: str
    file: str
    offset: int
    length: int


@dataclass(frozen=True)
class Chunk:
    """The answer to a `Want`. With no data, the sender is itself still waiting for the file."""

    file: str
    offset: int
    data: bytes = b""
    refused: bool = False  # The file is gone, or is not for the receiver.


Frame = Heartbeat | Batch | Passing | Call | Answer | Want | Chunk

_token = c.matching("[0-9a-f]{0,32}", "a token")
_parcels = c.satisfying(lambda value: isinstance(value, list), "a list")
_call_data = c.any_object(MAX_CALL_BYTES)
_file = c.matching(ID.pattern, "a file's id")


def _chunk_data(value: Any) -> bytes:
    try:
        data = b64decode(value, validate=True)
    except (TypeError, ValueError):
        raise c.Malformed("expected base64") from None
    c.require(len(data) <= MAX_CHUNK_BYTES, f"expected up to {MAX_CHUNK_BYTES} bytes")
    return data


def _cursor(value: Any) -> Cursor:
    return Cursor(*c.row(_token, c.whole())(value))


def _owners(value: Any) -> OwnerList:
    version, names = c.row(c.whole(), c.listed(shapes.nick, MAX_OWNERS))(value)
    return OwnerList(version, tuple(names))


def _work(value: Any) -> Work:
    lists = dict.fromkeys(("agents", "requests", "approvals", "spending"), _parcels)
    for_own = dict.fromkeys(("steps", "diffs", "tasks"), _parcels)
    return Work(**c.fields(lists, since=c.optional(c.whole()), **for_own)(value))


_TYPES: dict[str, tuple[type[Frame], c.Check]] = {
    "pulse": (
        Heartbeat,
        c.fields(
            {"run": _token, "head": c.whole(), "have": c.optional(_cursor), "ticket": _token},
            links=c.listed(shapes.server, MAX_PEERS),
            leaving=c.flag,
            takes_work=c.flag,
            gives_own=c.flag,
            version=c.optional(c.whole()),
            owners=_owners,
        ),
    ),
    "batch": (
        Batch,
        c.fields(
            {"after": c.optional(_cursor), "upto": _cursor, "ticket": _token},
            events=_parcels,
            gap=c.flag,
            state=_parcels,
            whole=c.flag,
            accounts=c.optional(c.mapped(shapes.nick, shapes.identity, MAX_ACCOUNTS)),
            withheld=c.listed(c.line(100), 2**20),
            owners=_owners,
            work=c.optional(_work),
            has_tasks=c.flag,
        ),
    ),
    "passing": (Passing, c.fields({"event": lambda value: value})),
    "call": (
        Call,
        c.fields({"id": _token, "run": _token, "name": c.line(32), "arguments": _call_data}),
    ),
    "answer": (
        Answer,
        c.fields(
            {"id": _token},
            result=_call_data,
            refusal=c.optional(c.row(c.matching("[A-Z_]{1,32}", "a code"), c.line(4096))),
            head=c.optional(_cursor),
        ),
    ),
    "want": (
        Want,
        c.fields(
            {
                "msgid": shapes.msgid,
                "file": _file,
                "offset": c.whole(),
                "length": c.whole(MAX_CHUNK_BYTES),
            }
        ),
    ),
    "chunk": (
        Chunk,
        c.fields({"file": _file, "offset": c.whole()}, data=_chunk_data, refused=c.flag),
    ),
}
_TYPE = c.fields({"type": c.line(16, _TYPES.__contains__, "a type of frame")})
_NAMES = {kind: name for name, (kind, _) in _TYPES.items()}


def encode(frame: Frame) -> bytes:
    """One line of ASCII."""
    named = {"type": _NAMES[type(frame)], **vars(frame)}
    if work := named.pop("work", None):
        named["work"] = vars(work)
    if isinstance(frame, Chunk):
        named["data"] = b64encode(frame.data).decode()
    return json.dumps(named, separators=(",", ":")).encode()


def decode(data: bytes) -> Frame:
    """Raises `Malformed`."""
    try:
        named = json.loads(data, parse_constant=int)
    except (ValueError, RecursionError):
        raise c.Malformed("a frame is not JSON") from None
    kind, check = _TYPES[_TYPE(named)["type"]]
    return kind(**check(named))
