"""A server in memory, on a fake clock."""

import shutil
import tempfile
from pathlib import Path

from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.config.server import ServerConfig
from culture.testing.network import MemoryNetwork

MODERN = ("message-tags", "server-time", "echo-message", "batch", "labeled-response")
MULTILINE = (*MODERN, "draft/multiline")
HISTORY = (*MULTILINE, "draft/chathistory")
DAY = 86400


def commands(lines):
    return [line.command for line in lines]


def texts(lines):
    return [line.params[-1] for line in lines if line.command in ("PRIVMSG", "NOTICE")]


def batch(target, lines, tags=""):
    """A multiline message. A line that starts with "+" continues the one before."""
    inside = [
        f"@batch=b;draft/multiline-concat PRIVMSG {target} :{line[1:]}"
        if line.startswith("+")
        else f"@batch=b PRIVMSG {target} :{line}"
        for line in lines
    ]
    return [f"{tags} BATCH +b draft/multiline {target}".strip(), *inside, "BATCH -b"]


class ServerCase(SynchronousTestCase):
    settings = {}

    def setUp(self):
        self.clock = Clock()
        self.clock.advance(1_800_000_000)
        self.serve(**self.settings)

    def serve(self, **settings):
        """Start a server of its own for the test."""
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        self.network = MemoryNetwork(self.clock, directory, ServerConfig(name="spark", **settings))
        self.addCleanup(self.network.stop)
        self.client = self.network.client

    def restart(self):
        self.network.stop()
        self.network.start()

    def assertAnswer(self, client, line, *expected):
        """``expected`` is the one reply's command, and the start of its parameters if a FAIL."""
        [answer] = client.ask(*([line] if isinstance(line, str) else line))
        self.assertEqual((answer.command, *answer.params)[: len(expected)], expected)
