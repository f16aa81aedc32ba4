"""The real server for the console to talk to, with people only."""

import tempfile
from pathlib import Path

from twisted.internet import reactor
from twisted.trial.unittest import TestCase

from culture.client import actions
from culture.client.connection import connect
from culture.client.registration import Login
from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until
from tests.client.wire import Recorder
from tests.programs.browser import call, link_to


class ConsoleCase(TestCase):
    """The console is ori's, and `bob` is another client in #general."""

    timeout = 400

    async def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory(prefix="culture-"))
        self.spark = LocalServer(reactor, Path(folder))
        self.addCleanup(self.spark.stop)
        self.address = f"http://127.0.0.1:{self.spark.http_port}/"
        for name in ("ori", "bob"):
            self.spark.add_account(name, owner=name == "ori")
        await self.connect_bob()

    async def connect_bob(self):
        self.heard = Recorder()
        self.bob = await connect(
            reactor, self.spark.endpoint(), Login("spark-bob", PASSWORD), self.heard
        )
        self.addCleanup(self.bob.close)
        await actions.join(self.bob, "#general")

    def link(self):
        return link_to(self.spark, "ori")

    def says(self, *texts, to="#general", **options):
        return [call(self.bob.say, to, text, **options) for text in texts]

    def from_ori(self, count):
        def said():
            texts = [chat.text for chat in self.heard.chats if chat.sender == "spark-ori"]
            return len(texts) >= count and texts

        return call(wait_until, reactor, said, f"{count} messages from ori")
