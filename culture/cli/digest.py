"""``culture digest``. It reads the ledgers, so it also tells of agents that are down."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from time import time
from typing import Any

from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, machine_config
from culture.config.home import Home
from culture.harness.control.authority import TERMINAL
from culture.harness.requests.digest import DEFAULT_SECONDS, digest, digest_lines, parse_span
from culture.harness.store.database import UnusableLedger
from culture.harness.store.store import LEDGER_FILE, Store
from culture.harness.wording import unmasked
from culture.ipc import ControlError
from culture.ipc.client import call
from culture.protocol.names import fold, full_nick
from culture.protocol.work import Spending


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture digest --since 2d"
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="by default, every agent")
    parser.add_argument(
        "--since", type=_span, default=DEFAULT_SECONDS, help="how far back: 90m, 2d; 12h by default"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _span(text: str) -> float:
    try:
        return parse_span(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _run(arguments: Namespace) -> None:
    machine = machine_config(arguments)
    known = [full_nick(machine.server.name, name) for name in machine.agents]
    nicks = [full_nick(machine.server.name, name) for name in arguments.agents] or known
    if unknown := [nick for nick in nicks if fold(nick) not in map(fold, known)]:
        raise CommandError(f"there is no agent {unknown[0]}; `culture status` lists them")
    digests = {nick: _digest(nick, time() - arguments.since) for nick in nicks}
    if arguments.json:
        print(json.dumps(digests))
        return
    for nick, summary in digests.items():
        print(f"{nick}: {summary['now']}")
        print(unmasked("\n".join(f"  {line}" for line in digest_lines(summary))))
    if not digests:
        print("No agent is registered.")


def _digest(nick: str, since: float) -> dict[str, Any]:
    try:
        status = call(nick, "status", timeout=5)
        now = {"now": status["problem"] or status["state"]}
    except ControlError as error:
        now = {"now": str(error)}
    path = Home.locate().agent_state(nick) / LEDGER_FILE
    if not path.exists():
        return now | digest([], Spending(), TERMINAL)
    try:
        with closing(Store(time, path)) as store:
            requests = store.requests.open_or_changed_since(since)
            spent = store.spending.since(since)
    except UnusableLedger as error:
        raise CommandError(str(error)) from None
    return now | digest(requests, spent, TERMINAL)
