"""Links that are added, changed and removed while the servers run."""

from dataclasses import replace
from datetime import UTC, datetime

from culture.config.machine import MachineConfig
from culture.config.mesh import Link, Mesh
from culture.config.problems import ConfigError
from culture.net.certificates import self_signed
from tests.server.case import commands
from tests.server.federation.case import HEARTBEAT, SECRET, MeshCase

WAITING = Link(secret=SECRET)


class ReloadTests(MeshCase):
    async def apart(self):
        """Two servers that were started with no links."""
        machine = MachineConfig(mesh=Mesh(HEARTBEAT))
        self.spark, self.thor = self.serve("spark", machine), self.serve("thor", machine)
        self.alice = await self.person(self.spark, "alice")
        self.bob = await self.person(self.thor, "bob")
        self.dialling = replace(WAITING, host="127.0.0.1", port=self.spark.port)

    async def together(self, trust="full"):
        self.reload(self.spark, thor=replace(WAITING, trust=trust))
        self.reload(self.thor, spark=self.dialling)
        await self.settle()

    def reload(self, server, tls=None, **links):
        config = server.service._machine.server
        config = replace(config, tls=replace(config.tls, **tls or {}))
        return server.service.reload(replace(server.machine, server=config, links=links))

    def certificate(self):
        path = self.root / "tls.pem"
        path.write_bytes(b"".join(self_signed(["127.0.0.1"], datetime.now(UTC), 1)))
        return path

    async def test_a_first_link_carries_what_is_said_from_then_on(self):
        await self.apart()
        await self.alice.ask("PRIVMSG #ops :before")
        outcome = self.reload(self.spark, thor=WAITING)
        self.assertEqual(outcome, ("it took up links.thor", ()))
        await self.alice.ask("PRIVMSG #ops :after")
        await self.together()
        self.assertEqual(await self.history(self.bob), ["after"])

    async def test_a_link_that_has_not_changed_is_left_alone(self):
        await self.apart()
        await self.together()
        await self.bob.ask()
        self.assertEqual(
            self.reload(self.thor, spark=self.dialling)[0], "it had nothing to take up"
        )
        await self.settle()
        self.assertEqual(commands(await self.bob.ask()), [])

    async def test_a_peer_that_is_removed_is_gone_and_is_sent_nothing(self):
        await self.apart()
        await self.together()
        self.reload(self.spark)
        self.assertEqual(await self.names(self.alice), ["@spark-alice"])
        self.assertEqual(len(await self.numeric(self.alice, "PRIVMSG thor-bob :hi", "401")), 1)
        await self.alice.ask("PRIVMSG #ops :alone")
        self.assertEqual(await self.history(self.bob), [])

    async def test_a_change_of_trust_holds_at_once(self):
        await self.apart()
        accounts = self.thor.server.accounts
        accounts.set_owner(accounts.find("bob"), True)
        owners = self.spark.server.mesh.replica.owners
        await self.together("own")
        self.assertEqual(owners.theirs(), {"thor-bob"})
        await self.alice.ask("PRIVMSG #ops :shared")
        self.reload(self.spark, thor=replace(WAITING, trust="restricted"))
        self.assertEqual(owners.theirs(), set())
        await self.do(self.alice, "PRIVMSG #ops :kept")
        self.assertNotIn("kept", await self.history(self.bob))
        await self.together()
        await self.do(self.alice, "PRIVMSG #ops :again")
        self.assertEqual(await self.history(self.bob), ["shared", "again"])

    async def test_a_new_listener_takes_a_link(self):
        await self.apart()
        path = self.certificate()
        outcome = self.reload(self.spark, {"certificate": path}, thor=WAITING)
        self.assertEqual(outcome.needing_restart, ())
        port = self.spark.service.addresses["tls_port"]
        self.reload(self.thor, spark=replace(self.dialling, port=port, pinned_certificate=path))
        await self.settle()
        self.assertEqual(await self.names(self.alice), ["@spark-alice", "@thor-bob"])

    async def test_a_bad_link_or_a_port_that_is_taken_changes_nothing(self):
        await self.apart()
        taken = {"certificate": self.certificate(), "port": self.thor.port}
        self.assertRaises(ConfigError, self.reload, self.spark, taken, thor=WAITING)
        self.assertRaises(ConfigError, self.reload, self.spark, thor=WAITING, odin=Link())
        self.assertEqual(self.spark.server.mesh.peers, {})
        self.assertIsNone(self.spark.service.addresses["tls_port"])
