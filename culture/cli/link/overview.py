"""``culture link list`` and ``culture mesh overview``: the network, as the server sees it."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import Any

from culture.cli.account.login import read_login
from culture.cli.connection.reactor import run_reactor
from culture.cli.settings import add_config_option, machine_config
from culture.cli.terminal import harmless, print_table
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.protocol.names import full_nick
from culture.protocol.times import format_time

Report = dict[str, Any]


def configure_list(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture link list --json"
    _add_options(parser)
    parser.set_defaults(run=_list)


def configure_overview(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture mesh overview"
    _add_options(parser)
    parser.set_defaults(run=_overview)


def _add_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def mesh_status(machine: MachineConfig) -> Report:
    """Raises `CommandError`. It runs the reactor, so call it once."""
    from culture.client.mesh import survey
    from culture.client.registration import Login
    from culture.net.endpoints import server_endpoint
    from culture.net.reactor import reactor

    saved = Home.locate().login
    guest = Login(full_nick(machine.server.name, f"mesh{os.getpid()}"))
    login = read_login(saved, machine.server) if saved.exists() else guest
    endpoint = server_endpoint(reactor, machine, sends_password=login is not guest)
    return run_reactor(reactor, survey(reactor, endpoint, login))


def _list(arguments: Namespace) -> None:
    report = mesh_status(machine_config(arguments))
    if arguments.json:
        print(json.dumps({key: report[key] for key in ("name", "peers", "problems")}, indent=2))
        return
    if rows := [(p["name"], p["state"], p["trust"], _lag(p), _remark(p)) for p in report["peers"]]:
        print_table(("PEER", "STATE", "TRUST", "LAG", "NOTE"), rows)
    else:
        print(f"{report['name']} has no peers; link one with `culture link invite NAME`.")
    _show_problems(report["problems"])


def _overview(arguments: Namespace) -> None:
    report = mesh_status(machine_config(arguments))
    if arguments.json:
        print(json.dumps(report, indent=2))
        return
    up = [peer["name"] for peer in report["peers"] if peer["state"] != "down"]
    servers = [(report["name"], "this server", ", ".join(up), "")]
    servers += [(p["name"], p["state"], ", ".join(p["links"]), _remark(p)) for p in report["peers"]]
    print_table(("SERVER", "STATE", "LINKED TO", "NOTE"), servers)
    rooms = [(r["channel"], str(r["members"]), r["purpose"] or r["topic"]) for r in report["rooms"]]
    agents = [(each["nick"], each["server"], str(each.get("state"))) for each in report["agents"]]
    for headings, rows in (
        (("ROOM", "MEMBERS", "ABOUT"), rooms),
        (("AGENT", "SERVER", "STATE"), agents),
    ):
        if rows:
            print()
            print_table(headings, rows)
    missing = [
        f"{one} and {other} are not linked, so neither hears the other; "
        f"on {one}, see `culture link list`, or run `culture link invite {other}`"
        for one, other in report["missing_links"]
    ]
    _show_problems(report["problems"] + missing)


def _lag(peer: Report) -> str:
    count = peer["lag_events"]
    return f"{count} event{'s' * (count > 1)}, {peer['lag_seconds']:.0f} s" if count else "none"


def _remark(peer: Report) -> str:
    remarks = [peer["reason"]]
    if peer["gap_at"] is not None:
        remarks.append(f"events were pruned unsent, as noticed {format_time(peer['gap_at'])}")
    if peer["refused"]:
        remarks.append(f"{peer['refused']} of its events were refused; see the log")
    return "; ".join(filter(None, remarks))


def _show_problems(problems: list[str]) -> None:
    for problem in problems:
        print(f"\nwarning: {harmless(problem)}")
