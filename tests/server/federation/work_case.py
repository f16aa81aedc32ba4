"""The server of `WorkCase`, linked to another."""

from dataclasses import replace

from culture.config.mesh import Link
from tests.server.federation.case import SECRET
from tests.server.federation.memory import MemoryCase
from tests.server.work.case import CAPS, STATUS, WorkCase


class LinkedWorkCase(WorkCase):
    """``ada`` works on spark. ``kim`` and ``lee`` are on thor, and in #general."""

    spark_gives = thor_gives = "full"
    dial, split, peer = MemoryCase.dial, MemoryCase.split, MemoryCase.peer

    def serve(self):
        self.wires = []
        self.network = self.spark = self.another("spark", "thor", trust=self.spark_gives)
        self.thor = self.another("thor", "spark", trust=self.thor_gives)
        self.client = self.spark.client
        self.wire = self.dial(self.thor, self.spark)

    def another(self, name, *peers, trust="full"):
        return MemoryCase.serve(self, name, *peers, link=Link(trust=trust, secret=SECRET))

    def setUp(self):
        super().setUp()
        self.kim, self.lee = self.visitor("kim"), self.visitor("lee")

    def visitor(self, nick, join="#general"):
        return self.thor.client(nick, account=True, caps=CAPS, join=join)

    def make_owner(self, *names):
        self.report(replace(STATUS, owners=(*STATUS.owners, *names)))
        self.spark.advance(2)

    def relink(self):
        """After either server has been started again, which cuts every wire."""
        self.wire = self.dial(self.thor, self.spark)
        self.spark.advance(15)
        self.ada = self.daemon("first")
        self.ada.send("JOIN #general")
        self.bob, self.lee = self.person("bob", "#general"), self.visitor("lee")

    def record_frames(self, server=None, sender="spark"):
        """A list that gets all that ``server`` is sent from now on, as text."""
        peer, frames = self.peer(server or self.thor, sender), []
        receive = peer.received
        self.patch(peer, "received", lambda data: (frames.append(data.decode()), receive(data)))
        return frames
