"""What a digest reads from a ledger of any version, without changing it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from culture.harness.places import Place, PlaceKind
from culture.harness.requests.chains import Chain
from culture.harness.requests.digest import FAULTS, SELECTIONS, Selection, Tally
from culture.harness.requests.request import Request
from culture.harness.store.migrations import MIGRATIONS
from culture.protocol.steps import Changes
from culture.protocol.work import OPEN_STATES, Kind, Reason, Spending, State, data_in
from culture.sqlite import NEWER, StorageFault, snapshot

_COLUMNS = """number, msgid, kind, author, account, target, state, changed_at,
    chain_root, chain_hops, chain_account, substr(text, 1, 1000) AS text"""
_LATER_COLUMNS = "detail, reason, place, attempt, serial, seconds, spent, denied, changes"
# Ledger 1 has a reason only in words, and knows no places, so each request counts as private.
_AS_OF_LEDGER_1 = """reason AS detail, NULL AS reason, '' AS place, 1 AS attempt, 0 AS serial,
    0 AS seconds, '[]' AS spent, 0 AS denied, NULL AS changes"""
# A digest tells of tasks, and not of each job that was done for them.
_NO_JOB = "kind != 'task'"


def _among(states: tuple[State, ...]) -> str:
    return f"state IN ({', '.join(repr(state.value) for state in states)})"


class LedgerReader:
    """With ``untold``, its methods cover only what the server has not been told."""

    def __init__(self, execute: Callable[..., sqlite3.Cursor]) -> None:
        self._execute = execute
        (self._version,) = execute("PRAGMA user_version").fetchone()
        if self._version > len(MIGRATIONS):
            raise StorageFault(f"it {NEWER}")

    def newest(self, since: float, most: int | None, untold: bool = False) -> Iterator[Request]:
        """The newest ``most`` requests of each of the digest's selections, or all."""
        seen: set[int] = set()
        for selection in SELECTIONS:
            for row in self._select(selection, since, most, untold):
                if row["number"] not in seen:
                    seen.add(row["number"])
                    yield _request(row)

    def tally(self, since: float, untold: bool = False) -> Tally:
        states: Counter[str] = Counter()
        polls: Counter[str] = Counter()
        is_open = _among(OPEN_STATES)
        for condition in (is_open, f"changed_at >= :since AND NOT {is_open}"):
            for state, is_poll, count in self._execute(
                f"""SELECT state, kind = 'poll', count(*) FROM requests
                    WHERE {condition} AND {_NO_JOB} AND {self._only(untold)} GROUP BY +state, 2""",
                {"since": since},
            ):
                (polls if is_poll else states)[state] += count
        turns, sent, received, cached, cost = self._execute(
            """SELECT total(turns), total(input_tokens), total(output_tokens),
                      total(cached_tokens), total(cost) FROM spending WHERE at >= ?""",
            (since,),
        ).fetchone()
        spent = Spending(int(turns), int(sent), int(received), int(cached), cost)
        return Tally(states, polls.total(), sum(polls[state] for state in FAULTS), spent)

    def _select(
        self, selection: Selection, since: float, most: int | None, untold: bool
    ) -> sqlite3.Cursor:
        # Most requests are done, so for those the plus makes SQLite go by time, and stop early.
        conditions = ["+" * (State.DONE in selection.states) + _among(selection.states)]
        conditions += [_NO_JOB, self._only(untold)]
        if State.WAITING not in selection.states:
            conditions.append("kind != 'poll'")
        if not selection.is_open:
            conditions.append("changed_at >= :since")
        if selection.denied_only:
            conditions.append("denied")
        later = _AS_OF_LEDGER_1 if self._version == 1 else _LATER_COLUMNS
        return self._execute(
            f"""SELECT {_COLUMNS}, {later} FROM requests WHERE {" AND ".join(conditions)}
                ORDER BY changed_at DESC, number DESC LIMIT :most""",
            {"since": since, "most": most or -1},
        )

    def _only(self, untold: bool) -> str:
        if not untold or self._version == 1:
            return "true"
        query = "SELECT tags FROM outgoing WHERE kind = 'report' ORDER BY id LIMIT 1"
        if (unsent := self._execute(query).fetchone()) is None:
            return "serial = 0"
        return f"(serial = 0 OR serial >= {int(data_in(json.loads(unsent[0]))['serial'])})"


@contextmanager
def reading(path: Path) -> Iterator[LedgerReader]:
    """One consistent view of a ledger that a daemon may be using. Raises `StorageFault`."""
    try:
        with snapshot(path, closed=not Path(f"{path}-wal").exists()) as ledger:
            ledger.row_factory = sqlite3.Row
            yield LedgerReader(ledger.execute)
    except (StorageFault, ValueError) as error:
        raise StorageFault(f"cannot read the ledger {path}: {error}") from error


def _request(row: sqlite3.Row) -> Request:
    values: dict[str, Any] = dict(row)
    kind = Kind(row["kind"])
    unknown = Place(PlaceKind.DM if kind is Kind.DM else PlaceKind.CHANNEL, "unknown")
    values.update(
        kind=kind,
        chain=Chain(*(values.pop(f"chain_{part}") for part in ("root", "hops", "account"))),
        place=Place.from_key(row["place"]) if row["place"] else unknown,
        state=State(row["state"]),
        reason=Reason(row["reason"]) if row["reason"] else None,
        spent=Spending(*json.loads(row["spent"])),
        changes=Changes(*json.loads(row["changes"])) if row["changes"] else None,
    )
    return Request(**values)
