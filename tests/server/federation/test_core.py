"""The replication core, over a carrier that misbehaves and with peers that do."""

import random
import sqlite3
from contextlib import closing

from twisted.internet.defer import succeed
from twisted.internet.task import Clock

from culture.config.server import Limits
from culture.server.federation.wire.frames import Batch, decode
from tests.server.case import batch, texts
from tests.server.federation.memory import MemoryCase


class Lossy:
    """It loses, repeats and delays frames while it has a ``chance``."""

    def __init__(self, clock, far_end, chance=None):
        self.chance = chance
        self.sent = []
        self._clock = clock
        self._far_end = far_end

    def send(self, frame):
        self.sent.append(frame)
        self.signal(frame)
        return succeed(None)

    def signal(self, frame):
        for _ in range(self.chance.choice((0, 1, 1, 1, 2)) if self.chance else 1):
            delay = self.chance.choice((0, 0, 0.5, 20)) if self.chance else 0
            self._clock.callLater(delay, self._far_end.received, frame)

    def give_up(self, reason):
        pass


class Backlogged(Lossy):
    """As on an overloaded NATS, each batch waits for those before it, and pulses overtake them."""

    SECONDS_EACH = 5
    _free_at = 0

    def send(self, frame):
        self.sent.append(frame)
        now = self._clock.seconds()
        self._free_at = max(self._free_at, now) + self.SECONDS_EACH
        self._clock.callLater(self._free_at - now, self._far_end.received, frame)
        return succeed(None)


class CoreTests(MemoryCase):
    def join(self, one, other, chance=None):
        ends = self.peer(one, other.server.name), self.peer(other, one.server.name)
        pipes = [Lossy(self.clock, far_end, chance) for far_end in ends[::-1]]
        for near_end, pipe in zip(ends, pipes, strict=True):
            near_end.attach(pipe)
        one.pump()
        return pipes

    def test_frames_that_are_lost_repeated_and_late_change_nothing(self):
        for seed in range(5):
            chance = random.Random(seed)
            spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
            pipes = self.join(spark, thor, chance)
            alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
            for number in range(60):
                alice.send(f"PRIVMSG #ops :{number}")
                who = chance.choice((alice, bob))
                who.send(chance.choice(("TOPIC #ops :", "AWAY :", "NICK n")) + str(number))
                spark.advance(chance.choice((0, 1, 5)))
            for pipe in pipes:
                pipe.chance = None
            spark.advance(120)
            self.assertEqual(texts(bob.take()), list(map(str, range(60))))
            here, there = (self.picture(each) for each in (spark, thor))
            self.assertEqual(here, there)
            spark.stop()
            thor.stop()

    def picture(self, network):
        channel = network.server.network.channel_named("#ops")
        members = {(each.nick, each.away, seat.status) for each, seat in channel.members.items()}
        return channel.settings.topic, members

    def test_the_last_batch_is_asked_for_again_if_it_is_lost(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        to_thor, _ = self.join(spark, thor)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        to_thor.send = lambda frame: succeed(None)
        alice.send("PRIVMSG #ops :last words")
        del to_thor.send
        spark.advance(60)
        self.assertEqual(texts(bob.take()), ["last words"])

    def test_a_queue_of_batches_that_are_out_of_date_is_waited_out(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        self.join(spark, thor)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        spark.advance(10)
        pipe = Backlogged(self.clock, self.peer(thor, "spark"))
        self.peer(spark, "thor").attach(pipe)
        self.peer(thor, "spark").attach(Lossy(self.clock, self.peer(spark, "thor")))
        spark.advance(20)
        pipe.sent.clear()
        for number in range(20):
            alice.send(*[f"PRIVMSG #ops :{number}"] * 100)
        # The first of them is lost, so that none of the others is next in line.
        next(c for c in self.clock.getDelayedCalls() if c.args == (pipe.sent[0],)).cancel()
        spark.advance(45 * pipe.SECONDS_EACH)
        self.assertEqual(len(texts(bob.take())), 2000)
        self.assertTrue(self.peer(thor, "spark").intake.answered)
        self.assertEqual(len({decode(frame).ticket for frame in pipe.sent}), 2)

    def test_a_slow_clock_does_not_lose_a_later_change(self):
        slow = Clock()
        slow.advance(self.clock.seconds() - 3600)
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark", clock=slow)
        self.join(spark, thor)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        for who, topic in ((alice, "first"), (bob, "second")):
            who.send(f"TOPIC #ops :{topic}")
            for each in (thor, spark) * 3:
                each.pump()
        self.assertEqual([self.picture(each)[0] for each in (spark, thor)], ["second"] * 2)

    def test_what_could_not_be_stored_is_asked_for_again(self):
        self.pair()
        with closing(sqlite3.connect(self.thor.server.database.path)) as other:
            self.thor.server.database._wait_for_locks(0)
            other.execute("BEGIN IMMEDIATE")
            self.alice.send("PRIVMSG #ops :one", "PRIVMSG #ops :two")
            self.assertEqual(texts(self.bob.take()), [])
        self.spark.advance(11)
        self.assertEqual(texts(self.bob.take()), ["one", "two"])

    def test_what_a_peer_may_not_see_is_not_in_its_frames(self):
        spark, thor = self.serve("spark", "thor", "odin"), self.serve("thor", "spark")
        odin = self.serve("odin", "spark")
        to_thor, _ = self.join(spark, thor)
        self.join(spark, odin)
        alice = self.person(spark, "alice")
        self.person(spark, "ann"), self.person(odin, "eve")
        alice.send("MODE #ops +Rk hush", "PRIVMSG #ops :hush", "TOPIC #ops :hush")
        alice.send("PRIVMSG ann :hush", "PRIVMSG odin-eve :hush", "JOIN #b", "PRIVMSG #b :aloud")
        self.assertNotIn(b"hush", b"".join(to_thor.sent))
        self.assertIn(b"aloud", b"".join(to_thor.sent))
        self.assertNotIn(b"odin-eve", b"".join(to_thor.sent))

    def test_a_backlog_goes_in_bounded_batches(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        self.person(spark, "alice").send(*["PRIVMSG #ops :x"] * 450)
        to_thor, _ = self.join(spark, thor)
        sizes = [len(frame.events) for frame in map(decode, to_thor.sent) if type(frame) is Batch]
        self.assertEqual(max(sizes), 100)

    def test_a_redaction_that_outruns_its_message_still_holds(self):
        names = ("spark", "thor", "odin")
        spark, thor, odin = (self.serve(name, *set(names) - {name}) for name in names)
        self.join(spark, thor), self.join(spark, odin)
        alice, bob, eve = map(self.person, (spark, thor, odin), ("alice", "bob", "eve"))
        [echo] = bob.ask("PRIVMSG #ops :oops")
        self.peer(spark, "thor").detach()
        alice.send(f"REDACT #ops {echo.tags['msgid']}")
        bob.send("PRIVMSG #ops :fine")
        self.join(thor, odin)
        self.assertEqual(texts(eve.take()), ["fine"])

    def test_slipping_into_a_closed_channel_fails_even_if_that_news_crosses_first(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        self.join(spark, thor)
        alice = self.person(spark, "alice")
        self.peer(spark, "thor").feed.attach(None)
        alice.send("MODE #ops +i", "PRIVMSG #ops :secret")
        carol = self.person(thor, "carol")
        self.assertEqual(len(spark.server.network.channel_named("#ops").members), 2)
        self.join(spark, thor)
        self.assertEqual([line.command for line in carol.take()], ["MODE", "KICK"])

    def test_a_third_server_passes_on_that_a_channel_is_closed_before_it_speaks_there(self):
        names = ("spark", "thor", "odin")
        spark, thor, odin = (self.serve(name, *set(names) - {name}) for name in names)
        self.join(spark, thor), self.join(thor, odin)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        alice.send("MODE #ops +i")
        eve = self.person(odin, "eve")
        bob.send("PRIVMSG #ops :secret")
        self.assertEqual((texts(eve.take()), texts(alice.take())), ([], ["secret"]))
        self.assertEqual(eve.ask("JOIN #ops")[0].command, "473")

    def test_lines_from_a_server_with_a_higher_limit_are_cut_again(self):
        spark = self.serve("spark", "thor", limits=Limits(line_bytes=4096))
        thor = self.serve("thor", "spark")
        self.join(spark, thor)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        alice.send(f"PRIVMSG #ops :{'é' * 900}", *batch("#ops", ["a" * 900, "b"]))
        pieces = texts(bob.take())
        self.assertEqual("".join(pieces), "é" * 900 + "a" * 900 + "b")
        self.assertLess(max(len(piece.encode()) for piece in pieces), 470)

    def test_a_message_at_the_limits_crosses_though_its_server_cut_its_lines(self):
        limits = Limits(message_lines=16)
        spark = self.serve("spark", "thor", limits=limits)
        thor = self.serve("thor", "spark", limits=limits)
        self.join(spark, thor)
        alice, bob = self.person(spark, "alice"), self.person(thor, "bob")
        alice.send(*batch("#ops", ["a" * 480] * 16))
        self.assertEqual("".join(texts(bob.take())), "a" * 480 * 16)

    def test_a_former_peer_is_forgotten(self):
        self.pair()
        self.spark.stop()
        self.spark.machine.links.clear()
        self.spark.start()
        alice = self.person(self.spark, "alice")
        self.assertEqual(alice.ask("PRIVMSG thor-bob :hello")[0].command, "401")
        self.assertEqual(len(self.spark.server.network.channel_named("#ops").settings.regulars), 1)
