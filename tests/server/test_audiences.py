"""Identities and periods of privacy: on messages, and as limits on sending and reading."""

from culture.client.errors import Refused
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.protocol.extensions import IDENTITY, KEY, ONLY_TO, PRIVATE, READER
from culture.protocol.numerics import AUDIENCE_CHANGED
from culture.server.listeners.irc import AgentIRC
from culture.server.store.accounts import open_accounts
from culture.testing.wires import Wire
from tests.client.wire import Recorder
from tests.server.case import HISTORY, ServerCase, batch, commands, texts

CAPS = (*HISTORY, IDENTITY)


def echo_of(client, target, text="hello"):
    [echo] = client.ask(f"PRIVMSG {target} :{text}")
    return echo


def periods_in_history(client, channel):
    lines = client.ask(f"CHATHISTORY LATEST {channel} * 100")
    return {m.params[-1]: m.tags.get(PRIVATE) for m in lines if m.command == "PRIVMSG"}


class AudienceCase(ServerCase):
    """Ori runs #c, and Bob is in it."""

    def setUp(self):
        super().setUp()
        self.ori, self.bob = self.person("ori"), self.person("bob")
        self.ori.take()

    def person(self, nick, account=True, join="#c"):
        return self.client(nick, account=account, caps=CAPS, join=join)

    def identity(self, client):
        return echo_of(client, "ori").tags[IDENTITY]

    def period(self, text="hello"):
        return echo_of(self.ori, "#c", text).tags.get(PRIVATE)

    def replace_account(self, name):
        """As `culture user remove` and `add` do, from another process."""
        server = self.network.server
        with open_accounts(server.data_dir, server.config) as accounts:
            accounts.remove(accounts.find(name))
        self.network.advance(3)
        return self.person(name, join="")


class TagTests(AudienceCase):
    def test_every_kind_of_message_has_both_tags_live_echoed_and_stored(self):
        self.ori.send("MODE #c +i")
        expected = self.identity(self.bob), self.period()
        self.ori.take()
        lines = ["PRIVMSG #c :a", "NOTICE #c :b", "@+draft/react=x TAGMSG #c"]
        echoed = self.bob.ask(*lines, *batch("#c", ["one", "two"]), "@+typing=active TAGMSG #c")
        heard = self.ori.take()
        stored = self.ori.ask("CAP REQ draft/event-playback", "CHATHISTORY LATEST #c * 4")
        for received, count in ((echoed, 5), (heard, 5), (stored, 4)):
            found = [(m.tags[IDENTITY], m.tags[PRIVATE]) for m in received if "msgid" in m.tags]
            self.assertEqual(found, [expected] * count)

    def test_each_line_has_them_for_a_client_without_multiline_or_message_tags(self):
        plain = self.client("eve", caps=[IDENTITY], join="#c")
        self.ori.send("MODE #c +s")
        expected = {IDENTITY: self.identity(self.bob), PRIVATE: self.period()}
        plain.take()
        self.bob.send(*batch("#c", ["one", "two"]))
        self.assertEqual([line.tags for line in plain.take()], [expected] * 2)

    def test_a_client_without_the_capability_gets_neither(self):
        eve = self.client("eve", caps=HISTORY, join="#c")
        self.ori.send("MODE #c +i", "PRIVMSG #c :hush")
        lines = eve.take("PRIVMSG") + eve.ask("CHATHISTORY LATEST #c * 1")[1:-1]
        self.assertEqual([{IDENTITY, PRIVATE} & line.tags.keys() for line in lines], [set()] * 2)

    def test_a_client_cannot_set_either(self):
        own = self.identity(self.bob)
        self.ori.take()
        self.bob.send(f"@{IDENTITY}=x;{PRIVATE}=y PRIVMSG #c,ori :hello")
        found = [(line.tags[IDENTITY], line.tags.get(PRIVATE)) for line in self.ori.take()]
        self.assertEqual(found, [(own, None)] * 2)

    def test_an_identity_outlasts_a_nick_and_never_passes_on_with_a_name(self):
        eve = self.person("eve", account=False)
        first, bobs = self.identity(eve), self.identity(self.bob)
        eve.send("NICK eva")
        self.assertEqual(self.identity(eve), first)
        self.assertNotEqual(self.identity(self.person("eve", account=False)), first)
        self.assertNotEqual(self.identity(self.replace_account("bob")), bobs)

    def test_a_period_lasts_through_changes_of_mode_and_a_restart(self):
        self.ori.send("MODE #c +i")
        period = self.period()
        self.assertRegex(period, r"^period-\w+$")
        for change in ("+s", "-i", "-s+k key", "+t"):
            self.ori.send(f"MODE #c {change}")
            self.assertEqual(self.period(), period)
        self.restart()
        self.ori = self.person("ori")
        self.assertEqual(self.period(), period)

    def test_a_guests_channel_keeps_its_period_through_a_restart(self):
        eve = self.person("eve", account=False, join="#e")
        self.network.advance(5)
        eve.send("MODE #e +s")
        period = echo_of(eve, "#e").tags[PRIVATE]
        self.restart()
        self.assertEqual(echo_of(self.person("ori", join="#e"), "#e").tags[PRIVATE], period)

    def test_history_keeps_the_period_in_which_each_message_was_said(self):
        said = {"before": self.period("before")}
        for text, change in (("first", "+i"), ("between", "-i"), ("second", "+i"), ("after", "-i")):
            self.ori.send(f"MODE #c {change}")
            said[text] = self.period(text)
        self.assertEqual([bool(each) for each in said.values()], [False, True, False, True, False])
        self.assertNotEqual(said["first"], said["second"])
        self.restart()
        self.assertEqual(periods_in_history(self.person("ori"), "#c"), said)

    def test_a_channel_that_is_taken_over_begins_a_new_period(self):
        self.ori.send("MODE #c +i")
        period = self.period()
        for client in (self.ori, self.bob):
            client.send("PART #c")
        self.ori.send("JOIN #c", "MODE #c +i")
        self.assertNotIn(self.period(), (None, period))

    def test_what_is_replayed_at_login_has_them(self):
        self.ori.send("MODE #c +i")
        self.bob.send("QUIT")
        echo = echo_of(self.ori, "#c", "missed")
        bob = self.network.connection()
        bob.log_on("bob", account=True, caps=[IDENTITY])
        [missed] = bob.take("PRIVMSG")
        self.assertEqual(missed.tags, {name: echo.tags[name] for name in (IDENTITY, PRIVATE)})


class SendingTests(AudienceCase):
    def assertChanged(self, lines, command="PRIVMSG"):
        self.assertAnswer(self.ori, lines, "FAIL", command, AUDIENCE_CHANGED)

    def test_a_message_follows_a_guest_to_a_new_nick_and_shows_no_tag(self):
        eve = self.person("eve", account=False)
        identity = self.identity(eve)
        eve.send("NICK eva")
        other = self.person("eve", account=False)
        eve.take()
        self.ori.send(f"@{ONLY_TO}={identity} PRIVMSG eve :a")
        self.ori.send(*batch("eve", ["b", "c"], f"@{ONLY_TO}={identity}"))
        lines = eve.take() + eve.ask("CHATHISTORY LATEST ori * 2")
        self.assertEqual(texts(lines), ["a", "b", "c"] * 2)
        self.assertEqual(lines[0].params[0], "spark-eva")
        self.assertFalse(any(ONLY_TO in line.tags for line in lines))
        self.assertEqual(other.take(), [])

    def test_nothing_reaches_whoever_has_the_nick_of_a_guest_who_left(self):
        eve = self.person("eve", account=False)
        tag = f"@label=1;{ONLY_TO}={self.identity(eve)}"
        eve.send("QUIT")
        other = self.person("eve", account=False)
        self.assertChanged(f"{tag} PRIVMSG eve :a")
        self.assertChanged(f"{tag} NOTICE eve :a", "NOTICE")
        self.assertChanged(f"{tag};+typing=active TAGMSG eve", "TAGMSG")
        self.assertChanged(batch("eve", ["a", "b"], tag))
        self.assertEqual(other.take(), [])

    def test_an_account_gets_it_while_offline_but_not_a_new_one_of_its_name(self):
        line = f"@{ONLY_TO}={self.identity(self.bob)} PRIVMSG bob :kept"
        self.bob.send("QUIT")
        self.ori.send(line)
        self.assertEqual(texts(self.person("bob").ask("CHATHISTORY LATEST ori * 1")), ["kept"])
        other = self.replace_account("bob")
        self.assertChanged(line)
        self.assertEqual(other.take(), [])

    def test_a_channel_gets_it_only_in_that_period(self):
        self.ori.send("MODE #c +i", "THREAD CREATE #c t :first")
        tag = f"@{ONLY_TO}={self.period()}"
        self.bob.take()
        self.ori.send(f"{tag} PRIVMSG #c :in time")
        for change in ("-i", "+i"):
            self.ori.send(f"MODE #c {change}")
            self.assertChanged(f"{tag} PRIVMSG #c :late")
            self.assertChanged(f"{tag} THREAD REPLY #c t :late")
            self.assertChanged(batch("#c", ["late", "too"], tag))
        self.assertEqual(texts(self.bob.take()), ["in time"])

    def test_a_value_that_names_nobody_there_sends_nothing(self):
        self.assertChanged(f"@{ONLY_TO} PRIVMSG #c :a")
        self.ori.send("MODE #c +i")
        for value, target in (
            ("", "bob"),
            ("*", "bob"),
            (self.period(), "bob"),
            (self.period(), "#nowhere"),
            (self.identity(self.bob), "#c"),
        ):
            self.assertChanged(f"@{ONLY_TO}={value} PRIVMSG {target} :a")
        self.assertNotIn("a", texts(self.bob.take()))

    def test_knowing_the_period_lets_no_outsider_speak(self):
        self.ori.send("MODE #c +i")
        eve = self.person("eve", join="")
        self.assertAnswer(eve, f"@{ONLY_TO}={self.period()} PRIVMSG #c :a", "404")

    def test_the_tag_is_refused_where_it_could_not_be_obeyed(self):
        tag = f"{ONLY_TO}={self.identity(self.bob)}"
        self.assertAnswer(self.ori, f"@{tag} PRIVMSG bob,#c :a", "407")
        lines = ["BATCH +b draft/multiline bob", f"@batch=b;{tag} PRIVMSG bob :a", "BATCH -b"]
        self.assertAnswer(self.ori, lines, "FAIL", "BATCH", "MULTILINE_INVALID")

    def test_a_resend_is_only_echoed_though_the_audience_has_changed(self):
        self.ori.send("MODE #c +i")
        eve = self.person("eve", account=False, join="")
        lines = [
            f"@{KEY}=1;{ONLY_TO}={self.period()} PRIVMSG #c :a",
            f"@{KEY}=2;{ONLY_TO}={self.identity(eve)} PRIVMSG eve :b",
        ]
        echoes = self.ori.ask(*lines)
        self.assertEqual(texts(echoes), ["a", "b"])
        eve.send("QUIT")
        self.ori.send("MODE #c -i")
        self.bob.take()
        self.assertEqual(self.ori.ask(*lines), echoes)
        self.assertEqual(self.bob.take(), [])

    def test_our_client_has_the_capability_and_is_refused_at_once(self):
        client = CultureClient(self.clock, Login("eve"), Recorder())
        self.network.wires.append(Wire(client, AgentIRC(self.network.server.reception)))
        self.assertFalse(client.has_capability(IDENTITY))
        self.network.pump()
        self.assertTrue(client.has_capability(IDENTITY))
        self.assertFalse(client.has_capability("setname"))
        for text, notice in (("a", False), ("a", True), ("a\nb", True)):
            saying = client.say("bob", text, {ONLY_TO: "guest-0"}, notice)
            self.network.pump()
            refusal = self.failureResultOf(saying, Refused).value
            self.assertEqual((refusal.code, refusal.text), (AUDIENCE_CHANGED, "They have left"))


class ReadingTests(AudienceCase):
    def say(self, text):
        """Once in the thread "all", and once in a thread of its own."""
        self.ori.send(f"PRIVMSG #c :[thread:all] {text}", f"PRIVMSG #c :[thread:{text}] x")

    def assertReads(self, reader, expected, client=None):
        """Every command that reads #c gives these of `say`'s texts. None means a refusal."""
        ask, tag = (client or self.ori).ask, f"@{READER}={reader}"
        recent, search, latest, thread, threads = answers = [
            ask(f"{tag} {command}")
            for command in (
                "HISTORY RECENT #c 100",
                "HISTORY SEARCH #c :thread",
                "CHATHISTORY LATEST #c * 100",
                "THREAD READ #c all",
                "THREADS #c",
            )
        ]
        if expected is None:
            found = [commands(each) for each in answers]
            self.assertEqual(found, [["442"], ["442"], ["FAIL"], ["442"], ["442"]])
        for lines in (
            *(() if expected is None else (recent, search, latest, thread)),
            ask(f"{tag} CHATHISTORY LATEST * * 100"),
        ):
            said = [m.params[-1].split() for m in lines if "[thread:all]" in m.params[-1]]
            self.assertEqual([words[1] for words in said], expected or [])
        counts = {m.params[1]: m.params[2].split()[1] for m in threads if m.command == "THREADS"}
        total = {"all": str(len(expected))} if expected else {}
        self.assertEqual(counts, total | dict.fromkeys(expected or (), "1"))

    def test_anyone_reads_an_open_channel_since_it_was_last_private(self):
        self.say("a")
        self.assertReads("*", ["a"])
        self.ori.send("MODE #c +i")
        self.say("b")
        self.assertReads("*", None)
        self.assertReads("", None)
        self.ori.send("MODE #c -i")
        self.say("c")
        self.assertReads("*", ["c"])

    def test_an_identity_reads_by_its_own_seat_online_or_not(self):
        self.ori.send("MODE #c +s")
        self.say("a")
        late, guest = self.person("late"), self.person("eve", account=False)
        identities = self.identity(late), self.identity(guest)
        self.say("b")
        late.send("QUIT")
        self.assertReads(self.identity(self.bob), ["a", "b"])
        for identity in identities:
            self.assertReads(identity, ["b"])
        guest.send("QUIT")
        self.person("eve", account=False)
        self.assertReads(identities[1], None)

    def test_a_reader_never_widens_what_the_sender_may_read(self):
        self.ori.send("MODE #c +s")
        self.say("a")
        late = self.person("late")
        self.say("b")
        for reader in (self.identity(self.bob), self.period()):
            self.assertReads(reader, ["b"], late)

    def test_an_account_that_was_removed_and_added_again_has_no_seat(self):
        self.ori.send("MODE #c +i")
        self.say("a")
        for reader in (self.identity(self.bob), self.identity(self.replace_account("bob"))):
            self.assertReads(reader, None)

    def test_a_period_reads_itself_while_it_lasts_and_then_is_anyone(self):
        self.say("a")
        self.ori.send("MODE #c +i")
        first = self.period()
        self.say("b")
        self.assertReads(first, ["b"])
        self.ori.send("MODE #c -i")
        self.say("c")
        self.assertReads(first, ["c"])
        self.ori.send("MODE #c +i")
        self.say("d")
        self.assertReads(first, None)
        self.assertReads(self.period(), ["d"])

    def test_direct_messages_are_read_only_for_the_other_party(self):
        eve = self.person("eve", account=False)
        bob = f"@{READER}={echo_of(self.bob, 'ori', 'from bob').tags[IDENTITY]}"
        eve.send("PRIVMSG ori :from eve")
        for target, expected in (("bob", ["from bob"]), ("*", ["from bob"]), ("eve", [])):
            latest = f"CHATHISTORY LATEST {target} * 9"
            self.assertEqual(texts(self.ori.ask(f"{bob} {latest}")), expected)
            self.assertEqual(texts(self.ori.ask(f"@{READER}=* {latest}")), [])
        eve.send("QUIT")
        self.assertAnswer(self.ori, f"{bob} HISTORY RECENT spark-eve 9", "HISTORYEND")
        times = "timestamp=2000-01-01T00:00:00.000Z timestamp=2100-01-01T00:00:00.000Z"
        targets = self.ori.ask(f"{bob} CHATHISTORY TARGETS {times} 9")[1:-1]
        self.assertEqual([line.params[1] for line in targets], ["spark-bob"])

    def test_access_lists_the_senders_private_channels_and_who_is_in_them(self):
        self.ori.send("MODE #c +i", "JOIN #d,#open", "MODE #d +k key")
        self.bob.send("JOIN #bobs", "MODE #bobs +s")
        c, d = self.period(), echo_of(self.ori, "#d").tags[PRIVATE]
        bob = self.identity(self.bob)
        self.bob.send("QUIT")
        for reader, in_c, in_d in (("*", "out", "out"), (bob, "in", "out"), (d, "out", "in")):
            *lines, end = self.ori.ask(f"ACCESS {reader}")
            self.assertEqual([m.params for m in lines], [("#c", c, in_c), ("#d", d, in_d)])
            self.assertEqual(commands([*lines, end]), ["ACCESS", "ACCESS", "ACCESSEND"])
        self.assertAnswer(self.ori, "ACCESS", "461")
