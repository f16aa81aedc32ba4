"""The checks that go through the server, as a person's messages do."""

import os
from collections.abc import Iterator
from typing import Any

from twisted.internet.defer import Deferred, TimeoutError, gatherResults

from culture.cli.account.login import read_login
from culture.cli.doctor.findings import Finding, in_files, ok, problem, warning
from culture.cli.doctor.setup import Setup
from culture.cli.errors import CommandError
from culture.cli.reports.agent_state import Row
from culture.client.connection import connect
from culture.client.errors import Disconnected, Refused
from culture.client.mesh import survey
from culture.client.probe import Prober
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.config.problems import ConfigError
from culture.net.endpoints import server_endpoint
from culture.net.interfaces import IReactor
from culture.protocol.extensions import STATE
from culture.protocol.names import full_nick

PROBE_SECONDS = 15
DEEP_SECONDS = 180

_QUESTION = "This is a test by `culture doctor`. Use no tools, and answer with the word OK."
_FREE = ("idle", "resting", "starting")


async def check_network(reactor: IReactor, setup: Setup, deep: bool) -> dict[str, list[Finding]]:
    prober = Prober(reactor)
    try:
        login = _login(setup)
        endpoint = server_endpoint(reactor, setup.machine, sends_password=bool(login.password))
        links = list(_links(await survey(reactor, endpoint, login)))
        client = await connect(reactor, endpoint, login, prober)
    except ConfigError as error:
        return {"probe": list(in_files(error.problems))}
    except (CommandError, Disconnected, Refused) as error:
        cure = f"check the server's address in {setup.path}, and your login in {setup.home.login}"
        return {"probe": [problem(f"cannot get in: {error}", cure)]}
    running = [row for row in setup.rows if row["pid"]]
    probes = [Deferred.fromCoroutine(_probe(prober, client, row, deep)) for row in running]
    answers = [each for findings in await gatherResults(probes) for each in findings]
    await client.close()
    return {"links": links, "probe": [ok(f"the server let {client.nickname} in"), *answers]}


def _login(setup: Setup) -> Login:
    """From an agent's shell this is a guest, and never speaks with an owner's authority."""
    if setup.home.login.exists() and not os.environ.get("CULTURE_NICK"):
        return read_login(setup.home.login, setup.machine.server)
    return Login(full_nick(setup.machine.server.name, f"doctor{os.getpid()}"))


async def _probe(prober: Prober, client: CultureClient, row: Row, deep: bool) -> list[Finding]:
    nick = row["nick"]
    cure = f"see `culture agent logs {nick}`"
    findings = []
    waited_for, seconds = "a message", PROBE_SECONDS
    try:
        took = await prober.ping(client, nick, seconds)
        findings.append(ok(f"{nick} answered through the server in {took * 1000:.0f} ms"))
        if not deep:
            return findings
        if row["state"] not in _FREE or row["queued"]:
            busy = f"{nick} is {row['state']}, so its model was not called"
            return [*findings, warning(busy, "try again when it is idle")]
        waited_for, seconds = "a request to its model", DEEP_SECONDS
        outcome, took = await prober.ask(client, nick, _QUESTION, seconds)
    except TimeoutError:
        silence = f"{nick} did not answer {waited_for} in {seconds} seconds"
        return [*findings, problem(silence, cure)]
    except (Refused, Disconnected) as error:
        return [*findings, problem(f"{nick} cannot be reached: {error}", cure)]
    if outcome.tags.get(STATE) != "done":
        return [*findings, problem(f"{nick} could not use its model: {outcome.text}", cure)]
    return [*findings, ok(f"{nick}'s model answered in {took:.1f} s")]


def _links(report: dict[str, Any]) -> Iterator[Finding]:
    cure = "see `culture link list` here, and `culture doctor` there"
    for peer in report["peers"]:
        name = peer["name"]
        if peer["state"] == "down":
            yield problem(f"{name} is down: {peer['reason'] or 'it has not been heard'}", cure)
        elif peer["state"] != "up":
            yield warning(f"{name} is {peer['lag_events']} events behind", "wait, and look again")
        else:
            yield ok(f"{name} is linked")
    for each in report["problems"]:
        yield problem(each, cure)
    for one, other in report["missing_links"]:
        invite = f"on {one}, run `culture link invite {other}`"
        yield warning(f"{one} and {other} are not linked, so neither hears the other", invite)
