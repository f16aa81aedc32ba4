"""The bot of docs/clients.md works as the page says."""

import subprocess
import sys

from twisted.internet import reactor
from twisted.trial.unittest import SynchronousTestCase, TestCase

from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer
from tests.examples import WITH_FIXTURES, Project

TWISTD = (sys.executable, "-c", "from twisted.scripts.twistd import run; run()")


class PytestTests(SynchronousTestCase):
    def test_its_own_tests_pass(self):
        project = Project(self)
        project.extract("clients.md")
        self.assertIn(" 2 passed", project.python(*WITH_FIXTURES))


class TwistdTests(TestCase):
    timeout = 180

    async def test_it_logs_in_and_answers(self):
        project = Project(self)
        project.extract("clients.md")
        server = LocalServer(reactor, project.root / "culture")
        self.addCleanup(server.stop)
        server.add_account("numberer")
        ori = await server.client("ori", caps=["message-tags", "account-tag"], join="#general")
        bot = subprocess.Popen(
            [*TWISTD, "--nodaemon", "--python", "numberer.py"],
            cwd=project.root,
            env=project.environment | {"PORT": str(server.port), "PASSWORD": PASSWORD},
            stdout=subprocess.DEVNULL,
        )
        self.addCleanup(bot.wait)
        self.addCleanup(bot.kill)
        await ori.expect("JOIN")
        ori.send("PRIVMSG #general :!number one")
        answer = await ori.expect("NOTICE", "1\tone")
        self.assertEqual((answer.tags["account"], answer.tags["bot"]), ("spark-numberer", ""))
