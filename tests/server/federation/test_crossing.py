"""What crosses a healthy link, on both carriers."""

import json

from culture.protocol.extensions import CHAIN, RESTRICTED
from tests.server.case import batch, texts
from tests.server.federation.case import DirectCase, NatsCase


class Crossing:
    async def test_a_message_keeps_its_msgid_time_tags_and_account(self):
        alice, bob = await self.pair()
        [echo] = await self.do(alice, f"@{CHAIN}=1,a,b;+x=a\\sb PRIVMSG #ops :héllo")
        self.assertEqual(await bob.ask(), [echo])
        self.assertEqual(echo.tags["account"], "spark-alice")
        self.assertNotIn(RESTRICTED, echo.tags)

    async def test_a_long_multiline_message_arrives_intact(self):
        alice, bob = await self.pair()
        lines = [f"{'ü' * 200} {number}" if number % 3 else "" for number in range(1, 1500)]
        echo = await self.do(alice, *batch("#ops", ["one", "+ line", *lines]))
        heard = await bob.ask()
        self.assertEqual(len(heard), len(lines) + 4)
        self.assertEqual(texts(heard), texts(echo))

    async def test_a_direct_message_goes_once_to_its_recipients_server_alone(self):
        spark, thor, odin = await self.link("spark", "thor", "odin")
        alice, bob = await self.person(spark, "alice"), await self.person(thor, "bob", "")
        await self.settle()
        [echo] = [m for m in await self.do(alice, "PRIVMSG thor-bob :psst") if "psst" in m.params]
        self.assertEqual(await bob.ask(), [echo])
        self.assertIsNone(odin.server.log.find(echo.tags["msgid"]))
        await self.do(bob, "PRIVMSG spark-alice :yes?")
        self.assertEqual(await self.history(alice, "thor-bob"), ["psst", "yes?"])

    async def test_an_account_that_is_offline_can_be_written_to(self):
        alice, bob = await self.pair()
        await bob.close()
        await alice.expect("QUIT")
        await self.do(alice, "PRIVMSG thor-bob :for later")
        bob = await self.person(self.servers["thor"], "bob")
        self.assertEqual(await self.history(bob, "spark-alice"), ["for later"])

    async def test_members_and_what_they_do_are_seen(self):
        alice, bob = await self.pair()
        self.assertEqual(await self.names(bob), ["@spark-alice", "thor-bob"])
        report = 'PRESENCE :{"state":"working"}'
        await self.do(bob, "NICK robert", "AWAY :lunch", report, "TAGS robert go,c", "ICON x")
        await self.do(bob, "@+typing=active TAGMSG #ops")
        await alice.expect("TAGMSG")
        self.assertEqual([line.command for line in await alice.ask()], ["NICK", "AWAY"])
        listed = json.loads((await alice.ask("PRESENCE LIST"))[0].params[0])
        self.assertEqual(
            listed, {"state": "working", "nick": "thor-robert", "server": "thor", "agent": False}
        )
        self.assertEqual((await alice.ask("TAGS thor-robert"))[0].params, ("thor-robert", "go,c"))
        await self.do(bob, "PART #ops")
        self.assertEqual(await self.names(alice), ["@spark-alice"])

    async def test_an_operator_governs_members_of_other_servers(self):
        alice, bob = await self.pair()
        await self.do(alice, "MODE #ops +mt", "TOPIC #ops :the plan")
        self.assertEqual((await bob.ask("PRIVMSG #ops :hi"))[-1].command, "404")
        await self.do(alice, "MODE #ops +v thor-bob")
        self.assertEqual(await self.names(bob), ["+thor-bob", "@spark-alice"])
        self.assertEqual(await self.numeric(bob, "TOPIC #ops", "332"), [("#ops", "the plan")])
        await self.do(alice, "KICK #ops thor-bob")
        self.assertEqual(await self.names(bob), ["@spark-alice"])
        self.assertEqual(await self.names(alice), ["@spark-alice"])

    async def test_a_redaction_empties_history_everywhere(self):
        alice, bob = await self.pair()
        [echo] = await self.do(bob, "PRIVMSG #ops :my password")
        await self.do(alice, f"REDACT #ops {echo.tags['msgid']}")
        self.assertEqual([await self.history(each) for each in (alice, bob)], [[], []])

    async def test_rooms_and_threads_are_shared(self):
        alice, bob = await self.pair()
        await self.do(alice, "ROOMCREATE #ops :purpose=Ship;tags=go", "THREAD CREATE #ops db :why?")
        await self.do(bob, "THREAD REPLY #ops db :because")
        for question in ("ROOMMETA #ops", "THREADS #ops"):
            await alice.ask()
            here, there = [[m.params for m in await who.ask(question)] for who in (alice, bob)]
            self.assertEqual(here, there)
            self.assertGreater(len(here), 1)
        await self.do(alice, "THREADCLOSE #ops db :done", "ROOMARCHIVE #ops")
        self.assertIn("done", texts(await bob.ask())[0])
        self.assertEqual([m.command for m in await bob.ask("ROOMS")], ["ROOMSEND"])
        self.assertEqual(self.peer(self.servers["thor"], "spark").intake.refused, 0)


class DirectCrossingTests(Crossing, DirectCase):
    pass


class NatsCrossingTests(Crossing, NatsCase):
    pass
