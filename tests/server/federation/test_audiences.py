"""Identities and periods of privacy, across a link."""

from culture.protocol.extensions import IDENTITY, ONLY_TO, PRIVATE, READER
from culture.protocol.numerics import AUDIENCE_CHANGED
from culture.server.core.events import Privmsg
from culture.server.federation.sending import sharing
from tests.server.case import HISTORY, texts
from tests.server.federation.memory import MemoryCase
from tests.server.test_audiences import echo_of, periods_in_history


class LinkedAudienceTests(MemoryCase):
    def setUp(self):
        super().setUp()
        self.pair()
        for client in (self.alice, self.bob):
            client.ask(f"CAP REQ {IDENTITY}")

    def heard_from(self, client, target="#ops"):
        """The tags with which Alice hears it."""
        self.alice.take()
        client.send(f"PRIVMSG {target} :hello")
        [line] = self.alice.take()
        return line.tags

    def test_a_linked_member_has_its_servers_identity_and_our_period(self):
        self.assertNotIn(PRIVATE, self.heard_from(self.bob))
        self.alice.send("MODE #ops +i")
        tags = self.heard_from(self.bob)
        self.assertEqual(tags[IDENTITY], echo_of(self.bob, "#ops").tags[IDENTITY] + "@thor")
        self.assertEqual(tags[PRIVATE], echo_of(self.alice, "#ops").tags[PRIVATE])

    def test_what_was_private_there_has_a_period_though_the_channel_is_open_here(self):
        self.alice.send("MODE #ops +i")
        ours = echo_of(self.alice, "#ops").tags[PRIVATE]
        with self.split():
            self.alice.send("MODE #ops -i")
            self.bob.send("PRIVMSG #ops :hush")
        self.bob.send("PRIVMSG #ops :aloud")
        live = {m.params[-1]: m.tags.get(PRIVATE) for m in self.alice.take("PRIVMSG")}
        self.assertNotIn(live["hush"], (None, ours))
        self.assertIsNone(live["aloud"])
        self.assertEqual(periods_in_history(self.alice, "#ops"), {"hello": ours, **live})

    def say_in_private_there(self, *texts):
        """Bob says them while #ops is open on spark, and still private on thor."""
        self.alice.send("MODE #ops +i")
        with self.split():
            self.alice.send("MODE #ops -i")
            self.bob.send(*(f"PRIVMSG #ops :{text}" for text in texts))

    def test_a_peer_that_keeps_no_periods_has_its_private_messages_marked_here(self):
        def untagged(event, terms, server, pack=sharing.pack):
            packed = pack(event, terms, server)
            packed.get("tags", {}).pop(PRIVATE, None)
            return packed

        self.patch(sharing, "pack", untagged)
        self.say_in_private_there("a", "b")
        self.bob.send("PRIVMSG #ops :aloud")
        self.assertEqual(self.read("*", "CHATHISTORY LATEST #ops * 9"), ["aloud"])
        self.say_in_private_there("c")
        periods = periods_in_history(self.alice, "#ops")
        self.assertIsNone(periods["aloud"])
        self.assertEqual(periods["a"], periods["b"])
        self.assertEqual(len({periods["a"], periods["c"], None}), 3)

    def test_a_peer_that_names_us_still_marks_what_was_private(self):
        self.alice.send("MODE #ops +o thor-bob")
        self.assertEqual(self.bob.ask("MODE #ops +S spark")[-1].params[1:], ("+S", "spark"))
        self.say_in_private_there("hush")
        self.assertIsNotNone(periods_in_history(self.alice, "#ops")["hush"])

    def read(self, reader, command):
        self.alice.take()
        lines = self.alice.ask(f"@{READER}={reader} {command}")
        return [m.params[-1] for m in lines if m.command in ("HISTORY", "PRIVMSG", "NOTICE")]

    def test_what_was_private_there_is_read_only_for_those_who_were_inside(self):
        inside = self.heard_from(self.bob, "spark-alice")[IDENTITY]
        hush, aloud = ["[thread:t] hush", "[thread:hush] x"], ["[thread:t] aloud"]
        self.say_in_private_there(*hush)
        late = self.heard_from(self.person(self.spark, "late"), "spark-alice")[IDENTITY]
        self.bob.send(f"PRIVMSG #ops :{aloud[0]}")
        for reader in ("*", "account-0", "period-0", late, inside):
            expected = hush + aloud if reader == inside else aloud
            for command in (
                "HISTORY RECENT #ops 9",
                "HISTORY SEARCH #ops :thread",
                "HISTORY SEARCH * :thread",
                "CHATHISTORY LATEST #ops * 9",
            ):
                self.assertEqual(self.read(reader, command), expected)
            in_thread = [text for text in expected if text.startswith("[thread:t]")]
            self.assertEqual(self.read(reader, "THREAD READ #ops t"), in_thread)
            *threads, _ = self.alice.ask(f"@{READER}={reader} THREADS #ops")
            counts = {m.params[1]: m.params[2].split()[1] for m in threads}
            self.assertEqual(counts, {"t": "2", "hush": "1"} if reader == inside else {"t": "1"})

    def test_promoting_a_thread_does_not_publish_what_was_private_there(self):
        self.say_in_private_there("[thread:t] hush")
        self.alice.send("THREAD REPLY #ops t :aloud", "THREADCLOSE PROMOTE #ops t")
        self.assertEqual(self.read("*", "HISTORY RECENT #ops-t 9"), ["<spark-alice> aloud"])

    def test_a_peer_chooses_the_value_of_neither_tag(self):
        self.alice.send("JOIN #vault", "MODE #vault +i")
        hers = echo_of(self.alice, "#vault").tags
        plain = self.spark.client("eve", caps=HISTORY, join="#ops")
        bob = self.thor.server.network.member_named("thor-bob")
        claimed = {name: hers[name] for name in (IDENTITY, PRIVATE)}
        self.alice.take()
        log = self.thor.server.log
        log.commit(bob.event(Privmsg, "#ops", text="a", period=hers[PRIVATE]).with_tags(claimed))
        recipient = f"{hers[IDENTITY]}@spark"
        log.commit(
            bob.event(Privmsg, "spark-alice", text="b", recipient=recipient).with_tags(claimed)
        )
        self.thor.pump()
        live, stored = self.alice.take(), self.alice.ask("CHATHISTORY LATEST * * 2")[1:-1]
        for said, direct in (live, stored):
            self.assertEqual({m.tags[IDENTITY] for m in (said, direct)}, {f"{bob.identity}@thor"})
            self.assertNotEqual(said.tags[PRIVATE], hers[PRIVATE])
            self.assertNotIn(PRIVATE, direct.tags)
        [line] = plain.take()
        self.assertFalse(claimed.keys() & line.tags.keys())

    def test_a_message_follows_a_linked_guest_and_not_its_nick(self):
        eve = self.thor.client("eve", join="#ops")
        line = f"@{ONLY_TO}={self.heard_from(eve)[IDENTITY]} PRIVMSG thor-eve :for you"
        eve.send("NICK eva")
        other = self.thor.client("eve")
        self.alice.send(line)
        self.assertEqual(texts(eve.take()), ["for you"])
        eve.send("QUIT")
        [refusal] = self.alice.ask(line)
        self.assertEqual(refusal.params[:2], ("PRIVMSG", AUDIENCE_CHANGED))
        self.assertEqual(other.take(), [])

    def test_a_linked_account_gets_it_while_offline_whatever_nick_it_wrote_under(self):
        self.bob.send("NICK robert")
        tag = f"@{ONLY_TO}={self.heard_from(self.bob, 'spark-alice')[IDENTITY]}"
        self.bob.send("QUIT")
        self.alice.send(f"{tag} PRIVMSG thor-bob :a", f"{tag} PRIVMSG thor-robert :b")
        bob = self.person(self.thor, "bob")
        self.assertEqual(texts(bob.ask("CHATHISTORY LATEST spark-alice * 2")), ["a", "b"])

    def test_an_offline_linked_account_gets_it_though_it_never_sent_a_direct_message(self):
        self.bob.send("NICK robert")
        tag = f"@{ONLY_TO}={self.heard_from(self.bob)[IDENTITY]}"
        self.bob.send("QUIT")
        self.alice.send(f"{tag} PRIVMSG thor-robert :kept")
        bob = self.person(self.thor, "bob")
        self.assertEqual(texts(bob.ask("CHATHISTORY LATEST spark-alice * 2")), ["kept"])

    def test_a_linked_account_that_was_made_anew_does_not_get_it(self):
        tag = f"@{ONLY_TO}={self.heard_from(self.bob, 'spark-alice')[IDENTITY]}"
        self.bob.send("QUIT")
        accounts = self.thor.server.accounts
        accounts.remove(accounts.find("bob"))
        other = self.person(self.thor, "bob")
        [refusal] = self.alice.ask(f"{tag} PRIVMSG thor-bob :a")
        self.assertEqual(refusal.params[:2], ("PRIVMSG", AUDIENCE_CHANGED))
        self.assertEqual(other.take(), [])

    def test_a_linked_account_reads_by_its_seat_while_offline(self):
        self.alice.send("MODE #ops +i")
        identity = self.heard_from(self.bob)[IDENTITY]
        self.bob.send("QUIT")
        self.assertEqual(self.alice.ask(f"ACCESS {identity}")[0].params[2], "in")
        lines = self.alice.ask(f"@{READER}={identity} CHATHISTORY LATEST #ops * 9")
        self.assertEqual(texts(lines), ["hello"])
