"""The IRC tools when no agent calls them: a connection under the user's own account."""

import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.interfaces import IStreamClientEndpoint

from culture.cli.account.login import read_login, stored_login
from culture.cli.connection.reactor import run_reactor
from culture.cli.connection.work_tables import in_agents_shell
from culture.cli.errors import CommandError
from culture.cli.settings import print_warning
from culture.cli.terminal import harmless, progress
from culture.client.actions import Row, row
from culture.client.connection import connect
from culture.client.files import FileHost
from culture.client.following import Follower
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.client.visit import Visit
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.ipc.results import Result
from culture.net.endpoints import server_endpoint
from culture.net.reactor import reactor
from culture.protocol.names import full_nick

T = TypeVar("T")


def use_as_user(
    config: str | Path | None, tool: str, arguments: dict[str, Any], files: Sequence[Path] = ()
) -> Result:
    async def upload(client: CultureClient) -> list[str]:
        return await FileHost.of(reactor, client, machine.connect).links_to(files)

    if tool.endswith("_context"):
        verb = tool.removesuffix("_context")
        raise CommandError(f"say which agent: run `culture agent {verb} NICK`")
    machine = _machine(config)
    visit = Visit(reactor, *_route(machine), _warn)
    with progress("Waiting for a reply", logged=False) if tool == "irc_ask" else nullcontext():
        return run_reactor(reactor, visit.use(tool, arguments, upload if files else None))


def use_file_host(config: str | Path | None, job: Callable[[FileHost], Awaitable[T]]) -> T:
    """As the user. One who has no login is a guest, and so is an agent's shell."""
    machine, path = _machine(config), Home.locate().login
    if in_agents_shell() or stored_login(path) is None:
        login = Login(full_nick(machine.server.name, f"file{os.getpid()}"))
    else:
        login = read_login(path, machine.server)
    endpoint = server_endpoint(reactor, machine, sends_password=login.password is not None)

    async def visit() -> T:
        client = await connect(reactor, endpoint, login)
        try:
            host = FileHost.of(reactor, client, machine.connect)
        finally:
            await client.close()
        return await job(host)

    return run_reactor(reactor, visit())


def follow_as_user(
    config: str | Path | None, arguments: dict[str, Any], show: Callable[[Row], None]
) -> None:
    follower = Follower(reactor, *_route(_machine(config)), lambda chat: show(row(chat)), _warn)
    run_reactor(reactor, follower.follow(arguments["channel"], arguments["limit"]))


def _warn(text: str) -> None:
    print(f"culture: {harmless(text)}", file=sys.stderr, flush=True)


def _machine(config: str | Path | None) -> MachineConfig:
    return load_machine(None if config is None else Path(config), print_warning)


def _route(machine: MachineConfig) -> tuple[IStreamClientEndpoint, Login]:
    return server_endpoint(reactor, machine), read_login(Home.locate().login, machine.server)
