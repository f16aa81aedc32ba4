"""The table of what was spent."""

from collections.abc import Callable
from dataclasses import astuple, replace

from culture.harness.oversight.budget import start_of_day
from culture.harness.store.database import Database
from culture.protocol.work import Spending


class SpendingTable:
    """Turns, tokens and cost, each with the time at which it was reported."""

    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._execute = database.execute

    def add(self, spending: Spending) -> None:
        row = (self._now(), *astuple(spending))
        self._execute("INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)", row)

    def since(self, since: float) -> Spending:
        *counts, cost = self._execute(
            """SELECT total(turns), total(input_tokens), total(output_tokens),
                      total(cached_tokens), total(cost) FROM spending WHERE at >= ?""",
            (since,),
        ).fetchone()
        return replace(Spending(*map(int, counts)), cost=cost)

    def by_hour(self, since: float) -> list[tuple[int, Spending]]:
        """The total of each hour that had any, from the hour of ``since`` on."""
        rows = self._execute(
            """SELECT CAST(at / 3600 AS INT) * 3600, sum(turns), sum(input_tokens),
                      sum(output_tokens), sum(cached_tokens), total(cost)
               FROM spending WHERE at >= ? GROUP BY 1""",
            (since // 3600 * 3600,),
        )
        return [(hour, Spending(*amounts)) for hour, *amounts in rows]

    def today(self) -> Spending:
        return self.since(start_of_day(self._now()))

    def tokens_by_hour(self) -> dict[int, int]:
        """Today's tokens, for each hour since midnight that had any."""
        rows = self._execute(
            """SELECT CAST((at - :start) / 3600 AS INT), sum(input_tokens + output_tokens) AS used
               FROM spending WHERE at >= :start GROUP BY 1 HAVING used""",
            {"start": start_of_day(self._now())},
        )
        return dict(map(tuple, rows))

    def prune(self, cutoff: float) -> None:
        self._execute("DELETE FROM spending WHERE at < ?", (cutoff,))
