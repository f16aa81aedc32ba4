"""FIND, UNREAD, MARKTHREAD and LOOKUP: what a client needs so as to hold no history itself."""

import json

from culture.protocol.extensions import ASIDE
from tests.server.case import HISTORY
from tests.server.test_history import HistoryCase


class FindTests(HistoryCase):
    def find(self, words, reference="*", client=None):
        *lines, end = (client or self.ori).ask(f"FIND * {reference} :{words}")
        return [line.tags["msgid"] for line in lines if line.command == "PRIVMSG"], end.params[1]

    def test_words_match_apart_and_in_any_order_unless_they_are_quoted(self):
        apart, together, _ = self.say("Login is a bug", "a login bug", "login")
        for _ in range(2):
            self.assertEqual(self.find("BUG a login"), ([apart, together], "*"))
            self.assertEqual(self.find('"login bug"'), ([together], "*"))
            self.network.advance(120)

    def test_pages_hold_every_hit_once_whether_or_not_it_is_indexed(self):
        said = self.say(*(f"hit {number}" for number in range(150)))
        self.network.advance(120)
        said += self.say(*(f"hit {number}" for number in range(50)))
        for _ in range(2):
            newer, reference = self.find("hit")
            older, end = self.find("hit", reference)
            self.assertEqual((older + newer, end), (said, "*"))
            self.network.advance(120)

    def test_only_what_one_may_read_is_found(self):
        self.say("secret")
        self.assertEqual(self.find("secret", client=self.client("bob", caps=HISTORY)), ([], "*"))

    def test_bad_parameters_are_refused(self):
        for line in ("FIND * * : ", "FIND * 7 :a", "FIND * msgid=x :a", "FIND * * :" + "a " * 17):
            self.assertEqual(self.ori.ask(line)[0].command, "FAIL")


class UnreadTests(HistoryCase):
    def setUp(self):
        super().setUp()
        self.bob = self.client("bob", account=True, caps=HISTORY, join="#general")

    def bob_says(self, *texts, to="#general"):
        self.network.advance(1)
        self.bob.ask("PING x")
        return self.bob.ask(*(f"PRIVMSG {to} :{text}" for text in texts))[-1].tags["time"]

    def rows(self, target="#general"):
        lines = self.ori.ask(f"UNREAD {target}")
        return {x.params[1]: json.loads(x.params[2]) for x in lines if x.command == "UNREAD"}

    def counts(self, target="#general"):
        return {name: (row["unread"], row["mentions"]) for name, row in self.rows(target).items()}

    def test_a_thread_stays_unread_until_it_is_read_itself(self):
        self.assertEqual(self.counts(), {"*": (0, 0)})
        inside = self.bob_says("[thread:auth] first", "[thread:AUTH] @ori look")
        last = self.bob_says(*["chatter"] * 300, "@orion is another")
        self.assertEqual(self.counts(), {"*": (301, 0), "AUTH": (2, 1)})
        self.ori.ask(f"MARKREAD #general timestamp={last}")
        self.assertEqual(self.counts(), {"*": (0, 0), "AUTH": (1, 1)})
        self.ori.ask(f"MARKTHREAD #general auth timestamp={inside}")
        self.assertEqual(self.counts("#general auth"), {"AUTH": (0, 0)})
        self.bob.ask("THREADCLOSE #general auth :done")
        row = self.rows()["AUTH"]
        self.assertEqual((row["messages"], row["closed"]), (3, True))

    def test_a_dm_counts_neither_queries_nor_replies_to_buttons(self):
        self.bob_says("hello", "\x01VERSION\x01", to="spark-ori")
        aside = self.ori.ask(f"@{ASIDE} PRIVMSG spark-bob :!stop")[-1].tags["msgid"]
        self.bob.ask(f"@+reply={aside} NOTICE spark-ori :Stopped")
        self.assertEqual(self.counts("spark-bob"), {"*": (1, 1)})
        self.say("seen", target="spark-bob")
        self.assertEqual(self.counts("spark-bob"), {"*": (0, 0)})

    def test_a_channel_that_one_is_not_in_is_refused(self):
        self.bob.ask("JOIN #other")
        self.assertEqual(self.ori.ask("UNREAD #other")[-1].command, "442")


class LookupTests(HistoryCase):
    def test_a_short_name_gives_the_nick_of_someone_offline(self):
        self.network.add_account("mary-jane")
        self.assertEqual(self.ori.ask("LOOKUP Mary-Jane")[0].params[1], "spark-mary-jane")
        self.assertEqual(self.ori.ask("LOOKUP nobody")[0].command, "401")
