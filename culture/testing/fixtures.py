"""
Fixtures for pytest-twisted, for authors of bots and backends. See docs/clients.md.

A project asks for them in its conftest.py: ``pytest_plugins = ["culture.testing.fixtures"]``.

The fixtures import the rest of Culture only when they run. Importing it installs a reactor, and
pytest loads this module before pytest-twisted has installed the one that ``--reactor`` names.
"""

from __future__ import annotations

import shutil
import tempfile
import unittest
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest
import pytest_twisted  # type: ignore[import-untyped]
from twisted.internet.defer import Deferred
from twisted.logger import LogEvent, LogLevel, globalLogPublisher
from twisted.python.failure import Failure

if TYPE_CHECKING:
    from culture.client.connection import ClientClass
    from culture.client.protocol import CultureClient
    from culture.net.interfaces import IReactor
    from culture.testing.local_agent import LocalAgent
    from culture.testing.local_server import LocalServer
    from culture.testing.model import ScriptedModel
    from culture.testing.programs import Program
    from culture.testing.recording_client import RecordingClient

    Connect = Callable[..., Awaitable[CultureClient]]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Run trial's tests first. They start the reactor, which pytest-twisted leaves running."""
    items.sort(key=lambda item: not isinstance(getattr(item, "instance", None), unittest.TestCase))


@pytest.fixture
def logged_failures() -> Iterator[list[Failure]]:
    """The exceptions that Twisted has logged. Any that is left at the end fails the test."""
    failures: list[Failure] = []

    def note(event: LogEvent) -> None:
        if "log_failure" in event and event.get("log_level") in (LogLevel.error, LogLevel.critical):
            failures.append(event["log_failure"])

    observer: Any = note
    globalLogPublisher.addObserver(observer)
    yield failures
    globalLogPublisher.removeObserver(observer)
    if failures:
        pytest.fail("".join(each.getTraceback() for each in failures), pytrace=False)


@pytest.fixture
def culture_server(logged_failures: list[Failure]) -> Iterator[LocalServer]:
    """The real server, named ``spark``, on free loopback ports and in a throwaway home."""
    from culture.testing.local_server import LocalServer

    # The path of a control socket must be short, and pytest's own folders have long names.
    root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
    try:
        server = LocalServer(_reactor(), root / "culture")
        yield server
        _wait_for(server.stop())
    finally:
        shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def culture_connect(culture_server: LocalServer) -> Iterator[Connect]:
    """``await culture_connect(name, protocol, owner=False)`` signs on with that account."""
    from culture.client.connection import connect
    from culture.client.registration import Login
    from culture.protocol.message import Message
    from culture.testing.lines import PASSWORD
    from culture.testing.recording_client import RecordingClient

    clients: list[CultureClient] = []

    async def sign_on(
        name: str, protocol: ClientClass = RecordingClient, *, owner: bool = False
    ) -> CultureClient:
        if culture_server.server.accounts.find(name) is None:
            culture_server.add_account(name, owner=owner)
        login = Login(name, PASSWORD)
        client = await connect(_reactor(), culture_server.endpoint(), login, protocol=protocol)
        clients.append(client)
        # The server answers in order, so by then it has done all that `signedOn` asked for.
        await client.request(Message("PING", ("ready",)))
        return client

    async def close_all() -> None:
        for client in clients:
            await client.close()

    yield sign_on
    _wait_for(close_all())


@pytest.fixture
def culture_client(culture_connect: Connect) -> RecordingClient:
    """The client of ``spark-alice``, who is an owner and is in #general."""
    from culture.client.actions import join

    async def arrive() -> CultureClient:
        client = await culture_connect("alice", owner=True)
        await join(client, "#general")
        return client

    return cast("RecordingClient", _wait_for(arrive()))


@pytest.fixture
def scripted_model(logged_failures: list[Failure]) -> Iterator[ScriptedModel]:
    """A model on loopback, at ``url``. It answers "OK" until the test sets its ``script``."""
    from culture.testing.model import Say, ScriptedModel, steps

    model = ScriptedModel(_reactor(), steps(Say("OK")))
    model.start()
    yield model
    _wait_for(model.stop())


@pytest.fixture
def culture_agent(
    culture_server: LocalServer, scripted_model: ScriptedModel
) -> Iterator[Callable[..., Awaitable[LocalAgent]]]:
    """``await culture_agent(name, program, **keys)`` starts an agent on the scripted model."""
    from culture.testing.local_agent import LocalAgent

    agents: list[LocalAgent] = []

    async def start(name: str, program: Program, **keys: object) -> LocalAgent:
        setup = program(scripted_model.url, culture_server.home.root.parent / "homes" / name)
        agent = LocalAgent(_reactor(), culture_server, setup, name, **keys)
        agents.append(agent)
        await agent.until_joined()
        return agent

    yield start
    for agent in agents:
        _wait_for(agent.stop())
        print(agent.log)  # pytest shows it if the test has failed.


def _reactor() -> IReactor:
    from twisted.internet import reactor

    return cast("IReactor", reactor)


def _wait_for(work: Coroutine[Deferred[Any], Any, object]) -> object:
    """Let the reactor run until ``work`` is done."""
    return pytest_twisted.blockon(Deferred.fromCoroutine(work))
