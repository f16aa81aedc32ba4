"""An agent that is asked from another server."""

from culture.config.machine import MachineConfig
from culture.config.mesh import Link
from culture.config.server import ServerConfig
from culture.protocol.message import Message
from culture.testing.network import MemoryNetwork
from tests.harness.case import AgentCase, echo
from tests.server.federation.case import CAPS, SECRET


class LinkedServerTests(AgentCase):
    def link(self, trust="full"):
        self.network.stop()
        self.network.machine.links["thor"] = Link(trust=trust, secret=SECRET)
        self.network.start()
        machine = MachineConfig(ServerConfig(name="thor"), links={"spark": Link(secret=SECRET)})
        thor = MemoryNetwork(self.clock, self.root / "thor", machine)
        thor.wires = self.network.wires
        self.addCleanup(thor.stop)
        thor.server.links.lines["spark"].keep_dialling(self.network.endpoint())
        self.advance(15)
        return thor

    def bob(self, thor):
        return thor.client("bob", account=True, caps=CAPS, join="#general")

    def from_agent(self, bob, command):
        return [line.params for line in bob.take(command) if line.nick == "spark-a"]

    def test_a_mention_and_a_dm_wait_for_its_server_and_each_become_one_turn(self):
        thor, agent = self.link(), self.start_agent(echo)
        self.advance(1)
        self.network.stop()
        bob = self.bob(thor)
        bob.send("PRIVMSG #general :@spark-a one", "PRIVMSG spark-a :two")
        self.advance(300)
        self.network.start()
        self.advance(60)
        self.assertEqual(len(agent.prompts), 2)
        answers = [("#general", "re spark-a one"), ("thor-bob", "re two")]
        self.assertEqual(self.from_agent(bob, "PRIVMSG"), answers)

    def test_a_restricted_servers_user_is_refused_and_told(self):
        bob, agent = self.bob(self.link("restricted")), self.start_agent(echo)
        self.ori.client.send(Message("MODE", ("#general", "+S", "thor")))
        self.advance(1)
        bob.send("PRIVMSG #general :@spark-a one")
        self.advance(5)
        self.assertEqual(agent.prompts, [])
        self.assertIn("allow_from", self.from_agent(bob, "NOTICE")[0][1])
