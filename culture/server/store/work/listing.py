"""Reading the tables of work for one viewer, off the reactor's thread."""

import heapq
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from culture.protocol.work import OPEN_STATES, State
from culture.server.store.history import END, Reader
from culture.server.store.work.agents import Agent, Query
from culture.server.store.work.rows import (
    APPROVAL_COLUMNS,
    CATEGORIES,
    IS_OPEN,
    REQUEST_COLUMNS,
    Category,
    StoredApproval,
    StoredRequest,
    in_categories,
)
from culture.server.store.work.viewers import Readable, Viewer


@dataclass(frozen=True)
class RequestFilter:
    states: frozenset[State] = frozenset(State)
    polls: bool = False
    denied: bool = False
    since: float = 0
    msgid: str | None = None  # Or several, with commas between.
    number: int | None = None
    jobs: bool = True

    @property
    def categories(self) -> list[Category]:
        return [
            each
            for each in CATEGORIES.values()
            if each.state in self.states
            and (self.polls or each.is_listed)
            and (self.jobs or not each.job)
            and (each.denied or not self.denied)
        ]


class _Range(NamedTuple):
    """The requests that a viewer may see of one agent, as a condition that one index answers."""

    agent: str
    index_name: str
    condition: str
    arguments: tuple[object, ...]
    after: int = 0  # No request that last changed at or before this position is among them.


class Counts(NamedTuple):
    requests: Counter[Category]
    denied: int


def list_requests(
    reader: Reader,
    viewer: Viewer,
    agents: Sequence[Agent],
    wanted: RequestFilter,
    before: int,
    limit: int,
) -> list[StoredRequest]:
    """
    Newest change first.

    Each category of each range lies in one run of an index, in the order of change. The runs are
    merged, so the time follows the page and the number of runs, and not the size of the table.
    """
    first = _first_position(reader, wanted.since)
    keyed = _keyed(wanted)
    categories = wanted.categories
    runs = []
    for each in _ranges(reader.query, viewer, agents):
        index, key, values = keyed or (each.index_name, "1", ())
        for group in [categories] if keyed else [[category] for category in categories]:
            runs.append(
                reader.rows(
                    f"SELECT changed FROM requests INDEXED BY {index} WHERE {each.condition} "
                    f"AND {key} AND {in_categories(group)} AND changed > ? AND changed < ? "
                    "AND changed_at >= ? ORDER BY changed DESC",
                    *each.arguments,
                    *values,
                    max(each.after, first - 1),
                    before,
                    wanted.since,
                )
            )
    newest = [changed for (changed,) in islice(heapq.merge(*runs, reverse=True), limit)]
    found = reader.query(
        f"SELECT {REQUEST_COLUMNS} FROM requests WHERE changed IN ({', '.join('?' * len(newest))}) "
        "ORDER BY changed DESC",
        *newest,
    )
    return list(map(StoredRequest.from_row, found))


def list_by_serial(
    reader: Reader, agent: str, wanted: RequestFilter, after: tuple[int, int], limit: int
) -> list[StoredRequest]:
    """An agent's own requests, oldest serial first. ``after`` is a serial and a position."""
    _, key, values = _keyed(wanted) or ("", "1", ())
    found = reader.query(
        f"SELECT {REQUEST_COLUMNS} FROM requests INDEXED BY requests_by_serial "
        f"WHERE agent = ? AND serial >= ? AND (serial, changed) > (?, ?) AND {key} "
        f"AND {in_categories(wanted.categories)} AND changed_at >= ? "
        "ORDER BY serial, changed LIMIT ?",
        *(agent, after[0], *after, *values, wanted.since, limit),
    )
    return list(map(StoredRequest.from_row, found))


def count_requests(
    reader: Reader, viewer: Viewer, agents: Sequence[Agent], since: float
) -> dict[str, Counts]:
    """For each agent's identity. Open requests count whatever their age."""
    first = _first_position(reader, since)
    closed = in_categories(each for each in CATEGORIES.values() if each.state not in OPEN_STATES)
    requests: dict[str, Counter[Category]] = {agent.identity: Counter() for agent in agents}
    denied: Counter[str] = Counter()
    for each in _ranges(reader.query, viewer, agents):
        for kind, after, time in ((IS_OPEN, 0, 0), (closed, first - 1, since)):
            for category, count, actions in reader.query(
                f"SELECT category, count(*), total(denied) FROM requests "
                f"INDEXED BY {each.index_name} WHERE {each.condition} AND {kind} "
                "AND changed > ? AND changed_at >= ? GROUP BY category",
                *(*each.arguments, max(each.after, after), time),
            ):
                requests[each.agent][CATEGORIES[category]] += count
                denied[each.agent] += int(actions)
    return {agent: Counts(counted, denied[agent]) for agent, counted in requests.items()}


def count_open(query: Query, agent: str) -> int:
    """The open requests that a listing shows: polls only while they wait."""
    listed = in_categories(RequestFilter(frozenset(OPEN_STATES)).categories)
    return int(query(f"SELECT count(*) FROM requests WHERE agent = ? AND {listed}", agent)[0][0])


def list_approvals(
    reader: Reader, agents: Container[str], only_open: bool, before: int
) -> Iterator[StoredApproval]:
    """Newest first, whoever may see them."""
    source = "approvals INDEXED BY open_approvals WHERE open" if only_open else "approvals WHERE 1"
    sql = f"SELECT {APPROVAL_COLUMNS} FROM {source} AND ordinal < ? ORDER BY ordinal DESC"
    return (StoredApproval.from_row(row) for row in reader.rows(sql, before) if row[1] in agents)


def find_request(query: Query, agent: str, msgid: str) -> StoredRequest | None:
    sql = f"SELECT {REQUEST_COLUMNS} FROM requests WHERE agent = ? AND msgid = ?"
    return next(map(StoredRequest.from_row, query(sql, agent, msgid)), None)


def _first_position(reader: Reader, since: float) -> int:
    return reader.at_time(since).first if since else 0


def _keyed(wanted: RequestFilter) -> tuple[str, str, tuple[object, ...]] | None:
    """An index, a condition and its arguments, if the filter names a request."""
    if wanted.msgid is not None:
        msgids = wanted.msgid.split(",")
        condition = f"msgid IN ({', '.join('?' * len(msgids))}) AND number = coalesce(?, number)"
        return "requests_by_msgid", condition, (*msgids, wanted.number)
    if wanted.number is not None:
        return "requests_by_number", "number = ?", (wanted.number,)
    return None


def _ranges(query: Query, viewer: Viewer, agents: Sequence[Agent]) -> Iterator[_Range]:
    """`Viewer.oversees` and `Viewer.hears`, in SQL."""
    others = set()
    for agent in agents:
        if viewer.oversees(agent):
            yield _Range(agent.identity, "requests_by_agent", "agent = ?", (agent.identity,))
        else:
            others.add(agent.identity)
    if not others:
        return
    there = (
        "place = ? AND agent = ? AND private = ? AND position > ? AND position <= ? "
        "AND (readers IS NULL OR instr(' ' || readers || ' ', ?))"
    )
    for place in (viewer.identity, *_distinct(query, "place", "place < '$'")):
        readable = viewer.in_channel(place) if place.startswith("#") else Readable(END, 0)
        for identity in others.intersection(_distinct(query, "agent", "place = ?", place)):
            for private, after in (False, readable.open_after), (True, readable.private_after):
                if after != END:
                    arguments = place, identity, private, after, viewer.last, f" {viewer.identity} "
                    yield _Range(identity, "requests_by_place", there, arguments, after)


def _distinct(query: Query, column: str, condition: str, *arguments: object) -> Iterator[str]:
    """The values of a column, with one step down the index for each."""
    sql = (
        f"SELECT {column} FROM requests INDEXED BY requests_by_place "
        f"WHERE {condition} AND {column} > ? ORDER BY {column} LIMIT 1"
    )
    value = ""
    while found := query(sql, *arguments, value):
        value = found[0][0]
        yield value
