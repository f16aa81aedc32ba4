"""Real servers on loopback, linked by either carrier."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.trial.unittest import TestCase

from culture.config.machine import MachineConfig
from culture.config.mesh import Link, Mesh, Nats
from culture.config.server import ServerConfig
from culture.server.federation.receiving.intake import Intake
from culture.server.federation.sending.feed import Feed
from culture.server.federation.wire.frames import encode
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until
from tests.server.case import HISTORY, texts
from tests.server.federation.nats_server import NatsServer
from tests.server.federation.relay import Relay

SECRET = "a secret that both sides hold"
CAPS = (*HISTORY, "account-tag", "away-notify", "draft/message-redaction")
HEARTBEAT = 2


class MeshCase(TestCase):
    """A subclass says how its servers reach each other. Every path goes through a relay."""

    timeout = 180

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, self.root)
        self.servers = {}
        self.relays = {}
        self._watch_batches()

    def _watch_batches(self):
        """Keep the last that each server made for each other, and the last that was taken."""
        made, taken, make, take = {}, {}, Feed._batch, Intake.take

        def making(feed):
            if batch := make(feed):
                made[feed._replica.name, feed._peer] = encode(batch)
            return batch

        def taking(intake, batch):
            taken[intake._peer, intake._replica.name] = encode(batch)
            return take(intake, batch)

        self.patch(Feed, "_batch", making)
        self.patch(Intake, "take", taking)
        self._has_arrived = lambda *pair: made.get(pair) == taken.get(pair)

    def later(self, stop):
        self.addCleanup(lambda: Deferred.fromCoroutine(stop()))

    def relay(self, port, *names):
        relay = self.relays[frozenset(names)] = Relay(port)
        self.later(relay.stop)
        return relay

    def serve(self, name, machine, directory=None, **settings):
        machine = replace(machine, server=ServerConfig(name=name, **settings))
        server = LocalServer(reactor, self.root / (directory or name), machine)
        self.servers[directory or name] = server
        self.later(server.stop)
        return server

    async def link(self, *names, restricted=False, heartbeat=HEARTBEAT):
        """Start servers that are all linked. The first may give the others restricted trust."""
        names = names or ("spark", "thor")
        for name in names:
            distrusted = names[1:] if restricted and name == names[0] else ()
            self.serve(name, self.machine(name, names, distrusted, heartbeat))
        await self.settle()
        return [self.servers[name] for name in names]

    def paths_of(self, name):
        return [relay for names, relay in self.relays.items() if name in names]

    def cut(self, name="thor"):
        """Cut a server off. The others need not wait for its silence."""
        for relay in self.paths_of(name):
            relay.cut()
        for other, server in self.servers.items():
            for key, peer in server.server.mesh.peers.items():
                if name in (other, key) and server.service.running:
                    peer.lose("cut")

    async def heal(self):
        for relay in self.relays.values():
            relay.mend()
        await self.settle()

    def peer(self, server, name):
        return server.server.mesh.peers.get(name)

    async def settle(self):
        """Until every running server has all that the others have to say."""
        await wait_until(reactor, self._is_settled, "the servers to agree")

    def _is_settled(self):
        running = {name: s for name, s in self.servers.items() if s.service.running}
        return all(
            self._has_all(server, name, other)
            for server in running.values()
            for name, other in running.items()
            if other is not server
        )

    def _has_all(self, server, name, other):
        peer, outgoing = self.peer(server, name), other.server.mesh.replica.outgoing
        if not (peer and peer.up and peer.intake.in_step and peer.intake.answered):
            return False
        sender = self.peer(other, server.server.name)
        if not (sender and sender.up) or sender.feed._owes_state:
            return False
        if not self._has_arrived(name, sender.name):
            return False
        return peer.intake.have.run == outgoing.run and peer.intake.have.position >= outgoing.head()

    async def person(self, server, nick, join="#ops", account=True):
        return await server.client(nick, account=account, caps=CAPS, join=join)

    async def pair(self, channel="#ops", **how):
        """Alice on spark, who runs the channel, and Bob on thor."""
        spark, thor = await self.link(**how)
        alice = await self.person(spark, "alice", channel)
        await self.settle()
        bob = await self.person(thor, "bob", channel)
        await self.settle()
        await alice.ask()
        return alice, bob

    async def do(self, client, *lines):
        answer = await client.ask(*lines)
        await self.settle()
        return answer

    async def history(self, client, target="#ops"):
        await client.ask()
        return texts(await client.ask(f"CHATHISTORY LATEST {target} * 1000"))

    async def names(self, client, channel="#ops"):
        lines = await client.ask(f"NAMES {channel}")
        return sorted(" ".join(m.params[-1] for m in lines if m.command == "353").split())

    async def numeric(self, client, line, code):
        await client.ask()
        return [m.params[1:] for m in await client.ask(line) if m.command == code]


class DirectCase(MeshCase):
    def machine(self, name, names, distrusted, heartbeat):
        """Each dials those that were started before it."""
        links = {}
        for other in (each for each in names if each != name):
            link = Link(trust="restricted" if other in distrusted else "full", secret=SECRET)
            if other in self.servers:
                port = self.relay(self.servers[other].port, name, other).own_port
                link = replace(link, host="127.0.0.1", port=port)
            links[other] = link
        return MachineConfig(links=links, mesh=Mesh(heartbeat))


class NatsCase(MeshCase):
    nats_settings = ""

    def setUp(self):
        super().setUp()
        self.nats = NatsServer(self.root / "nats", self.nats_settings)
        self.addCleanup(self.nats.stop)

    def machine(self, name, names=(), distrusted=(), heartbeat=HEARTBEAT, **settings):
        url = f"nats://127.0.0.1:{self.relay(self.nats.port, name).own_port}"
        nats = Nats(**{"servers": (url,), "restricted": tuple(distrusted), **settings})
        return MachineConfig(mesh=Mesh(heartbeat, nats))
