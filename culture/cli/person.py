"""The IRC tools for a person: a connection under their account."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from twisted.internet.interfaces import IStreamClientEndpoint

from culture.cli.errors import CommandError
from culture.cli.login import read_login
from culture.cli.running import run_reactor
from culture.cli.settings import print_warning
from culture.cli.terminal import harmless, progress
from culture.client.actions import Row, row
from culture.client.following import Follower
from culture.client.registration import Login
from culture.client.visit import Visit
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.ipc.results import Result
from culture.net.endpoints import server_endpoint
from culture.net.reactor import reactor


def use_as_person(config: str | Path | None, tool: str, arguments: dict[str, Any]) -> Result:
    if tool.endswith("_context"):
        verb = tool.removesuffix("_context")
        raise CommandError(f"say which agent: run `culture agent {verb} NICK`")
    visit = Visit(reactor, *_route(config))
    with progress("Waiting for a reply", logged=False) if tool == "irc_ask" else nullcontext():
        return run_reactor(reactor, visit.use(tool, arguments))


def follow_as_person(
    config: str | Path | None, arguments: dict[str, Any], show: Callable[[Row], None]
) -> None:
    def warn(text: str) -> None:
        print(f"culture: {harmless(text)}", file=sys.stderr, flush=True)

    follower = Follower(reactor, *_route(config), lambda chat: show(row(chat)), warn)
    run_reactor(reactor, follower.follow(arguments["channel"], arguments["limit"]))


def _route(config: str | Path | None) -> tuple[IStreamClientEndpoint, Login]:
    machine = load_machine(None if config is None else Path(config), print_warning)
    return server_endpoint(reactor, machine), read_login(Home.locate().login, machine.server)
