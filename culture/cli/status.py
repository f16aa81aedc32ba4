"""``culture status``."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor

from culture.cli.agent_state import TROUBLE, Row, agent_row, shown_state
from culture.cli.choosing import agent_files, chosen_server, running_agents
from culture.cli.errors import NOT_RUNNING
from culture.cli.ports import is_local
from culture.cli.server_state import describe, server_status
from culture.cli.settings import add_config_option, machine_config, print_warning
from culture.cli.terminal import Styled, harmless, print_table
from culture.config.agent import AgentConfig
from culture.config.loading import load_agents
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.protocol.names import fold

_COLOURS = {"idle": "green", "resting": "green", "working": "cyan", "waiting": "yellow"}


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture status\n  culture agent status reviewer --json"
    parser.add_argument("agent", nargs="?", metavar="AGENT", help="show this one in full")
    parser.add_argument("--all", action="store_true", help="include archived agents")
    parser.add_argument("--tag", help="only the agents with this tag")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> int:
    exit_status = 0
    try:
        machine = machine_config(arguments)
    except ConfigError as error:
        # What is running still matters, and may be why the user is looking.
        print(error, file=sys.stderr)
        machine, exit_status = MachineConfig(), os.EX_CONFIG
    configs: dict[str, AgentConfig | ConfigError | None] = {
        fold(nick): config for nick, config in load_agents(machine, print_warning).items()
    }
    if arguments.agent:
        nick = fold(agent_files(arguments, arguments.agent).name)
        row = agent_row(nick, configs.get(nick))
        print(json.dumps(row, indent=2) if arguments.json else _details(row))
        return exit_status or (0 if row["pid"] else NOT_RUNNING)
    for files in [] if exit_status and arguments.config else running_agents(arguments):
        configs.setdefault(files.name, None)
    with ThreadPoolExecutor(16) as pool:
        rows = [
            row for row in pool.map(agent_row, configs, configs.values()) if _wanted(row, arguments)
        ]
    server = None
    if not exit_status and is_local(machine.server.host):
        server = server_status(chosen_server(arguments))
    if arguments.json:
        print(json.dumps({"server": server, "agents": rows}, indent=2))
        return exit_status
    if server:
        print(describe(server))
    if rows or not exit_status:
        _print_table(rows)
    return exit_status


def _wanted(row: Row, arguments: Namespace) -> bool:
    if arguments.tag and arguments.tag not in row["tags"]:
        return False
    return bool(arguments.all or row["state"] != "archived")


def _doing(row: Row) -> str:
    current = row.get("current")
    if not current:
        return ""
    who = f"for {current['author']} " if current["author"] else ""
    return f"{who}in {current['target'] or 'private'}, {current['seconds']:.0f} s"


def _spent(row: Row) -> str:
    today = row.get("today")
    if not today:
        return ""
    tokens = today["input_tokens"] + today["output_tokens"]
    turns = f"{today['turns']} turn{'' if today['turns'] == 1 else 's'}"
    cost = f", ${today['cost']:.2f}" if today["cost"] else ""
    return f"{turns}, {tokens:,} tokens{cost}"


def _details(row: Row) -> str:
    facts = {
        "state": f"{shown_state(row)} {_doing(row)}".strip(),
        "problem": row["problem"],
        "warning": row.get("warning"),
        "config": row["config_error"],
        "backend": " ".join(filter(None, [row["backend"], row["model"]])),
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
    return harmless("\n".join([f"{row['icon'] or ''} {row['nick']}".strip(), *lines]))


def _print_table(rows: list[Row]) -> None:
    if not rows:
        print("No agents. `culture agent create NAME` makes one in the current directory.")
        return
    print_table(("AGENT", "STATE", "BACKEND", "QUEUED", "TODAY", "TAGS"), map(_cells, rows))
    for row in rows:
        for trouble in filter(None, [row["problem"], row["config_error"]]):
            print(harmless(f"{row['nick']}: {trouble}"))


def _cells(row: Row) -> list[object]:
    state = shown_state(row)
    colour = "red" if state in TROUBLE else _COLOURS.get(state, "dim")
    return [
        f"{row['icon'] or ''} {row['nick']}",
        Styled(f"{state} {_doing(row)}", colour),
        row["backend"] or "",
        row.get("queued", ""),
        _spent(row),
        ", ".join(row["tags"]),
    ]
