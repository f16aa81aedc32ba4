"""A name means one member on every server, whatever a peer or a local user calls itself."""

from dataclasses import replace

from culture.config.mesh import Link
from culture.config.server import Registration
from culture.server.core.events import Kicked, ModeChange, ModesChanged, SettingStamp, TopicChanged
from tests.server.case import texts
from tests.server.federation.case import SECRET
from tests.server.federation.memory import MemoryCase


class LookalikeTests(MemoryCase):
    def test_a_message_for_a_peers_guest_does_not_go_to_a_local_namesake(self):
        self.pair()
        namesake = self.spark.client("thor-dave")
        namesake.take()
        self.assertEqual(self.alice.ask("PRIVMSG thor-dave :hush")[0].command, "401")
        self.alice.send("PRIVMSG spark-thor-dave :yours")
        self.assertEqual(texts(namesake.take()), ["yours"])

    def test_nobody_registers_a_name_that_an_agents_owners_would_take_for_a_peers(self):
        self.pair(registration=Registration(enabled=True))
        for nick, verdict in (("thor-dave", "ACCOUNT_EXISTS"), ("thorn", "SUCCESS")):
            answer = self.spark.client(nick).ask("REGISTER * * long-enough-password")
            self.assertIn(verdict, answer[0].params)

    def test_a_mask_for_a_peers_nick_does_not_get_our_prefix(self):
        self.pair()
        self.assertEqual(self.alice.ask("MODE #ops +I thor-dave")[0].params[-1], "thor-dave!*@*")

    def test_a_change_from_a_split_shows_the_nick_as_it_is_now(self):
        self.pair()
        self.wire.stalled = True
        self.alice.send("MODE #ops +v thor-bob", "KICK #ops thor-bob")
        self.bob.ask("NICK robert")
        self.wire.stalled = False
        self.spark.pump()
        self.assertEqual(
            [line.params[:3] for line in self.bob.take()],
            [("#ops", "+v", "thor-robert"), ("#ops", "thor-robert", "spark-alice")],
        )


class RestrictedPeerTests(MemoryCase):
    def setUp(self):
        super().setUp()
        self.spark = self.serve("spark", "thor", link=Link(trust="restricted", secret=SECRET))
        self.thor = self.serve("thor", "spark")
        self.dial(self.thor, self.spark)
        self.alice = self.person(self.spark, "alice")
        self.alice.send("MODE #ops +S thor")
        self.bob = self.person(self.thor, "bob")
        self.member = self.thor.server.network.member_named("thor-bob")
        self.alice.take()

    def forge(self, event_class, **fields):
        """What Alice is shown of an event that no command on thor would make."""
        self.thor.server.log.commit(self.member.event(event_class, "#ops", **fields))
        self.spark.pump()
        return [(line.nick, line.command, *line.params[1:]) for line in self.alice.take()]

    def test_it_cannot_show_one_of_ours_leaving_with_its_words(self):
        data = {"kicked_nick": "spark-alice", "identity": self.member.identity}
        shown = self.forge(Kicked, reason="bye", as_part="spark-alice!a@h", **data)
        self.assertEqual(shown, [("thor-bob", "KICK", "thor-bob", "bye")])

    def test_it_cannot_show_a_change_to_the_status_of_one_of_ours(self):
        for identity, shown in ((self.member.identity, "thor-bob"), ("gone", "*")):
            change = ModeChange(False, "o", "spark-alice", identity)
            self.assertEqual(
                self.forge(ModesChanged, changes=(change,)),
                [("thor-bob", "MODE", "-o", shown)],
            )

    def test_it_cannot_use_up_the_versions_of_a_setting(self):
        topic = self.member.event(TopicChanged, "#ops", topic="for ever")
        self.thor.server.log.commit(replace(topic, stamp=SettingStamp(2**53, "thor")))
        self.spark.pump()
        self.assertEqual(self.alice.take(), [])
