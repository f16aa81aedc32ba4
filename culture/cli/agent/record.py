"""``culture agent show`` and ``diff``: what was done for a request, from the server's record."""

import json
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

from culture.cli.agent.record_text import ending, heading, step_text
from culture.cli.connection.work_tables import Row, ask_server, find_in_roster
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, checked, machine_config
from culture.cli.terminal import harmless, warn
from culture.config.machine import MachineConfig
from culture.config.values import Between, integer
from culture.protocol.steps import StepKind, StepState
from culture.protocol.work import OPEN_STATES, StepReport, read

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection
    from culture.client.work import Diff

# With no number, the request is chosen from so many of those that changed last.
CANDIDATES = 500
_PATIENCE_SECONDS = 10


def configure_show(parser: ArgumentParser) -> None:
    _add_request(parser, "the one that is running, or else the latest")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the request ends")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.epilog = f"example:\n  {parser.prog} reviewer --follow"
    parser.set_defaults(run=_run, job=_show)


def configure_diff(parser: ArgumentParser) -> None:
    _add_request(parser, "the latest that changed files")
    parser.epilog = f"example:\n  {parser.prog} reviewer 7 | git apply"
    parser.set_defaults(run=_run, job=_diff)


def _add_request(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("agent", metavar="AGENT", help="a suffix, or a nick on any linked server")
    parser.add_argument(
        "number",
        nargs="?",
        type=checked(lambda text: Between(0, 2**31)(integer(text))),
        metavar="N",
        help=f"which request; by default {default}",
    )
    add_config_option(parser)


def _run(arguments: Namespace) -> None:
    machine = machine_config(arguments)
    ask_server(machine, partial(arguments.job, machine, arguments), _PATIENCE_SECONDS)


async def _show(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    agent = await _agent(server, machine, arguments.agent)
    # One who follows has often just asked, so a request that has yet to begin comes first.
    states = ("working", "waiting", *["queued"] * arguments.follow, "closed", "queued")
    request = await _numbered(server, agent, arguments.number)
    for state in states:
        request = request or await _latest(server, agent, state)
    if request is None:
        raise CommandError(f"{agent['agent']} has no request whose steps you may see")
    if arguments.follow:
        from culture.cli.agent.step_follower import StepFollower

        await StepFollower(server, request, arguments.json).follow()
        return
    steps = await server.rows("STEPS", agent=agent["agent"], msgid=request["msgid"])
    if arguments.json:
        print(json.dumps({"request": request, "agent_online": agent["online"], "steps": steps}))
        return
    print(heading(request, agent["online"]))
    print("\n".join(step_text(read(StepReport, row)) for row in steps) or "No step is recorded.")
    if request["state"] not in OPEN_STATES:
        print(ending(request))


async def _diff(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    agent = await _agent(server, machine, arguments.agent)
    request = (
        await _numbered(server, agent, arguments.number)
        or await _latest(server, agent, "all", with_changes=True)
        or await _latest(server, agent, "closed")  # It says why there are none.
    )
    if request is None:
        raise CommandError(f"{agent['agent']} has no request with changes that you may see")
    its = {"agent": agent["agent"], "msgid": request["msgid"]}
    diff = await fetch_diff(server, **its)
    steps = await server.rows("STEPS", None, kind=StepKind.CHANGES, last=1, **its)
    fault = " ".join(harmless(row["text"]) for row in steps if row["state"] == StepState.FAILED)
    if diff is None or not diff.patch:
        raise CommandError(f"request {request['number']} has no diff: {fault or _why(request)}")
    if fault:
        warn(f"this diff lacks the request's last turn: {fault}")
    write_diff(diff)


async def fetch_diff(server: "WorkConnection", agent: str, msgid: str) -> "Diff | None":
    from culture.client.work import joined

    try:
        return joined(await server.rows("DIFFS", agent=agent, msgid=msgid))
    except ValueError as error:
        raise CommandError(str(error)) from None


def write_diff(diff: "Diff") -> None:
    """Anything but a terminal gets the exact bytes."""
    if diff.masked:
        warn("a secret is masked in this diff, so it is not exactly what changed")
    if sys.stdout.isatty():
        sys.stdout.write(harmless(diff.patch.decode(errors="backslashreplace")))
    else:
        sys.stdout.buffer.write(diff.patch)


def _why(request: Row) -> str:
    """Why there is no diff, when no step says so."""
    if _has_changes(request):
        return "it has not reached this server, or has been erased"
    if request["state"] in OPEN_STATES:
        return "its turn has not ended"
    return "it changed no file" if request["changes"] else "no snapshot was taken for it"


def _has_changes(request: Row) -> bool:
    return bool(request["changes"] and request["changes"]["files"])


async def _agent(server: "WorkConnection", machine: MachineConfig, name: str) -> Row:
    if agent := find_in_roster(await server.roster(), machine, name):
        return agent
    raise CommandError(f"there is no agent {name}; `culture status` lists them")


async def _numbered(server: "WorkConnection", agent: Row, number: int | None) -> Row | None:
    if number is None:
        return None
    nick = agent["agent"]
    for row in await server.rows("REQUESTS", 1, agent=nick, number=number):
        if "show" in row["may"]:
            return row
        raise CommandError(
            f"the record of request {number} is only for its asker, and for owners who may read it"
        )
    raise CommandError(f"{nick} has no request {number} that you may see")


async def _latest(
    server: "WorkConnection", agent: Row, state: str, with_changes: bool = False
) -> Row | None:
    # Most polls end with nothing done, and would hide the last real request.
    polls = "no" if state in ("closed", "queued") else "yes"
    rows = await server.rows("REQUESTS", CANDIDATES, agent=agent["agent"], state=state, polls=polls)
    shown = [
        row for row in rows if "show" in row["may"] and (_has_changes(row) or not with_changes)
    ]
    return max(shown, key=itemgetter("number"), default=None)
