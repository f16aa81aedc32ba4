"""``culture digest``: the tasks, what needs the user, and then what each agent did."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from time import time
from typing import TYPE_CHECKING

from culture.cli.connection.work_tables import (
    ACTION_CHARACTERS,
    Row,
    approval_lines,
    approvals_in,
    ask_server,
    find_in_roster,
    in_agents_shell,
    last_seen,
    unread_in_words,
)
from culture.cli.daemons.calling import call
from culture.cli.errors import CommandError, TablesUnavailable
from culture.cli.reports.agent_state import remote_row
from culture.cli.reports.digest_sources import KnownRequests, Scope, from_ledger, from_server
from culture.cli.settings import add_config_option, machine_config
from culture.client.errors import Refused
from culture.config.loading import find_suffix
from culture.config.machine import MachineConfig
from culture.harness.requests.digest import (
    DEFAULT_SECONDS,
    FAULTS,
    MOST_PER_SELECTION,
    Entry,
    digest_lines,
    entry_line,
    entry_lines,
    parse_span,
    summarise,
)
from culture.harness.task_wording import CLOSED, OPEN, TaskWording
from culture.harness.wording import unmasked
from culture.ipc import ControlError, NotRunning
from culture.protocol.names import fold, full_nick
from culture.protocol.work import Activity, Reason, State
from culture.sqlite import StorageFault

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

_PATIENCE_SECONDS = 5


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture digest --since 2d"
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="by default, every agent")
    parser.add_argument(
        "--since", type=_span, default=DEFAULT_SECONDS, help="how far back: 90m, 2d; 12h by default"
    )
    parser.add_argument("--all", action="store_true", help="every request, not ten of each kind")
    parser.add_argument("--json", action="store_true", help="print every request, as JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _span(text: str) -> float:
    try:
        return parse_span(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _run(arguments: Namespace) -> int:
    machine = machine_config(arguments)
    most = None if arguments.all or arguments.json else MOST_PER_SELECTION
    reader = _Reader(machine, arguments.agents, Scope(time() - arguments.since, most))
    try:
        tasks, digests = ask_server(machine, reader.with_server, _PATIENCE_SECONDS)
    except TablesUnavailable as error:
        note = f"This is from this machine's ledgers alone, which hold no answers: {error}"
        print(note, file=sys.stderr if arguments.json else sys.stdout)
        tasks, digests = [], {nick: reader.from_ledger(nick) for nick in reader.nicks({})}
    if arguments.json:
        print(json.dumps(digests))
    else:
        about_tasks = list(TaskWording(machine.server.name, in_chat=False).digest(tasks, most))
        for line in (*about_tasks, *[""] * bool(about_tasks), *_lines(digests)):
            print(unmasked(line))
    return int(any(each["source"] is None for each in digests.values()))


@dataclass(frozen=True)
class _Reader:
    """Makes the digest of each agent that was asked for."""

    machine: MachineConfig
    names: list[str]
    scope: Scope

    def nicks(self, roster: dict[str, Row]) -> list[str]:
        if self.names:
            return [self._nick(name, roster) for name in self.names]
        local = [full_nick(self.machine.server.name, name) for name in self.machine.agents]
        others = sorted(roster.keys() - map(fold, local))
        return local + [roster[nick]["agent"] for nick in others]

    async def with_server(self, server: "WorkConnection") -> tuple[list[Row], dict[str, Row]]:
        """The tasks, and each agent's digest."""
        roster = await server.roster()
        approvals = await server.rows("APPROVALS", state="open")
        digests = {}
        for nick in self.nicks(roster):
            agent, is_local = roster.get(fold(nick)), self._is_local(nick)
            # The server shows all of an agent's requests only to its owners.
            if agent is None or (is_local and not agent["may"]):
                digests[nick] = self.from_ledger(nick) | _unread(agent)
                continue
            untold, problem = (
                self._ledger(nick, untold=True) if is_local else (KnownRequests(), None)
            )
            record = await from_server(server, nick, self.scope, untold)
            now = _local_now(nick) if is_local else _now(remote_row(agent, approvals))
            if not now["running"]:
                now["now"] += f"; {last_seen(agent)}"
            digests[nick] = self._digest(now, record, "server", problem) | _unread(agent)
        return await self._tasks(server, roster), digests

    async def _tasks(self, server: "WorkConnection", roster: dict[str, Row]) -> list[Row]:
        """Those that are open, whatever their age, and those that were closed lately."""
        since = max(0, int(self.scope.since))
        backlogs = server.backlogs(self.machine.server.name)
        try:
            rows = await backlogs.rows(state=",".join(OPEN))
            rows += await backlogs.rows(state=",".join(CLOSED), since=since)
        except Refused:  # Tasks are for owners, and others have a digest too.
            return []
        nicks = set(map(fold, self.nicks(roster)))
        return [
            row
            for row in rows
            if not self.names or nicks & set(map(fold, [row["to"] or "", *row["agents"]]))
        ]

    def from_ledger(self, nick: str) -> Row:
        record, problem = self._ledger(nick, untold=False)
        return self._digest(_local_now(nick), record, None if problem else "ledger", problem)

    def _nick(self, name: str, roster: dict[str, Row]) -> str:
        if suffix := find_suffix(self.machine, name):
            return full_nick(self.machine.server.name, suffix)
        if agent := find_in_roster(roster, self.machine, name):
            return str(agent["agent"])
        nick = name if "-" in name else full_nick(self.machine.server.name, name)
        raise CommandError(f"there is no agent {nick}; `culture status` lists them")

    def _is_local(self, nick: str) -> bool:
        server = self.machine.server.name
        return nick == full_nick(server, nick) and find_suffix(self.machine, nick) is not None

    def _ledger(self, nick: str, untold: bool) -> tuple[KnownRequests, str | None]:
        try:
            return from_ledger(self.machine.server.name, nick, self.scope, untold), None
        except StorageFault as error:
            return KnownRequests(), str(error)

    def _digest(
        self, now: Row, record: KnownRequests, source: str | None, problem: str | None
    ) -> Row:
        entries = (each | {"agent_offline": not now["running"]} for each in record.entries.values())
        summary = summarise(entries, record.tally, self.scope.most)
        return now | summary | {"source": source, "ledger_problem": problem, "unread": 0}


def _unread(agent: Row | None) -> Row:
    return {"unread": (agent or {}).get("unread", 0)}


def _local_now(nick: str) -> Row:
    try:
        status = call(nick, "status", timeout=5) | {"local": True}
        status["approvals"] = approvals_in(status)
    except NotRunning:
        status = {"state": "not running", "local": True, "running": False}
    except ControlError as error:
        status = {"state": "unresponsive", "local": True, "problem": str(error)}
    return _now(status | {"approvals": []} if in_agents_shell() else status)


def _now(status: Row) -> Row:
    problem, cure = status.get("problem"), status.get("cure")
    if not problem and (
        status["state"] == Activity.BROKEN or status.get("reason") == Reason.BUDGET
    ):
        problem = status["summary"].partition(";")[0]
    return {
        "now": problem or status["state"],
        "local": status["local"],
        "running": status.get("running", status["state"] != "offline"),
        "problem": problem,
        "cure": cure,
        "approvals": status.get("approvals", []),
    }


def _lines(digests: dict[str, Row]) -> Iterator[str]:
    if not digests:
        yield "No agent is registered."
    needs = [
        f"  {line}"
        for kind in (_approvals, _questions, _troubles, _failures)
        for nick, digest in digests.items()
        for line in kind(nick, digest)
    ]
    yield from ["Needs you:", *needs, ""] if needs else []
    for nick, digest in digests.items():
        unread = f"; {unread_in_words(digest['unread'])}" if digest["unread"] else ""
        yield f"{nick}: {digest['now']}{unread}"
        if digest["source"]:
            lines = digest_lines(digest, _retry(nick), _needs_the_user)
            yield from (f"  {line}" for line in lines)


def _approvals(nick: str, digest: Row) -> Iterator[str]:
    for approval in digest["approvals"]:
        yield from approval_lines(nick, approval, ACTION_CHARACTERS)


def _questions(nick: str, digest: Row) -> Iterator[str]:
    for entry in filter(_needs_the_user, digest["waiting"]):
        yield f"{nick} has asked a question, in request {entry_line(entry)}"


def _troubles(nick: str, digest: Row) -> Iterator[str]:
    count = digest["counts"]["waiting"] + digest["counts"]["open"]
    if (count or digest["unread"]) and not digest["running"]:
        where = "" if digest["local"] else "On its machine: "
        requests = f", with {count} open request{'s' * (count != 1)}" if count else ""
        unread = f", and {unread_in_words(digest['unread'])}" if digest["unread"] else ""
        yield f"{nick} is down{requests}{unread}."
        yield f"  {where}culture start {nick}"
    if digest["problem"]:
        yield f"{nick}: {'; '.join(filter(None, [digest['problem'], digest['cure']]))}"
    if digest["ledger_problem"]:
        yield f"{nick}: {digest['ledger_problem']}"


def _failures(nick: str, digest: Row) -> Iterator[str]:
    for entry in filter(_needs_the_user, digest["failed"]):
        first, *rest = entry_lines(entry, _retry(nick))
        yield from [f"{nick} did not do request {first}", *rest]


def _needs_the_user(entry: Entry) -> bool:
    is_question = entry["state"] == State.WAITING and entry["code"] == Reason.ANSWER
    return entry["state"] in FAULTS or (is_question and not entry["agent_offline"])


def _retry(nick: str) -> str:
    return f"culture agent retry {nick}"
