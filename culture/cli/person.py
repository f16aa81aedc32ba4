"""The IRC tools for a person: one short connection under their account."""

import json
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from culture.cli.errors import CommandError
from culture.cli.settings import print_warning
from culture.client.errors import Disconnected, Refused
from culture.client.registration import Login
from culture.client.visit import Visit
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.config.server import ServerConfig
from culture.ipc.results import Result
from culture.net.endpoints import server_endpoint
from culture.protocol.names import full_nick, is_nick


def use_as_person(config: str | Path | None, tool: str, arguments: dict[str, Any]) -> Result:
    from twisted.internet import reactor

    if tool.endswith("_context"):
        verb = tool.removesuffix("_context")
        raise CommandError(f"say which agent: run `culture agent {verb} NICK`")
    machine = load_machine(None if config is None else Path(config), print_warning)
    login = read_login(Home.locate().login, machine.server)
    visit = Visit(reactor, server_endpoint(reactor, machine), login)
    try:
        return _run(reactor, visit.use(tool, arguments))
    except (Refused, Disconnected) as error:
        raise CommandError(str(error)) from None


def read_login(path: Path, server: ServerConfig) -> Login:
    form = '{"account": "NAME", "password": "..."}'
    try:
        saved = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise CommandError(
            f"you have no login: run `culture up`, or save {form} as {path} with mode 600"
        ) from None
    except ValueError:
        saved = None
    match saved:
        case {"account": str(account), "password": str(password)} if is_nick(account):
            nick = account if server.nick_policy == "open" else full_nick(server.name, account)
            return Login(nick, password)
    raise CommandError(f"{path} should hold {form}")


def _run(reactor: Any, work: Coroutine[Deferred[Any], Any, Result]) -> Result:
    outcome: list[Result | Failure] = []

    def finish(result: Result | Failure) -> None:
        outcome.append(result)
        reactor.stop()

    reactor.callWhenRunning(lambda: Deferred.fromCoroutine(work).addBoth(finish))
    # There is nothing to tidy, so an interrupt may end the process as it would any other.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    reactor.run(installSignalHandlers=False)
    [result] = outcome
    if isinstance(result, Failure):
        result.raiseException()
    return result
