"""Servers in memory on one fake clock, with the default heartbeat."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.config.machine import MachineConfig
from culture.config.mesh import Link
from culture.config.server import ServerConfig
from culture.testing.network import MemoryNetwork
from tests.server.federation.case import CAPS, SECRET


class MemoryCase(SynchronousTestCase):
    def setUp(self):
        self.clock = Clock()
        self.clock.advance(1_800_000_000)
        self.wires = []

    def serve(self, name, *peers, link=None, clock=None, **settings):
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        links = dict.fromkeys(peers, link or Link(secret=SECRET))
        machine = MachineConfig(ServerConfig(name=name, **settings), links=links)
        network = MemoryNetwork(clock or self.clock, directory, machine)
        network.wires = self.wires  # So that any server's pump moves them all.
        self.addCleanup(network.stop)
        return network

    def dial(self, caller, callee, endpoint=None):
        """Returns the wire."""
        line = caller.server.links.lines[callee.machine.server.name]
        line.keep_dialling(endpoint or callee.endpoint())
        wire = self.wires[-1] if self.wires else None
        caller.pump()
        return wire

    def pair(self, spark_gives="full", thor_gives="full", **settings):
        """Alice on spark and Bob on thor, in #ops. Each server gives the other some trust."""
        self.spark = self.serve(
            "spark", "thor", link=Link(trust=spark_gives, secret=SECRET), **settings
        )
        self.thor = self.serve("thor", "spark", link=Link(trust=thor_gives, secret=SECRET))
        self.wire = self.dial(self.thor, self.spark)
        self.alice = self.person(self.spark, "alice")
        self.bob = self.person(self.thor, "bob")
        self.alice.take()

    @contextmanager
    def split(self):
        """Both sides know of it. At the end they have linked again."""
        self.wire.stalled, self.spark.running = True, False
        self.spark.advance(45)
        self.spark.running = True
        self.assertFalse(self.peer(self.spark, "thor").up or self.peer(self.thor, "spark").up)
        yield
        self.spark.advance(45)
        self.wire = self.wires[-1]
        self.assertTrue(self.peer(self.spark, "thor").intake.in_step)

    def person(self, network, nick, join="#ops"):
        return network.client(nick, account=True, caps=CAPS, join=join)

    def peer(self, network, name):
        return network.server.mesh.peers[name]
