"""What stays on a server, and what stays private, on both carriers."""

from culture.protocol.extensions import RESTRICTED
from tests.server.case import texts
from tests.server.federation.case import DirectCase, NatsCase


class Trust:
    def stored(self, name, text):
        query = "SELECT count(*) FROM events WHERE text = ?"
        return self.servers[name].server.database.query(query, text)[0][0]

    async def test_a_local_channel_keeps_what_was_said_while_it_was_local(self):
        alice, bob = await self.pair()
        await self.do(alice, "MODE #ops +R")
        await self.do(bob, "PRIVMSG #ops :not taken")
        self.assertEqual(await self.names(alice), ["@spark-alice"])
        self.assertEqual(await self.names(bob), ["thor-bob"])
        self.cut()
        await alice.ask("PRIVMSG #ops :not sent", "MODE #ops -R", "PRIVMSG #ops :shared")
        await self.heal()
        self.assertEqual(await self.history(alice), ["not sent", "shared"])
        self.assertEqual(await self.history(bob), ["not taken", "shared"])
        self.assertEqual(await self.names(bob), ["@spark-alice", "thor-bob"])

    async def test_a_restricted_server_shares_a_channel_only_by_its_mark(self):
        alice, bob = await self.pair(restricted=True)
        await self.do(alice, "PRIVMSG #ops :ours", 'PRESENCE :{"state":"working"}')
        await self.do(bob, "MODE #ops +S spark", "PRIVMSG #ops :theirs")
        self.assertEqual((self.stored("thor", "ours"), self.stored("spark", "theirs")), (0, 0))
        self.assertEqual(await self.numeric(bob, "ISON spark-alice", "303"), [("",)])
        await self.do(alice, "MODE #ops +S Thor")
        await self.do(bob, "PRIVMSG #ops :both marked")
        self.assertIn(RESTRICTED, (await alice.expect("PRIVMSG", "both marked")).tags)
        self.assertEqual(await self.names(bob), ["@spark-alice", "@thor-bob"])
        self.assertEqual([m.command for m in await bob.ask("PRESENCE LIST")], ["PRESENCEEND"])

    async def test_a_restricted_server_cannot_open_or_take_a_channel(self):
        alice, bob = await self.pair(restricted=True)
        await self.do(bob, "MODE #ops +S spark")
        await self.do(alice, "MODE #ops +Si thor")
        [echo] = [m for m in await self.do(alice, "PRIVMSG #ops :x") if m.command == "PRIVMSG"]
        await self.do(bob, "MODE #ops -io spark-alice", f"REDACT #ops {echo.tags['msgid']}")
        await self.do(bob, "KICK #ops spark-alice")
        self.assertEqual(await self.numeric(alice, "MODE #ops", "324"), [("#ops", "+in")])
        self.assertIn("@spark-alice", await self.names(alice))
        self.assertEqual(await self.history(alice), ["x"])

    async def test_a_private_channel_is_private_on_every_server(self):
        alice, bob = await self.pair("#open")
        await self.do(alice, "JOIN #keyed,#invited", "MODE #keyed +sk word", "MODE #invited +i")
        await self.do(alice, "PRIVMSG #keyed :early", "PRIVMSG #invited :early")
        await alice.close()
        await bob.expect("QUIT")
        await self.settle()
        await bob.ask()
        refusals = await bob.ask("JOIN #keyed", "JOIN #invited", "CHATHISTORY LATEST #keyed * 9")
        self.assertEqual([m.command for m in refusals], ["475", "473", "FAIL"])
        self.assertNotIn("#keyed", [each[0] for each in await self.numeric(bob, "LIST", "322")])
        alice = await self.person(self.servers["spark"], "alice", "")
        await self.do(alice, "INVITE thor-bob #invited")
        await self.do(bob, "JOIN #keyed,#invited word")
        await self.do(alice, "PRIVMSG #keyed :late", "PRIVMSG #invited :late")
        for channel in ("#keyed", "#invited"):
            self.assertEqual(await self.history(bob, channel), ["late"])

    async def test_one_who_slips_in_during_a_split_is_put_out_before_any_secret(self):
        alice, bob = await self.pair()
        self.cut()
        await alice.ask("MODE #ops +i", "PRIVMSG #ops :secret")
        carol = await self.person(self.servers["thor"], "carol")
        await self.heal()
        lines = await carol.ask()
        self.assertEqual((texts(lines), lines[-1].command), ([], "KICK"))
        self.assertEqual(await self.history(bob), ["secret"])
        self.assertEqual(await self.names(alice), ["@spark-alice", "thor-bob"])

    async def test_private_channels_that_only_share_a_name_stay_apart_until_marked(self):
        alice, bob = await self.pair("#open")
        self.cut()
        for who in (alice, bob):
            await who.ask("JOIN #ops", "MODE #ops +i")
        await alice.ask("PRIVMSG #ops :secret")
        await self.heal()
        self.assertEqual(await self.history(bob), [])
        self.assertEqual(await self.names(bob), ["@thor-bob"])
        self.assertIn("#ops is another channel on thor", str(await alice.ask("MESH")))
        await self.do(bob, "MODE #ops +S spark")
        await self.do(alice, "PRIVMSG #ops :still secret")
        await self.do(alice, "MODE #ops +S thor")
        await self.do(alice, "PRIVMSG #ops :merged")
        self.assertEqual(await self.history(bob), ["merged"])


class DirectTrustTests(Trust, DirectCase):
    pass


class NatsTrustTests(Trust, NatsCase):
    pass
