"""Listing requests, among 1,000,000 closed ones against 100,000."""

import json
import time
from contextlib import ExitStack, closing
from statistics import median

from twisted.internet.task import Clock

from culture.protocol.work import Activity, Kind, RequestReport, State, StatusReport
from culture.server.core.events import Notice
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.agents import Roster
from culture.server.store.work.rows import dumped
from culture.testing.lines import PASSWORD
from culture.testing.network import add_account
from tests.bench import servers
from tests.bench.history import REPEATS, SIZES, milliseconds
from tests.bench.talker import Talker

AGENTS = 5
# Of open requests, and of closed ones that anyone may read. They are spread through the table.
FEW = 100
QUESTIONS = {
    "open, owner": ("ori", "REQUESTS state=open"),
    "open, other": ("bob", "REQUESTS state=open"),
    "closed, owner": ("ori", "REQUESTS state=closed"),
    "closed, other": ("bob", "REQUESTS state=closed"),
}
_FILL = """
    WITH RECURSIVE numbers (n) AS (SELECT ?1 UNION ALL SELECT n + ?2 FROM numbers WHERE n + ?2 < ?3)
    INSERT OR REPLACE INTO requests SELECT
        n, json_extract(?4, '$[' || (n / ?2 % json_array_length(?4)) || ']'), printf('m%07d', n),
        ?5, n, ?6, 'someone', NULL, json_set(?7, '$.number', n), ?8, n, n, 0, 0, NULL
    FROM numbers
"""


def fill(home, size):
    """All but a few of the requests were made in a private channel."""
    clock, naming = Clock(), Naming("spark", "prefix")
    clock.advance(time.time())
    end = size + FEW + 2
    with closing(Database(home / "data", fsync=False)) as database:
        accounts = Accounts(database, naming)
        add_account(accounts, "ori", owner=True)
        add_account(accounts, "bob")
        for index in range(AGENTS):
            add_account(accounts, f"agent{index}", agent=True)
        roster = Roster(database, naming)
        agents = [agent.identity for agent in roster.all()]
        for agent in agents:
            roster.set_status(agent, StatusReport(Activity.IDLE, "idle", owners=("spark-ori",)))
        # The log must span the table's positions, or the rows would be pruned.
        log = EventLog(clock, database, Network(), "spark")
        log.commit(Notice("spark", "system", {}, "#open", text="The beginning"))
        database.write("UPDATE sqlite_sequence SET seq = ? WHERE name = 'events'", (end,))
        for first, step, place, state in (
            (2, 1, "#vault", State.DONE),
            (FEW, size // FEW, "#open", State.DONE),
            (FEW + 1, size // FEW, "#open", State.QUEUED),
        ):
            report = dumped(RequestReport("m", 0, Kind.MENTION, place, state))
            row = first, step, end, json.dumps(agents), place, place == "#vault", report, state
            database.write(_FILL, row)


def measure(rounds):
    figures = {name: ([], []) for name in QUESTIONS}
    with ExitStack() as stack:
        homes = [stack.enter_context(servers.scratch()) for _ in SIZES]
        for home, size in zip(homes, SIZES, strict=True):
            fill(home, size)
        for _ in range(rounds):
            for side, home in enumerate(homes):
                for name, value in _one_run(home).items():
                    figures[name][side].append(value)
    for name, sides in figures.items():
        small, large = map(median, sides)
        print(f"requests {name}, ms: {small:.2f} and {large:.2f}, ratio {large / small:.2f}")


def _one_run(home):
    with servers.culture(home) as server:
        talkers = {nick: Talker(server.port, nick, password=PASSWORD) for nick in ("ori", "bob")}
        return {
            name: median(
                milliseconds(talkers[nick], line, "REQUESTSEND", 50) for _ in range(REPEATS)
            )
            for name, (nick, line) in QUESTIONS.items()
        }


if __name__ == "__main__":
    measure(rounds=5)
