"""The pytest plugin, in a pytest of its own: its tests cannot share a reactor with trial's."""

from twisted.trial.unittest import SynchronousTestCase

from tests.examples import WITH_FIXTURES, Project

CONFTEST = 'pytest_plugins = ["culture.testing.fixtures"]'
MIXED = """
import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.task import deferLater
from twisted.trial.unittest import TestCase

from culture.client.protocol import CultureClient
from culture.testing.programs import ProgramSetup

homes = []


class Broken(CultureClient):
    def signedOn(self):
        raise ZeroDivisionError("a fault in the bot")


@ensureDeferred
async def test_an_unexpected_exception(culture_connect, culture_server):
    homes.append(culture_server.home.root)
    await culture_connect("broken", Broken)


@ensureDeferred
async def test_an_expected_exception(culture_connect, logged_failures):
    await culture_connect("broken", Broken)
    assert logged_failures.pop().check(ZeroDivisionError)


def test_the_home_of_an_earlier_test_is_gone():
    assert not homes[0].exists()


@ensureDeferred
async def test_silence_is_explained(culture_client):
    await culture_client.msg("#general", "Anyone?")
    with pytest.raises(AssertionError, match="heard .*<spark-alice> Anyone"):
        await culture_client.expect("Anyone", timeout=0)


@ensureDeferred
async def test_an_agent_that_cannot_start_says_why(culture_agent):
    with pytest.raises(AssertionError, match="absent is not installed"):
        await culture_agent("a", lambda url, home: ProgramSetup("absent", "model", {}))


class LaterTests(TestCase):
    async def test_trial_in_the_same_run(self):
        self.assertEqual(await deferLater(reactor, 0, int), 0)
"""
SIMPLE = """
from twisted.internet import reactor

def test_it(culture_client):
    assert (culture_client.nickname, type(reactor).__name__[:7]) == ("spark-alice", "Asyncio")
"""


class PluginTests(SynchronousTestCase):
    def setUp(self):
        self.project = Project(self)

    def test_only_an_exception_that_nobody_expected_fails_a_test(self):
        self.project.write("conftest.py", CONFTEST)
        self.project.write("test_mixed.py", MIXED)
        printed = self.project.python("pytest", status=1)
        self.assertRegex(printed, r"= 6 passed, (\d+ warnings?, )?1 error in")
        self.assertIn("ERROR test_mixed.py::test_an_unexpected_exception", printed)
        self.assertIn("ZeroDivisionError: a fault in the bot", printed)

    def test_a_project_may_choose_its_reactor(self):
        self.project.write("test_simple.py", SIMPLE)
        self.assertIn(" 1 passed", self.project.python(*WITH_FIXTURES, "--reactor=asyncio"))

    def test_a_project_that_does_not_ask_has_none_of_it(self):
        self.project.write("test_simple.py", SIMPLE)
        self.assertIn("fixture 'culture_client' not found", self.project.python("pytest", status=1))
