"""Every request and its state, the chains that were seen, and what was spent."""

import sqlite3
from collections.abc import Callable, Collection
from dataclasses import astuple, replace
from typing import Any

from culture.harness.core.chains import Chain
from culture.harness.core.requests import NEXT_STATES, OPEN, Kind, Request, State, WrongState
from culture.harness.core.spending import Spending, start_of_day
from culture.harness.io.database import Database
from culture.harness.io.pastes import Pastes
from culture.protocol.chat import Chat

LEDGER_FILE = "ledger.db"
RETENTION_SECONDS = 30 * 86400


def _row(request: Request) -> dict[str, object]:
    row = dict(vars(request), number=request.number or None)
    chain = vars(row.pop("chain"))
    return row | {f"chain_{name}": value for name, value in chain.items()}


def _request(row: sqlite3.Row) -> Request:
    values = dict(row)
    chain = Chain(values.pop("chain_root"), values.pop("chain_hops"), values.pop("chain_account"))
    values.update(chain=chain, kind=Kind(row["kind"]), state=State(row["state"]))
    return Request(**values)


def _among(states: Collection[State]) -> str:
    return f"state IN ({', '.join(repr(state.value) for state in states)})"


class Ledger:
    def __init__(
        self,
        now: Callable[[], float],
        database: Database,
        spent: Callable[[Spending], None] = lambda _: None,
    ) -> None:
        self.pastes = Pastes(database)
        self._spent = spent
        self._now = now
        self._database = database

    def add(self, request: Request) -> Request:
        request = replace(request, changed_at=self._now())
        row = _row(request)
        cursor = self._database.execute(
            f"INSERT INTO requests ({', '.join(row)}) VALUES (:{', :'.join(row)})", row
        )
        return replace(request, number=cursor.lastrowid or 0)

    def update(self, request: Request, **changes: Any) -> Request:
        columns = ", ".join(f"{name} = :{name}" for name in changes)
        self._database.execute(
            f"UPDATE requests SET {columns} WHERE number = :number",
            {**changes, "number": request.number},
        )
        return replace(request, **changes)

    def extend(self, request: Request, lines: str) -> None:
        query = "UPDATE requests SET text = text || ? WHERE number = ?"
        self._database.execute(query, (f"\n{lines}", request.number))

    def move(self, request: Request, state: State, reason: str = "", **changes: Any) -> Request:
        [request] = self._select("number = ?", request.number)
        if state not in NEXT_STATES[request.state]:
            raise WrongState(f"request {request.number} is {request.state}, so cannot be {state}")
        now = self._now()
        return self.update(request, state=state, reason=reason, changed_at=now, **changes)

    def knows(self, msgid: str) -> bool:
        return bool(self._select("msgid = ?", msgid))

    def find(self, number: int) -> Request | None:
        return self._first("number = ?", number)

    def open_requests(self) -> list[Request]:
        return self._select(f"{_among(OPEN)} ORDER BY number")

    def next_request(self) -> Request | None:
        return self._first(f"{_among(OPEN)} ORDER BY state = 'queued', number")

    def rest_of(self, request: Request) -> Request | None:
        return self._first("state = 'queued' AND follows = ?", request.number)

    def count(self, *states: State) -> int:
        query = f"SELECT count(*) FROM requests WHERE {_among(states)}"
        return int(self._database.execute(query).fetchone()[0])

    def ahead_of(self, request: Request) -> int:
        query = f"""SELECT count(*) FROM requests
                    WHERE {_among(OPEN)} AND (number < ? OR state != 'queued')"""
        return int(self._database.execute(query, (request.number,)).fetchone()[0])

    def queued_and_untold(self, delay: str | None) -> list[Request]:
        """Those whose author has not heard of this delay; with None, of any."""
        if delay is None:
            return self._select("state = 'queued' AND told = '' ORDER BY number")
        return self._select("state = 'queued' AND told != ? ORDER BY number", delay)

    def latest(self, states: Collection[State]) -> Request | None:
        return self._first(f"{_among(states)} AND kind != 'poll' ORDER BY changed_at DESC")

    def open_or_changed_since(self, since: float) -> list[Request]:
        return self._select(f"changed_at >= ? OR {_among(OPEN)} ORDER BY number", since)

    def still_pasting(self, chat: Chat, target: str) -> Request | None:
        return self._first(
            "pasting_until >= ? AND author = ? AND account IS ? AND target = ? "
            "ORDER BY pasting_until DESC, number DESC",
            *(chat.time, chat.sender, chat.account, target),
        )

    def note_chain_turn(self, root: str, turn: str) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO chain_turns VALUES (?, ?, ?)",
            (root, turn, self._now()),
        )

    def chain_turns(self, root: str) -> int:
        query = "SELECT count(*) FROM chain_turns WHERE root = ?"
        return int(self._database.execute(query, (root,)).fetchone()[0])

    def stop_chain(self, root: str) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO stopped_chains VALUES (?, ?)", (root, self._now())
        )

    def chain_stopped(self, root: str) -> bool:
        query = "SELECT 1 FROM stopped_chains WHERE root = ?"
        return self._database.execute(query, (root,)).fetchone() is not None

    def spend(self, spending: Spending) -> None:
        self._database.execute(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)",
            (self._now(), *astuple(spending)),
        )
        self._spent(spending)

    def spent_since(self, since: float) -> Spending:
        *counts, cost = self._database.execute(
            """SELECT total(turns), total(input_tokens), total(output_tokens),
                      total(cached_tokens), total(cost) FROM spending WHERE at >= ?""",
            (since,),
        ).fetchone()
        return replace(Spending(*map(int, counts)), cost=cost)

    def spent_today(self) -> Spending:
        return self.spent_since(start_of_day(self._now()))

    def tokens_by_hour(self) -> dict[int, int]:
        """Today's tokens, for each hour since midnight that had any."""
        rows = self._database.execute(
            """SELECT CAST((at - :start) / 3600 AS INT), sum(input_tokens + output_tokens) AS used
               FROM spending WHERE at >= :start GROUP BY 1 HAVING used""",
            {"start": start_of_day(self._now())},
        )
        return dict(map(tuple, rows))

    def prune(self) -> None:
        cutoff = (self._now() - RETENTION_SECONDS,)
        execute = self._database.execute
        execute(f"DELETE FROM requests WHERE changed_at < ? AND NOT {_among(OPEN)}", cutoff)
        execute("DELETE FROM pasted WHERE request NOT IN (SELECT number FROM requests)")
        for table in ("chain_turns", "stopped_chains", "spending"):
            execute(f"DELETE FROM {table} WHERE at < ?", cutoff)

    def _select(self, condition: str, *values: object) -> list[Request]:
        rows = self._database.execute(f"SELECT * FROM requests WHERE {condition}", values)
        return [_request(row) for row in rows]

    def _first(self, condition: str, *values: object) -> Request | None:
        # Choosing the number first keeps long texts out of the sort.
        chosen = f"number = (SELECT number FROM requests WHERE {condition} LIMIT 1)"
        return next(iter(self._select(chosen, *values)), None)
