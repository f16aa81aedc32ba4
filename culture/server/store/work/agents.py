"""The roster: every agent, here or on a linked server, with its status and its spending."""

import json
from collections.abc import Callable, Iterable
from dataclasses import astuple
from typing import Any, NamedTuple

from culture.protocol.names import fold
from culture.protocol.work import (
    LastReport,
    RequestReport,
    Spending,
    SpendingReport,
    StatusReport,
)
from culture.server.core.identities import is_local_account
from culture.server.core.naming import Naming
from culture.server.store.database import Database
from culture.server.store.work.rows import dumped, loaded

Query = Callable[..., list[Any]]

MAX_LINKED_AGENTS = 1000  # For each server.
MAX_SUPERSEDED = 100
MAX_HOURS = 10_000  # Of spending, for each agent.

_ROSTER = """
    SELECT * FROM (
        SELECT identity, accounts.name, NULL, last_seen, status
        FROM accounts LEFT JOIN agents USING (identity) WHERE agent
        UNION ALL
        SELECT identity, name, server, last_seen, status FROM agents WHERE server IS NOT NULL
    )
"""


class Agent(NamedTuple):
    identity: str
    nick: str
    server: str
    last_seen: float | None  # Up to a minute behind while it is online.
    status: StatusReport | None


def list_agents(query: Query, naming: Naming, identity: str | None = None) -> list[Agent]:
    """In the order of their folded nicks. ``query`` may be that of any connection."""
    rows = query(_ROSTER) if identity is None else query(f"{_ROSTER} WHERE identity = ?", identity)
    agents = [
        Agent(
            identity,
            name if server else naming.full(name),
            server or naming.server,
            last_seen,
            loaded(StatusReport, status) if status else None,
        )
        for identity, name, server, last_seen, status in rows
    ]
    return sorted(agents, key=lambda agent: fold(agent.nick))


def agent_named(agents: Iterable[Agent], naming: Naming, nick: str) -> Agent | None:
    """This server's prefix may be left out."""
    named = {fold(agent.nick): agent for agent in agents}
    return named.get(fold(nick)) or named.get(fold(naming.full(nick)))


def spending_by_day(query: Query, identity: str, since: float) -> dict[str, Spending]:
    """Of the hours that end after ``since``, oldest first."""
    days: dict[str, Spending] = {}
    for day, spent in query(
        "SELECT day, spent FROM spending WHERE agent = ? AND hour > ? ORDER BY hour",
        identity,
        since - 3600,
    ):
        days[day] = days.get(day, Spending()) + loaded(Spending, spent)
    return days


def tokens_by_hour(query: Query, identity: str, since: float) -> list[tuple[int, int]]:
    """The start and the tokens of each hour that began after ``since``, oldest first."""
    sql = "SELECT hour, spent FROM spending WHERE agent = ? AND hour > ? ORDER BY hour LIMIT 25"
    return [(hour, loaded(Spending, spent).tokens) for hour, spent in query(sql, identity, since)]


class Roster:
    """An agent of this server is listed while it has an account, even if it has no row here."""

    def __init__(self, database: Database, naming: Naming) -> None:
        self._database = database
        self._naming = naming

    def all(self) -> list[Agent]:
        return list_agents(self._database.query, self._naming)

    def find(self, identity: str) -> Agent | None:
        return next(iter(list_agents(self._database.query, self._naming, identity)), None)

    def learn(self, server: str, nick: str, identity: str) -> None:
        """Add or rename an agent of a linked server, unless that server has too many."""
        known = self.find(identity)
        if is_local_account(identity) or (known and (known.server, known.nick) == (server, nick)):
            return
        with self._database.transaction():
            # An account that was removed and made again has the same nick.
            self._database.write(
                "UPDATE agents SET server = NULL WHERE server = ? AND name = ?", (server, nick)
            )
            [(count,)] = self._database.query(
                "SELECT count(*) FROM agents WHERE server = ?", server
            )
            if known or count < MAX_LINKED_AGENTS:
                self._update(identity, "name = ?, server = ?", nick, server)

    def forget(self, identity: str) -> None:
        """Take an agent of a linked server off the roster. Its work is then pruned."""
        self._database.write("UPDATE agents SET server = NULL WHERE identity = ?", (identity,))

    def removed(self) -> str | None:
        """The identity of an agent that has left the roster, and still has a row."""
        found = self._database.query(
            "SELECT identity FROM agents WHERE server IS NULL "
            "AND identity NOT IN (SELECT identity FROM accounts) LIMIT 1"
        )
        return found[0][0] if found else None

    def mark_seen(self, identities: Iterable[str], time: float) -> None:
        with self._database.transaction():
            for identity in identities:
                if self.find(identity):
                    self._update(identity, "last_seen = ?", time)

    def set_status(self, identity: str, status: StatusReport) -> None:
        self._update(identity, "status = ?", dumped(status))

    def add_spending(self, identity: str, report: SpendingReport, position: int) -> None:
        """Each figure of an hour only rises, so a restored ledger cannot lower it."""
        self._update(identity, "serial = serial")
        spent = report.spent
        for (old,) in self._database.query(
            "SELECT spent FROM spending WHERE agent = ? AND hour = ?", identity, report.hour
        ):
            spent = Spending(*map(max, astuple(spent), astuple(loaded(Spending, old))))
        self._database.write(
            "INSERT OR REPLACE INTO spending VALUES (?, ?, ?, ?, ?)",
            (identity, report.hour, report.day, dumped(spent), position),
        )
        self._database.write(
            "DELETE FROM spending WHERE agent = ? AND hour <= "
            "(SELECT hour FROM spending WHERE agent = ? ORDER BY hour DESC LIMIT 1 OFFSET ?)",
            (identity, identity, MAX_HOURS),
        )

    def raise_serial(self, identity: str, serial: int) -> None:
        self._update(identity, "serial = max(serial, ?)", serial)

    def note_heard(self, identity: str, report: RequestReport) -> None:
        self._database.write(
            "UPDATE agents SET heard_serial = ?, heard = ?, heard_at = ? "
            "WHERE identity = ? AND heard_serial < ?",
            (report.serial, report.heard, report.heard_at, identity, report.serial),
        )

    def last_report(self, identity: str) -> LastReport:
        found = self._database.query(
            "SELECT serial, heard, heard_at FROM agents WHERE identity = ?", identity
        )
        return LastReport(*found[0]) if found else LastReport()

    def instances(self, identity: str) -> list[str]:
        """The agent's daemons, oldest first. All but the last are superseded."""
        found = self._database.query("SELECT instances FROM agents WHERE identity = ?", identity)
        return list(json.loads(found[0][0])) if found else []

    def make_current(self, identity: str, instance: str) -> None:
        instances = [*self.instances(identity)[-MAX_SUPERSEDED:], instance]
        self._update(identity, "instances = ?", json.dumps(instances))

    def _update(self, identity: str, assignments: str, *values: object) -> None:
        with self._database.transaction():
            self._database.write("INSERT OR IGNORE INTO agents (identity) VALUES (?)", (identity,))
            self._database.write(
                f"UPDATE agents SET {assignments} WHERE identity = ?", (*values, identity)
            )
