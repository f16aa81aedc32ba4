"""The table of requests."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, astuple, replace
from typing import Any, NamedTuple

from culture.harness.places import Place
from culture.harness.requests.chains import Chain
from culture.harness.requests.request import NEXT_STATES, Request, WrongState
from culture.harness.store.database import Database
from culture.protocol.chat import Chat
from culture.protocol.steps import Changes
from culture.protocol.tasks import Job
from culture.protocol.work import OPEN_STATES, Kind, Reason, Spending, State, read


def _among(states: Collection[State]) -> str:
    return f"state IN ({', '.join(repr(state.value) for state in states)})"


_OPEN = _among(OPEN_STATES)
# Jobs have a lane of their own, and are no part of the queue.
_NO_JOB = "kind != 'task'"
_IN_QUEUE = f"{_OPEN} AND {_NO_JOB}"
# A request that has begun goes before those that have not.
_IN_ORDER = "ORDER BY state = 'queued', deferred, number"


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    """Fields of a request, as the table holds them."""
    columns = dict(values)
    if chain := columns.pop("chain", None):
        columns |= {f"chain_{name}": value for name, value in vars(chain).items()}
    if "place" in columns:
        columns["place"] = columns["place"].key
    if "spent" in columns:
        columns["spent"] = json.dumps(astuple(columns["spent"]))
    if columns.get("changes") is not None:
        columns["changes"] = json.dumps(astuple(columns["changes"]))
    if columns.get("job"):
        columns["job"] = json.dumps(asdict(columns["job"]))
    if "told" in columns:
        columns["told"] = columns["told"] or ""
    return columns


def _request(row: sqlite3.Row) -> Request:
    values = dict(row)
    kind = Kind(row["kind"])
    name = (row["account"] or row["author"]) if kind is Kind.DM else row["target"]
    values.update(
        kind=kind,
        chain=Chain(*(values.pop(f"chain_{part}") for part in ("root", "hops", "account"))),
        place=Place.from_key(row["place"], name),
        state=State(row["state"]),
        reason=Reason(row["reason"]) if row["reason"] else None,
        told=Reason(row["told"]) if row["told"] else None,
        spent=Spending(*json.loads(row["spent"])),
        changes=Changes(*json.loads(row["changes"])) if row["changes"] else None,
        job=read(Job, json.loads(row["job"])) if row["job"] else None,
        from_person=bool(row["from_person"]),
        for_owner=bool(row["for_owner"]),
        deferred=bool(row["deferred"]),
        awaited=bool(row["awaited"]),
    )
    return Request(**values)


class RequestTable:
    """Every request that is open, or was closed within the retention."""

    class Census(NamedTuple):
        """How many requests are open: in all, not for owners, and of one author."""

        total: int
        of_others: int
        own: int
        deferred: int  # Of that author's.

    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._execute = database.execute

    def add(self, request: Request) -> Request:
        request = replace(request, asked_at=self._now(), changed_at=self._now())
        row = _columns(vars(request) | {"number": request.number or None})
        query = f"INSERT INTO requests ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        return replace(request, number=self._execute(query, row).lastrowid or 0)

    def update(self, request: Request, **changes: Any) -> Request:
        row = _columns(changes)
        assignments = ", ".join(f"{name} = :{name}" for name in row)
        query = f"UPDATE requests SET {assignments} WHERE number = :number"
        self._execute(query, row | {"number": request.number})
        return replace(request, **changes)

    def extend(self, request: Request, lines: str) -> None:
        query = "UPDATE requests SET text = text || ? WHERE number = ?"
        self._execute(query, (f"\n{lines}", request.number))

    def move(self, request: Request, state: State, **changes: Any) -> Request:
        """Raises `WrongState` unless the stored request can go to ``state``."""
        [request] = self._select("number = ?", request.number)
        if state not in NEXT_STATES[request.state]:
            raise WrongState(f"request {request.number} is {request.state}, so cannot be {state}")
        return self.update(request, state=state, changed_at=self._now(), **changes)

    def add_to_totals(self, request: Request, **amounts: Any) -> None:
        """Add to its ``seconds``, ``spent`` or ``denied``."""
        if stored := self.find(request.number):
            totals = {name: getattr(stored, name) + amount for name, amount in amounts.items()}
            self.update(stored, **totals)

    def with_msgid(self, msgid: str) -> Request | None:
        return self._first("msgid = ?", msgid)

    def find(self, number: int) -> Request | None:
        return self._first("number = ?", number)

    def open(self) -> list[Request]:
        return self._select(f"{_OPEN} ORDER BY number")

    def open_jobs(self) -> list[Request]:
        return self._select(f"{_OPEN} AND kind = 'task' ORDER BY number")

    def next(self) -> Request | None:
        return self._first(f"{_IN_QUEUE} {_IN_ORDER}")

    def next_of_each_place(self) -> Iterator[Request]:
        """The first open request of each place, in the order in which they are to run."""
        first: dict[str, int] = {}
        for place, number in self._execute(
            f"SELECT place, number FROM requests WHERE {_IN_QUEUE} {_IN_ORDER}"
        ):
            first.setdefault(place, number)
        return filter(None, map(self.find, first.values()))

    def begun(self) -> list[Request]:
        return self._select("state IN ('working', 'waiting')")

    def unreported(self, limit: int) -> list[Request]:
        return self._select("serial = 0 ORDER BY number LIMIT ?", limit)

    def mark_unreported(self, after: int, before: int) -> None:
        """The reports between these two serials have not reached the server, and never will."""
        if before > after + 1:
            query = "UPDATE requests SET serial = 0 WHERE serial > ? AND serial < ?"
            self._execute(query, (after, before))

    def has_open_poll(self) -> bool:
        return self._first(f"{_OPEN} AND kind = 'poll'") is not None

    def rest_of(self, request: Request) -> Request | None:
        return self._first("state = 'queued' AND follows = ?", request.number)

    def queued_questions(self) -> list[Request]:
        return self._select("state = 'queued' AND awaited")

    def count(self, *states: State) -> int:
        query = f"SELECT count(*) FROM requests WHERE {_among(states)} AND {_NO_JOB}"
        return int(self._execute(query).fetchone()[0])

    def census(self, identity: str) -> Census:
        counts = self._execute(
            f"""SELECT count(*), total(NOT for_owner), total(identity = :identity),
                       total(identity = :identity AND deferred) FROM requests WHERE {_IN_QUEUE}""",
            {"identity": identity},
        )
        return self.Census(*map(int, counts.fetchone()))

    def ahead_of(self, request: Request) -> int:
        query = f"""SELECT count(*) FROM requests
                    WHERE {_IN_QUEUE} AND ((deferred, number) < (?, ?) OR state != 'queued')"""
        return int(self._execute(query, (request.deferred, request.number)).fetchone()[0])

    def queued_and_not_told(self, *reasons: Reason, place: Place | None = None) -> list[Request]:
        """Those whose author was last told none of these causes of delay."""
        marks = ", ".join("?" * len(reasons))
        return self._select(
            f"state = 'queued' AND told NOT IN ({marks}) AND place = coalesce(?, place) "
            f"AND {_NO_JOB} ORDER BY number",
            *reasons,
            place and place.key,
        )

    def count_told(self, identity: str, reason: Reason) -> int:
        query = "SELECT count(*) FROM requests WHERE state = 'queued' AND identity = ? AND told = ?"
        return int(self._execute(query, (identity, reason)).fetchone()[0])

    def latest(self, states: Collection[State]) -> Request | None:
        return self._first(
            f"{_among(states)} AND kind != 'poll' AND {_NO_JOB} ORDER BY serial DESC, number DESC"
        )

    def recorded(self, asker: str | None, with_changes: bool, limit: int) -> list[Request]:
        """Those with steps, of one asker or of all: the running one, and then the latest."""
        changed = "AND json_extract(changes, '$[0]') > 0" if with_changes else "AND kind != 'poll'"
        return self._select(
            f"""steps AND identity = coalesce(?, identity) {changed}
                ORDER BY {_OPEN} DESC, serial DESC LIMIT ?""",
            asker,
            limit,
        )

    def unplaced(self, limit: int) -> list[Request]:
        """Those from before requests had places: the open ones, then the newest."""
        return self._select(
            f"identity = '' AND kind != 'poll' ORDER BY {_OPEN} DESC, number DESC LIMIT ?", limit
        )

    def still_pasting(self, chat: Chat, target: str) -> Request | None:
        return self._first(
            "pasting_until >= ? AND identity = ? AND target = ? AND place = ? "
            "ORDER BY pasting_until DESC, number DESC",
            *(chat.time, chat.identity, target, Place.of(chat).key),
        )

    def prune(self, cutoff: float) -> None:
        self._execute(f"DELETE FROM requests WHERE changed_at < ? AND NOT {_OPEN}", (cutoff,))
        self._execute("DELETE FROM pasted WHERE request NOT IN (SELECT number FROM requests)")

    def _select(self, condition: str, *values: object) -> list[Request]:
        rows = self._execute(f"SELECT * FROM requests WHERE {condition}", values)
        return [_request(row) for row in rows]

    def _first(self, condition: str, *values: object) -> Request | None:
        # Choosing the number first keeps long texts out of the sort.
        chosen = f"number = (SELECT number FROM requests WHERE {condition} LIMIT 1)"
        return next(iter(self._select(chosen, *values)), None)
