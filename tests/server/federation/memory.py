"""Servers in memory on one fake clock, with the default heartbeat."""

import shutil
import tempfile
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

    def pair(self, **settings):
        self.spark, self.thor = self.serve("spark", "thor", **settings), self.serve("thor", "spark")
        self.wire = self.dial(self.thor, self.spark)
        self.alice = self.person(self.spark, "alice")
        self.bob = self.person(self.thor, "bob")
        self.alice.take()

    def person(self, network, nick, join="#ops"):
        return network.client(nick, account=True, caps=CAPS, join=join)

    def peer(self, network, name):
        return network.server.mesh.peers[name]
