"""``culture status``."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from culture.cli.connection.work_tables import (
    ACTION_CHARACTERS,
    approval_lines,
    ask_server,
    find_in_roster,
    last_seen,
    unread_in_words,
)
from culture.cli.daemons.selection import agent_files, chosen_server, running_agents
from culture.cli.errors import NOT_RUNNING, CommandError, TablesUnavailable
from culture.cli.reports.agent_state import (
    TROUBLE,
    Row,
    agent_row,
    remote_row,
    roster_facts,
    shown_state,
)
from culture.cli.server.ports import is_local
from culture.cli.server.state import describe, server_status
from culture.cli.settings import add_config_option, machine_config, print_warning
from culture.cli.terminal import Styled, harmless, print_table
from culture.config.agent import AgentConfig
from culture.config.loading import load_agents
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.protocol.names import fold
from culture.protocol.work import Kind

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

_COLOURS = {"idle": "green", "resting": "green", "working": "cyan", "waiting": "yellow"}
_PATIENCE_SECONDS = 3

_Configs = dict[str, AgentConfig | ConfigError | None]


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture status\n  culture agent status reviewer --json"
    parser.add_argument("agent", nargs="?", metavar="AGENT", help="show this one in full")
    parser.add_argument("--all", action="store_true", help="include archived agents")
    parser.add_argument("--tag", help="only the agents with this tag")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> int:
    from culture.contracts.discovery import option_names

    exit_status = 0
    try:
        machine = machine_config(arguments)
    except ConfigError as error:
        # What is running still matters, and may be why the user is looking.
        print(error, file=sys.stderr)
        machine, exit_status = MachineConfig(), os.EX_CONFIG
    agents = load_agents(machine, print_warning, option_names())
    configs: _Configs = {fold(nick): config for nick, config in agents.items()}
    if arguments.agent:
        row = _one_agent(arguments, None if exit_status else machine, configs)
        print(json.dumps(row, indent=2) if arguments.json else _details(row))
        return exit_status or (0 if row["pid"] or row["connected"] else NOT_RUNNING)
    for files in [] if exit_status and arguments.config else running_agents(arguments):
        configs.setdefault(files.name, None)
    # All are asked at once, so that the waits for those that are silent do not add up.
    with ThreadPoolExecutor(16) as pool:
        checking = None
        if not exit_status and is_local(machine.server.host):
            checking = pool.submit(server_status, chosen_server(arguments), _PATIENCE_SECONDS)
        local = pool.map(agent_row, configs, configs.values())
        roster = _read_roster(None if exit_status else machine)
        rows = list(map(roster.completed, local))
        server = checking.result() if checking else None
    others = (agent for nick, agent in sorted(roster.agents.items()) if nick not in configs)
    rows += [remote_row(agent, roster.approvals) for agent in others]
    rows = [row for row in rows if _wanted(row, arguments)]
    if arguments.json:
        result = {"server": server, "agents": rows, "roster_problem": roster.problem}
        print(json.dumps(result, indent=2))
        return exit_status
    if server:
        print(describe(server))
        if restarts := _restarts(server):
            print(harmless(f"{server['name']}: {restarts}"))
    if rows or not exit_status:
        _print_table(rows)
    if warning := _unkept([server, *rows] if server else rows):
        print(warning)
    if roster.problem and not (server and server["state"] == "stopped"):
        print(f"Only this machine's agents are listed: {roster.problem}")
    return exit_status


@dataclass(frozen=True)
class _Roster:
    """The server's agents by folded nick, and their open approvals; or why they are not known."""

    agents: dict[str, Row] = field(default_factory=dict)
    approvals: list[Row] = field(default_factory=list)
    problem: str | None = None

    def completed(self, row: Row) -> Row:
        agent = self.agents.get(fold(row["nick"]))
        return (
            row | {k: v for k, v in roster_facts(agent).items() if k not in row} if agent else row
        )


def _read_roster(machine: MachineConfig | None) -> _Roster:
    async def read(server: "WorkConnection") -> _Roster:
        return _Roster(await server.roster(), await server.rows("APPROVALS", state="open"))

    try:
        return ask_server(machine, read, _PATIENCE_SECONDS) if machine else _Roster()
    except TablesUnavailable as error:
        return _Roster(problem=str(error))


def _one_agent(arguments: Namespace, machine: MachineConfig | None, configs: _Configs) -> Row:
    try:
        nick = fold(agent_files(arguments, arguments.agent).name)
    except CommandError as unknown:
        roster = _read_roster(machine)
        if machine and (agent := find_in_roster(roster.agents, machine, arguments.agent)):
            return remote_row(agent, roster.approvals)
        why = f" (other machines' agents are not known: {roster.problem})" if roster.problem else ""
        raise CommandError(f"{unknown}{why}") from None
    row = agent_row(nick, configs.get(nick))
    return row if row["pid"] else _read_roster(machine).completed(row)


def _wanted(row: Row, arguments: Namespace) -> bool:
    if arguments.tag and arguments.tag not in row["tags"]:
        return False
    return bool(arguments.all or row["state"] != "archived")


def _doing(row: Row) -> str:
    state, current = shown_state(row), row.get("current")
    if not current:
        return state
    if state != row["state"]:
        state = f"{state}, and {row['state']}"
    if current["kind"] == Kind.POLL:
        return f"{state} in a poll of {current['target']}, {current['seconds']:.0f} s"
    who = f"for {current['author']} " if current["author"] else ""
    return f"{state} {who}in {current['target'] or 'private'}, {current['seconds']:.0f} s"


def _spent(row: Row) -> str:
    today = row.get("today")
    if not today:
        return ""
    tokens = today["input_tokens"] + today["output_tokens"]
    turns = f"{today['turns']} turn{'' if today['turns'] == 1 else 's'}"
    cost = f", ${today['cost']:.2f}" if today["cost"] else ""
    return f"{turns}, {tokens:,} tokens{cost}"


def _held(row: Row) -> str:
    """Why it cannot go on. A summary begins with that, in words."""
    if not row["reason"] or row["problem"]:
        return ""
    return str(row.get("summary") or row["reason"]).partition(";")[0]


def _absence(row: Row) -> str:
    if row["pid"] or row["connected"] or not row.get("last_seen"):
        return ""
    status = f' (it last said "{row["last_status"]}")' if row["last_status"] else ""
    requests = f"; {row['open']} open request{'s' * (row['open'] != 1)}" if row["open"] else ""
    unread = f"; {unread_in_words(row['unread'])}" if row["unread"] else ""
    return f"{last_seen(row)}{status}{requests}{unread}"


def _unkept(daemons: list[Row]) -> str:
    names = [each.get("nick") or each["name"] for each in daemons if each.get("unkept")]
    if not names:
        return ""
    return f"The keeper is gone, so nothing would restart {', '.join(names)}. Run `culture up`."


def _restarts(row: Row) -> str:
    count, last_exit = row.get("restarts"), row.get("last_exit")
    restarts = f"restarted {count} time{'s' * (count != 1)}" if count else ""
    return "; ".join(filter(None, [restarts, last_exit and f"its last exit: {last_exit}"]))


def _details(row: Row) -> str:
    facts = {
        "state": _doing(row),
        "reason": _held(row),
        "problem": row["problem"],
        "cure": row["cure"],
        "absence": _absence(row),
        "restarts": _restarts(row),
        "keeper": _unkept([row]),
        "warning": row.get("warning"),
        "config": row["config_error"],
        "backend": " ".join(filter(None, [row["backend"], row["model"]])),
        "login": row.get("credential"),
        "channels": ", ".join(row["channels"]),
        "queued": row.get("queued"),
        "sessions": "; ".join(f"{s['place']} ({s['state']})" for s in row.get("sessions", ())),
        "today": _spent(row),
        "supervisor": row.get("supervisor"),
        "tags": ", ".join(row["tags"]),
        "directory": row["directory"],
        "pid": row["pid"],
        "log": row["log"],
    }
    lines = [f"  {name:<11} {value}" for name, value in facts.items() if value not in (None, "")]
    lines += [line for each in row["approvals"] for line in approval_lines(row["nick"], each)]
    return harmless("\n".join([f"{row['icon'] or ''} {row['nick']}".strip(), *lines]))


def _print_table(rows: list[Row]) -> None:
    if not rows:
        print("No agents. `culture agent create NAME` makes one in the current directory.")
        return
    print_table(("AGENT", "STATE", "BACKEND", "QUEUED", "TODAY", "TAGS"), map(_cells, rows))
    for row in rows:
        held = "; ".join(filter(None, [_held(row), row["problem"], row["cure"]]))
        for note in filter(None, [held, row["config_error"], _absence(row), _restarts(row)]):
            print(harmless(f"{row['nick']}: {note}"))
        for approval in row["approvals"]:
            print(harmless("\n".join(approval_lines(row["nick"], approval, ACTION_CHARACTERS))))


def _cells(row: Row) -> list[object]:
    state = shown_state(row)
    deserted = (row.get("open") or row.get("unread")) and not (row["pid"] or row["connected"])
    colour = "red" if state in TROUBLE or deserted else _COLOURS.get(state, "dim")
    return [
        f"{row['icon'] or ''} {row['nick']}",
        Styled(_doing(row), colour),
        row["backend"] or "",
        row.get("queued", ""),
        _spent(row),
        ", ".join(row["tags"]),
    ]
