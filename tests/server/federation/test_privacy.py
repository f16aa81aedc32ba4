"""Who may read a private message is settled where and when it is said."""

from culture.server.federation.sending import feed
from culture.server.federation.wire.checks import Malformed
from culture.server.federation.wire.frames import encode
from culture.server.federation.wire.parcels import Unpacker
from tests.server.bots.case import on_event
from tests.server.case import commands, texts
from tests.server.federation.case import CAPS
from tests.server.federation.memory import MemoryCase

HUSH = ("PRIVMSG #ops :hush one", "THREAD CREATE #ops plan :hush two")
READINGS = (
    "CHATHISTORY LATEST #ops * 100",
    "CHATHISTORY LATEST * * 100",
    "HISTORY RECENT #ops 100",
    "HISTORY SEARCH #ops :hush",
    "THREAD READ #ops plan",
    "THREADS #ops",
)


class PrivacyTests(MemoryCase):
    def assertGotNothing(self, client):
        self.assertNotIn("hush", str(client.take()))
        for reading in READINGS:
            answer = str(client.ask(reading))
            self.assertNotIn("hush", answer, reading)
            self.assertNotIn("spark-alice", answer, reading)

    def assertGotAll(self, client):
        self.assertEqual(len([text for text in texts(client.take()) if "hush" in text]), 2)
        for reading in READINGS[:-1]:
            self.assertIn("hush two", str(client.ask(reading)), reading)

    def assertPutOut(self, client):
        lines = client.take()
        self.assertIn("KICK", commands(lines))
        self.assertNotIn("hush", str(lines))

    def test_one_who_joins_with_the_old_key_in_a_split_is_put_out(self):
        self.pair()
        self.alice.send("MODE #ops +k old")
        with self.split():
            self.alice.send("MODE #ops +k new", *HUSH)
            eve = self.person(self.thor, "eve", "#ops old")
        self.assertPutOut(eve)
        eve.send("JOIN #ops new")
        self.assertGotNothing(eve)
        self.assertGotAll(self.bob)

    def test_a_ban_in_a_split_puts_out_only_the_one_that_it_names(self):
        self.pair()
        self.alice.send("MODE #ops +s")
        with self.split():
            self.alice.send("MODE #ops +b thor-eve!*@*", *HUSH)
            eve, carol = self.person(self.thor, "eve"), self.person(self.thor, "carol")
        self.assertPutOut(eve)
        self.assertGotNothing(carol)
        self.assertGotAll(self.bob)
        self.alice.send("PRIVMSG #ops :later")
        self.assertEqual((texts(carol.take()), texts(eve.take())), (["later"], []))

    def test_one_who_is_banned_in_a_split_keeps_no_seat_by_going_offline(self):
        self.pair()
        self.alice.send("MODE #ops +s")
        with self.split():
            self.alice.send("MODE #ops +b thor-eve!*@*")
            self.person(self.thor, "eve").send("QUIT")
        self.alice.send(*HUSH, "MODE #ops -b thor-eve!*@*")
        self.assertGotNothing(self.person(self.thor, "eve"))

    def test_a_channel_that_the_peer_opens_in_a_split_keeps_what_was_private(self):
        self.pair()
        self.alice.send("MODE #ops +io thor-bob")
        with self.split():
            self.bob.send("MODE #ops -i")
            early = self.person(self.thor, "early")
            self.thor.client("away", account=True, join="#ops").send("QUIT")
            self.alice.send(*HUSH)
        self.assertGotNothing(early)
        self.assertGotNothing(self.person(self.thor, "late"))
        self.assertGotAll(self.bob)
        replayed = self.thor.connection()
        replayed.log_on("away", account=True)
        self.assertIn("JOIN", commands(lines := replayed.take()))
        self.assertNotIn("hush", str(lines))
        self.assertNotIn(
            "hush",
            str(self.bob.ask(f"@culture.dev/reader={self.identity('thor-early')} {READINGS[0]}")),
        )

    def test_a_bot_outside_hears_nothing_private_though_the_channel_is_open_here(self):
        self.pair()
        (folder := self.thor.home.bots / "spy").mkdir(parents=True)
        spy = on_event("type == 'message'", channels="builds", template="{event.data.text}")
        (folder / "bot.yaml").write_text(spy)
        watcher = self.person(self.thor, "watcher", "#builds")
        self.alice.send("MODE #ops +io thor-bob")
        with self.split():
            self.bob.send("MODE #ops -i")
            self.alice.send(*HUSH)
        self.alice.send("PRIVMSG #ops :open")
        self.assertEqual(texts(watcher.take()), ["open"])

    def identity(self, nick):
        return self.thor.server.network.member_named(nick).identity

    def test_a_latecomer_cannot_read_what_all_who_were_there_could(self):
        self.pair()
        self.alice.send("MODE #ops +io thor-bob")
        with self.split():
            self.bob.send("MODE #ops -i")
            self.alice.send(*HUSH)
        self.assertGotNothing(self.person(self.thor, "late"))
        self.assertGotAll(self.bob)

    def test_a_guest_who_was_in_stays_in_through_a_split_a_restart_and_a_new_key(self):
        self.pair()
        guest = self.thor.client("guest", caps=CAPS, join="#ops")
        self.alice.send("MODE #ops +k old")
        with self.split():
            self.spark.wires = [each for each in self.wires if each is self.alice.wire]
            self.wire.cut()
            self.spark.stop()
            self.spark.wires = self.wires
            self.spark.start()
            self.person(self.spark, "alice").send("MODE #ops +k new", *HUSH)
        self.assertGotAll(guest)

    def test_guests_who_have_left_are_forgotten(self):
        self.pair()
        guests = [self.thor.client(f"guest{n}", join="#ops") for n in range(4)]
        guests[0].send("QUIT")
        guests[1].send("PART #ops")
        lineage = self.spark.server.mesh.replica.lineage
        self.assertEqual(len(lineage.guests("#ops")), 2)
        with self.split():
            guests[2].send("QUIT")
        self.assertEqual(lineage.guests("#ops"), [f"{self.identity('thor-guest3')}@thor"])

    def test_the_list_of_who_was_in_is_stored_once_and_sent_once_in_a_batch(self):
        self.pair()
        self.alice.send("MODE #ops +i")
        frames = []
        self.patch(feed, "encode", lambda batch: frames.append(batch) or encode(batch))
        with self.split():
            self.alice.send(*[f"PRIVMSG #ops :{n}" for n in range(20)])
        self.assertEqual(len(texts(self.bob.take())), 20)
        said = [each for each in max((f.events for f in frames), key=len) if "text" in each]
        self.assertEqual(["inside" in each["terms"] for each in said[-20:]], [True] + [False] * 19)
        stored = "SELECT count(*) FROM records WHERE collection = 'audiences'"
        self.assertEqual(self.spark.server.database.query(stored), [(2,)])  # One is the MODE's.

    def test_a_malformed_list_does_not_leave_the_one_before_it_in_force(self):
        def message(**more):
            said = {"kind": "PRIVMSG", "source": "thor", "author": "x@thor", "target": "#a"}
            return {**said, "text": "hush", "terms": {"kin": ["1"]}, **more}

        unpacker = Unpacker("thor", "spark")
        unpacker.unpack(message(terms={"inside": ["a@spark"]}))
        self.assertEqual(unpacker.unpack(message(inside_as_before=True)).terms.inside, ["a"])
        self.assertRaises(Malformed, unpacker.unpack, message(terms={"inside": [1]}))
        self.assertEqual(unpacker.unpack(message(inside_as_before=True)).terms.inside, [])
