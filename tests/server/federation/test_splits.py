"""Cuts, restarts, restores and wipes, on both carriers."""

import shutil

from twisted.internet import reactor

from culture.server.store.backup import back_up
from culture.testing.waiting import wait_until
from tests.server.case import texts
from tests.server.federation.case import DirectCase, NatsCase


def said(prefix, count):
    return [f"PRIVMSG #ops :{prefix}{number}" for number in range(count)]


def by(nick, lines):
    return [line for line in lines if line.command == "PRIVMSG" and line.nick == nick]


class Splits:
    async def test_a_silent_cut_is_noticed_and_loses_nothing(self):
        alice, bob = await self.pair(heartbeat=0.4)
        await alice.ask("JOIN #local", "MODE #local +R", *["PRIVMSG #local :ours"] * 500)
        for relay in self.paths_of("thor"):
            relay.swallow()
        ours, theirs = await alice.ask(*said("a", 100)), await bob.ask(*said("b", 100))
        for server, name in ((self.servers["spark"], "thor"), (self.servers["thor"], "spark")):
            await wait_until(reactor, lambda s=server, n=name: not self.peer(s, n).up, "the split")
        await self.heal()
        self.assertEqual(by("spark-alice", await bob.ask()), by("spark-alice", ours))
        self.assertEqual(by("thor-bob", await alice.ask()), by("thor-bob", theirs))
        self.assertEqual(len(by("thor-bob", theirs)), 100)

    async def test_both_sides_may_restart_during_a_cut(self):
        alice, bob = await self.pair()
        self.cut()
        await alice.ask(*said("a", 150))
        await bob.ask(*said("b", 150))
        for server in self.servers.values():
            await server.stop()
            server.start()
        alice = await self.person(self.servers["spark"], "alice")
        await self.heal()
        bob = await self.person(self.servers["thor"], "bob")
        ours, theirs = ([f"{prefix}{n}" for n in range(150)] for prefix in "ab")
        self.assertEqual(await self.history(alice), ours + theirs)
        self.assertEqual(await self.history(bob), theirs + ours)
        self.assertEqual(await self.names(bob), ["@spark-alice", "thor-bob"])

    async def test_a_message_for_a_server_that_is_away_is_kept_and_its_sender_told(self):
        alice, _ = await self.pair()
        spark, thor = self.servers.values()
        await thor.stop()
        await wait_until(reactor, lambda: not self.peer(spark, "thor").up, "the split")
        answer = await alice.ask("PRIVMSG thor-bob :wake up")
        self.assertIn("thor is away. Your message to thor-bob is kept", texts(answer)[-1])
        self.assertEqual(self.peer(spark, "thor").status()["state"], "down")
        self.assertGreater(self.peer(spark, "thor").status()["lag_events"], 0)
        thor.start()
        await self.settle()
        bob = await self.person(thor, "bob")
        self.assertEqual(await self.history(bob, "spark-alice"), ["wake up"])

    async def test_both_sides_converge_on_topic_modes_members_and_rooms(self):
        alice, bob = await self.pair()
        await self.do(alice, "MODE #ops +o thor-bob", "ROOMCREATE #ops :purpose=first")
        await self.do(bob, "METADATA * SET mood fine")
        self.cut()
        await alice.ask("TOPIC #ops :ours", "MODE #ops +ml 5", "ROOMMETA #ops purpose :ours")
        await bob.ask("TOPIC #ops :theirs", "MODE #ops +lb 9 *!x@*", "ROOMMETA #ops tags :go")
        await alice.ask("METADATA #ops SET url :ours")
        await bob.ask("METADATA * SET mood")
        await self.person(self.servers["thor"], "carol")
        await self.heal()
        for line, code, expected in (
            ("TOPIC #ops", "332", ("#ops", "theirs")),
            ("MODE #ops", "324", ("#ops", "+lmn", "9")),
            ("METADATA #ops GET url", "761", ("#ops", "url", "*", "ours")),
            ("METADATA thor-bob GET mood", "766", ("mood", "Key not set")),
            ("ROOMS", "ROOMS", ("go", "ours")),
        ):
            for who in (alice, bob):
                [answer] = await self.numeric(who, line, code)
                self.assertEqual(answer[-len(expected) :], expected)
        self.assertEqual((await self.numeric(alice, "MODE #ops b", "367"))[0][1], "*!x@*")
        self.assertEqual(await self.names(alice), ["@spark-alice", "@thor-bob", "thor-carol"])

    async def test_a_restored_server_gets_back_what_it_lost_and_shadows_nothing(self):
        alice, bob = await self.pair()
        thor = self.servers["thor"]
        back_up(thor.server.data_dir, self.root / "backup")
        await self.do(alice, "PRIVMSG #ops :before")
        await self.do(bob, *said("old", 20))
        await thor.stop()
        self.cut()
        shutil.rmtree(thor.server.data_dir)
        thor.server.data_dir.mkdir()
        shutil.copy(self.root / "backup", thor.server.data_dir / "culture.db")
        thor.start()
        bob = await self.person(thor, "bob")
        await bob.ask("PRIVMSG #ops :new")
        await self.heal()
        self.assertEqual(await self.history(alice), ["before", *texts_of("old", 20), "new"])
        self.assertEqual(await self.history(bob), ["new", "before"])

    async def test_a_wiped_server_starts_afresh_and_shadows_nothing(self):
        alice, bob = await self.pair()
        spark, thor = self.servers.values()
        await self.do(alice, "TOPIC #ops :kept", "ROOMCREATE #ops :purpose=kept")
        await self.do(bob, *said("old", 20))
        await wait_until(
            reactor, lambda: not self.peer(spark, "thor").status()["lag_events"], "ack"
        )
        await thor.stop()
        self.cut()
        await alice.ask("PRIVMSG #ops :meanwhile")
        shutil.rmtree(thor.server.data_dir)
        thor.start()
        bob = await self.person(thor, "bob")
        await bob.ask("PRIVMSG #ops :new")
        await self.heal()
        self.assertEqual(await self.history(alice), [*texts_of("old", 20), "meanwhile", "new"])
        self.assertEqual(await self.history(bob), ["new", "meanwhile"])
        self.assertEqual(await self.numeric(bob, "TOPIC #ops", "332"), [("#ops", "kept")])
        self.assertEqual((await self.numeric(bob, "ROOMS", "ROOMS"))[0][-1], "kept")
        self.assertEqual(len(spark.server.network.channel_named("#ops").settings.regulars), 2)

    async def test_a_peer_is_told_of_events_that_were_pruned_unsent(self):
        alice, bob = await self.pair()
        spark, thor = self.servers.values()
        self.cut("spark")
        await alice.ask("PRIVMSG #ops :pruned", "TOPIC #ops :still set")
        spark.server.database.write("DELETE FROM events", ())
        spark.server.mesh.replica.outgoing.prune()
        await alice.ask("PRIVMSG #ops :kept")
        self.assertIsNone(self.peer(thor, "spark").status()["gap_at"])
        await self.heal()
        self.assertIsNotNone(self.peer(thor, "spark").status()["gap_at"])
        self.assertEqual(await self.history(bob), ["kept"])
        self.assertEqual(await self.numeric(bob, "TOPIC #ops", "332"), [("#ops", "still set")])


def texts_of(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


class DirectSplitTests(Splits, DirectCase):
    pass


class NatsSplitTests(Splits, NatsCase):
    pass
