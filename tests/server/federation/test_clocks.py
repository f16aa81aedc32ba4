"""Nothing between servers depends on the wall clock, or on two machines agreeing."""

from dataclasses import replace

from culture.server.federation import peer
from culture.server.federation.wire.frames import encode
from culture.testing.clock import SettableClock
from tests.server.case import texts
from tests.server.federation.memory import MemoryCase

YEAR = 365 * 86400


class OwnWallClock:
    """One machine's view of the shared timers."""

    def __init__(self, clock):
        self.callLater, self.getDelayedCalls = clock.callLater, clock.getDelayedCalls
        self.seconds, self.offset = clock.seconds, 0

    def wall_seconds(self):
        return self.seconds() + self.offset


class ClockTests(MemoryCase):
    def setUp(self):
        super().setUp()
        self.clock = SettableClock()
        self.clock.step(1_800_000_000)
        self.pair()
        self.replica = self.spark.server.mesh.replica

    def topics(self, channel="#ops"):
        servers = self.spark.server, self.thor.server
        return {each.network.channel_named(channel).settings.topic for each in servers}

    def set_thors_clock(self, offset):
        clock = self.thor.server.log._clock = OwnWallClock(self.clock)
        clock.offset = offset + 1_800_000_000

    def test_a_slow_peers_messages_arrive_and_follow_ours_in_history(self):
        self.set_thors_clock(-300)
        [first] = self.alice.ask("PRIVMSG #ops :first")
        self.bob.send("PRIVMSG #ops :second")
        self.assertEqual(texts(self.alice.take()), ["second"])
        after = self.alice.ask(f"CHATHISTORY AFTER #ops msgid={first.tags['msgid']} 9")
        self.assertEqual(texts(after), ["second"])

    def test_the_same_change_holds_after_a_split_whichever_clock_is_ahead(self):
        self.alice.send("MODE #ops +o thor-bob")
        for offset in (-300, 300):
            self.set_thors_clock(offset)
            with self.split():
                self.alice.send(f"TOPIC #ops :spark {offset}")
                self.bob.send(f"TOPIC #ops :thor {offset}")
            self.assertEqual(self.topics(), {f"thor {offset}"})

    def test_a_new_channel_is_not_held_back_by_one_that_only_the_peer_remembers(self):
        self.bob.send("JOIN #new", *["TOPIC #new :old"] * 5, "TOPIC #new :", "QUIT")
        self.replica.lineage.begin_again("#new", ())
        self.replica.lineage.version = 0  # As on a server that is new to the network.
        self.spark.advance(10)
        self.alice.send("JOIN #new", "TOPIC #new :new")
        self.assertEqual(self.topics("#new"), {"new"})

    def test_changes_keep_up_with_a_peer_whose_versions_are_the_time(self):
        self.patch(peer, "encode", lambda pulse: encode(replace(pulse, version=None)))
        self.spark.advance(10)
        self.alice.send("TOPIC #ops :new")
        self.assertGreater(self.replica.lineage.stamps("#ops")["topic"][0], 1_800_000_000_000)

    def test_a_step_drops_no_link_and_does_not_show_as_lag(self):
        for step in (YEAR, -2 * YEAR):
            self.wire.stalled = True
            self.alice.send("PRIVMSG #ops :waiting")
            self.clock.step(step)
            self.spark.advance(12)
            status = self.peer(self.spark, "thor").status()
            self.assertEqual(status["state"], "up")
            self.assertApproximates(status["lag_seconds"], 12, 1)
            self.wire.stalled = False
            self.spark.advance(10)

    def test_a_step_does_not_end_the_time_in_which_a_new_peer_gets_everything(self):
        self.clock.step(YEAR)
        self.assertEqual(self.replica.outgoing.start_for_newcomer(), 0)

    def test_a_channel_that_is_gone_is_forgotten_by_running_time_alone(self):
        self.spark.client("guest").send("JOIN #gone", "TOPIC #gone :x", "TOPIC #gone :", "QUIT")
        lineage = self.replica.lineage
        lineage.sweep()
        self.clock.step(YEAR)
        lineage.sweep()
        self.assertIn("topic", lineage.stamps("#gone"))
        self.clock.rightNow += 31 * 86400
        lineage.sweep()
        self.assertEqual(lineage.stamps("#gone"), {})

    def test_running_time_goes_on_after_a_restart_and_leaves_out_the_stop(self):
        self.spark.advance(600)
        self.spark.stop()
        self.clock.rightNow += YEAR
        self.spark.start()
        self.assertApproximates(self.spark.server.mesh.replica.running.seconds(), 600, 1)
