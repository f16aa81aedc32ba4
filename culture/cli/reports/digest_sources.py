"""An agent's requests for the digest: from the server's tables, its ledger, or both."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from culture.cli.account.login import stored_login
from culture.cli.connection.work_tables import Row, entry_of, in_agents_shell
from culture.cli.errors import CommandError
from culture.config.home import Home
from culture.harness.control.authority import OUTSIDER, TERMINAL, Caller
from culture.harness.requests.digest import SELECTIONS, Entry, Tally, digest_entry
from culture.harness.requests.request import Request
from culture.harness.store.reader import reading
from culture.harness.store.store import LEDGER_FILE
from culture.harness.wording import clip
from culture.protocol.names import fold, spellings
from culture.protocol.work import OPEN_STATES, Kind, Spending, read

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection


class Scope(NamedTuple):
    """How far back a digest looks, and how many requests of each selection it shows."""

    since: float
    most: int | None


@dataclass
class KnownRequests:
    """What one source knows of an agent's requests. The keys are their msgids."""

    tally: Tally = field(default_factory=Tally)
    entries: dict[str, Entry] = field(default_factory=dict)
    attempts: dict[str, int] = field(default_factory=dict)


def from_ledger(server: str, nick: str, scope: Scope, untold: bool = False) -> KnownRequests:
    """Raises `StorageFault`."""
    path = Home.locate().agent_state(nick) / LEDGER_FILE
    if not path.exists() or not path.stat().st_size:
        return KnownRequests()
    own = _own_names(server)
    with reading(path) as ledger:
        record = KnownRequests(ledger.tally(scope.since, untold))
        for request in ledger.newest(scope.since, scope.most, untold):
            record.entries[request.msgid] = digest_entry(request, _reader(request, own))
            record.attempts[request.msgid] = request.attempt
    return record


async def from_server(
    server: "WorkConnection", nick: str, scope: Scope, untold: KnownRequests
) -> KnownRequests:
    """The server's record, brought up to date by what a ledger has not told it."""
    since = max(0, int(scope.since))
    counts = await server.counts(agent=nick, since=since, jobs="no") or {}
    states: Counter[str] = Counter(counts.get("states", {}))
    entries = {}
    for selection in SELECTIONS:
        for row in await server.rows(
            "REQUESTS",
            scope.most,
            agent=nick,
            state=",".join(selection.states),
            since=None if selection.is_open else since,
            jobs="no",
            denied="yes" if selection.denied_only else None,
        ):
            entries[_key(row)] = _entry(row)
    states += untold.tally.states
    knows_any = untold.entries and await server.rows("REQUESTS", 1, agent=nick)
    for msgid, entry in untold.entries.items():
        rows = await server.rows("REQUESTS", 1, agent=nick, msgid=msgid) if knows_any else []
        for row in rows:
            if _is_as_late(row, untold.attempts[msgid]):
                states[entry["state"]] -= 1
                break
            if row["state"] in OPEN_STATES or row["changed_at"] >= since:
                states[row["state"]] -= 1
            entries.pop(_key(row), None)
        else:
            entries[msgid] = entry
    spent = max(read(Spending, counts.get("spent", {})), untold.tally.spent, key=lambda s: s.turns)
    polls = counts.get("polls", 0) + untold.tally.polls
    failed_polls = counts.get("failed_polls", 0) + untold.tally.failed_polls
    return KnownRequests(Tally(states, polls, failed_polls, spent), entries)


def _key(row: Row) -> str:
    """A row that the user may not read has no msgid."""
    return str(row["msgid"] or f"{row['number']} {row['asked_at']}")


def _is_as_late(row: Row, attempt: int) -> bool:
    """An attempt's ending is final, whatever a restored ledger says."""
    return bool((row["attempt"], row["state"] not in OPEN_STATES) >= (attempt, True))


def _entry(row: Row) -> Entry:
    return entry_of(row) | {
        "code": row["reason"],
        "changed_at": row["changed_at"],
        "answer": clip(row["answer_text"], 160) if row["answer_text"] else None,
        "denied": row["denied"],
        "seconds": row["seconds"],
        "cost": row["spent"]["cost"],
        "changes": row.get("changes"),
        "retriable": "retry" in row["may"],
    }


def _own_names(server: str) -> set[str]:
    with suppress(CommandError, OSError):
        if not in_agents_shell() and (login := stored_login(Home.locate().login)):
            return spellings(server, login["account"])
    return set()


def _reader(request: Request, own_names: set[str]) -> Caller:
    if in_agents_shell():
        return OUTSIDER
    if request.kind is Kind.DM and fold(request.account or "") in own_names:
        return replace(TERMINAL, place=request.place)
    return TERMINAL
