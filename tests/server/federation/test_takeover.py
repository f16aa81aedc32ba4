"""An invite-only channel that nobody is left in starts afresh, on every server."""

from tests.server.case import commands, texts
from tests.server.federation.memory import MemoryCase


class TakeoverTests(MemoryCase):
    def setUp(self):
        super().setUp()
        self.pair()
        self.guest = self.spark.client("guest", join="#den")
        self.guest.send("MODE #den +i", "TOPIC #den :theirs", "PRIVMSG #den :old secret")

    def test_it_opens_on_the_peer_too_without_its_history(self):
        self.guest.send("PART #den")
        self.alice.send("JOIN #den", "PRIVMSG #den :afresh")
        self.assertEqual(commands(self.bob.ask("JOIN #den"))[:2], ["JOIN", "353"])
        self.assertEqual(texts(self.bob.ask("CHATHISTORY LATEST #den * 9")), ["afresh"])

    def test_a_split_does_not_make_it_look_empty(self):
        with self.split():
            self.bob.take()
            [refusal] = self.bob.ask("JOIN #den")
        self.assertEqual(refusal.command, "473")
        self.assertIn("may be in use on spark", refusal.params[-1])

    def test_it_does_not_open_a_peers_channel_that_was_taken_at_the_same_moment(self):
        self.guest.send("PART #den")
        self.wire.stalled = True
        self.alice.send("JOIN #den", "MODE #den +i")
        self.bob.send("JOIN #den")
        self.wire.stalled = False
        self.spark.pump()
        self.assertEqual(self.alice.ask("MODE #den")[-2].params[1:], ("#den", "+in"))
        self.assertEqual(self.alice.ask("NAMES #den")[0].params[-1], "@spark-alice")
