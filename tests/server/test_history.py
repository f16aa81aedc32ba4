from culture.config.server import History, Limits
from culture.server.core.events import Joined, Notice
from culture.server.features.replay import Replay
from tests.server.case import DAY, HISTORY, ServerCase, batch, commands, texts

EPOCH = "timestamp=2000-01-01T00:00:00.000Z"


def found(lines):
    return [line.params[-1] for line in lines if line.command == "HISTORY"]


class HistoryCase(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True, caps=HISTORY, join="#general")

    def say(self, *lines, target="#general"):
        echoes = self.ori.ask(*(f"PRIVMSG {target} :{line}" for line in lines))
        return [echo.tags["msgid"] for echo in echoes]


class ReadingTests(HistoryCase):
    def test_recent_has_the_documented_form(self):
        self.say("one", "two", "three")
        first, _, end = self.ori.ask("history recent #GENERAL 2")
        self.assertEqual(first.params, ("#general", "spark-ori", "1800000000.000", "two"))
        self.assertEqual(end.command, "HISTORYEND")

    def test_search_is_the_same_before_and_after_indexing(self):
        self.say("Straße 100%", "the STRASSE", 'say "x" OR y', "other")
        for _ in range(2):
            for text, expected in (
                ("strasse", ["Straße 100%", "the STRASSE"]),
                ("%", ["Straße 100%"]),
                ('"x" or', ['say "x" OR y']),
                ("absent", []),
            ):
                self.assertEqual(found(self.ori.ask(f"HISTORY SEARCH #general :{text}")), expected)
            self.network.advance(120)

    def test_a_star_pages_through_channels_and_direct_messages_in_order(self):
        self.ori.send("JOIN #ops")
        bob = self.client("bob", join="#general,#ops,#other")
        sent = [
            (target, str(n)) for n, target in enumerate(["#ops", "ori", "#general", "#other"] * 3)
        ]
        bob.send(*(f"PRIVMSG {target} :{text}" for target, text in sent))
        read, after = [], EPOCH
        while page := self.ori.ask(f"CHATHISTORY AFTER * {after} 2")[1:-1]:
            read += texts(page)
            after = f"msgid={page[-1].tags['msgid']}"
        self.assertEqual(read, [text for target, text in sent if target != "#other"])

    def test_a_multiline_message_comes_back_as_it_was_delivered(self):
        echo = self.ori.ask(*batch("#general", ["a", "", "\tb", "+c"]))
        self.restart()
        ori = self.client("ori", account=True, caps=HISTORY)
        stored = ori.ask("CHATHISTORY LATEST #general * 1")[1:-1]
        self.assertEqual(stored[1:-1], echo[1:-1])
        self.assertEqual(stored[0].tags["msgid"], echo[0].tags["msgid"])

    def test_a_page_never_overflows_the_send_queue(self):
        self.serve(limits=Limits(send_queue_bytes=65536))
        self.ori = self.client("ori", caps=HISTORY, join="#general")
        for _ in range(10):
            self.say(*["x" * 400] * 50)
        page = texts(self.ori.ask("CHATHISTORY LATEST #general * 500"))
        self.assertTrue(0 < len(page) < 100, len(page))

    def test_a_page_counts_the_tags_that_are_repeated_on_each_line(self):
        self.serve(limits=Limits(send_queue_bytes=2**20))
        ori = self.client("ori", caps=("message-tags",), join="#general")
        for _ in range(30):
            ori.send(*batch("#general", ["x"] * 20, tags=f"@+x={'x' * 4000}"))
        lines = ori.ask("CHATHISTORY LATEST #general * 30")
        self.assertLess(sum(len(line.encode()) for line in lines), 2**18)

    def test_a_redacted_message_is_gone_but_still_marks_a_place(self):
        _, secret, _ = self.say("before", "hunter2", "after")
        self.network.advance(120)
        self.ori.send(f"REDACT #general {secret}")
        self.assertEqual(found(self.ori.ask("HISTORY RECENT #general 9")), ["before", "after"])
        self.assertEqual(found(self.ori.ask("HISTORY SEARCH #general :hunter")), [])
        self.assertEqual(texts(self.ori.ask(f"CHATHISTORY AFTER * msgid={secret} 9")), ["after"])


class PrivacyTests(HistoryCase):
    def everything(self, client, *targets):
        lines = []
        for target in ("*", *targets):
            lines += texts(client.ask(f"CHATHISTORY LATEST {target} * 99"))
            lines += found(client.ask(f"HISTORY RECENT {target} 99", f"HISTORY SEARCH {target} :e"))
        return set(lines)

    def test_only_members_read_a_channel(self):
        self.say("secret")
        eve = self.client("eve", caps=HISTORY)
        self.assertEqual(self.everything(eve, "#general"), set())
        self.assertAnswer(
            eve, "CHATHISTORY LATEST #general * 9", "FAIL", "CHATHISTORY", "INVALID_TARGET"
        )
        eve.send("JOIN #general")
        self.assertEqual(self.everything(eve), {"secret"})

    def test_what_was_said_in_private_stays_so_when_the_channel_opens(self):
        self.ori.send("MODE #general +i")
        self.say("secret")
        self.ori.send("MODE #general -i")
        self.say("open")
        eve = self.client("eve", caps=HISTORY, join="#general")
        self.assertEqual(self.everything(eve, "#general"), {"open"})
        self.assertEqual(self.everything(self.ori), {"secret", "open"})

    def test_a_page_ends_where_the_log_stood_when_it_was_asked_for(self):
        eve = self.client("eve", join="#general")
        eve.transport.write(b"HISTORY RECENT #general 9\r\n")
        self.ori.transport.write(b"KICK #general eve\r\nPRIVMSG #general :secret\r\nTIME\r\n")
        eve.wire.pump()
        self.network.pump()
        self.assertEqual(commands(eve.take()), ["KICK", "HISTORYEND"])

    def test_direct_messages_belong_to_their_two_parties(self):
        kim = self.client("kim", account=True, caps=HISTORY)
        self.say("secret", target="kim")
        self.assertEqual(self.everything(kim), {"secret"})
        self.assertEqual(self.everything(self.client("eve", caps=HISTORY), "ori", "kim"), set())

    def test_a_nick_or_a_name_does_not_bring_its_last_holders_messages(self):
        for account in (False, True):
            self.client("bob", account=account)
            self.say("secret", target="bob")
            self.restart()
            if account:
                self.network.server.accounts.remove(self.network.server.accounts.find("bob"))
            heir = self.client("bob", account=account, caps=HISTORY)
            self.assertEqual(self.everything(heir, "ori"), set())
            heir.send("QUIT")
            self.ori = self.client("ori", account=True, caps=HISTORY)


class RetentionTests(HistoryCase):
    settings = {"history": History(retention_days=0.01)}

    def test_old_messages_go_and_the_topic_stays(self):
        self.ori.send("TOPIC #general :kept")
        [old, *_] = self.say(*["old"] * 500)
        self.network.advance(0.006 * DAY)
        self.say("new")
        self.network.advance(0.006 * DAY)
        self.assertEqual(found(self.ori.ask("HISTORY RECENT #general 999")), ["new"])
        self.assertEqual(found(self.ori.ask("HISTORY SEARCH #general :old")), [])
        self.assertAnswer(
            self.ori, f"CHATHISTORY AFTER * msgid={old} 9", "FAIL", "CHATHISTORY", "UNKNOWN_MSGID"
        )
        self.restart()
        self.assertEqual(self.client("bob").ask("TOPIC #general")[0].params[-1], "kept")


class ReplayTests(HistoryCase):
    settings = {"history": History(replay_messages=3)}

    def come_back(self, caps=("server-time",)):
        self.kim = self.network.connection()
        self.kim.log_on("kim", account=True, caps=caps)
        return self.kim.take("JOIN", "PRIVMSG", "NOTICE")

    def setUp(self):
        super().setUp()
        self.kim = self.client("kim", account=True, join="#general")
        self.say("seen")

    def test_a_plain_client_gets_what_it_missed_once(self):
        self.kim.send("QUIT")
        self.say("missed")
        self.say("for you", target="kim")
        self.network.advance(60)
        lines = self.come_back()
        self.assertEqual(texts(lines), ["for you", "missed"])
        self.assertEqual(lines[0].command, "JOIN")
        self.assertEqual(lines[-1].tags["time"], "2027-01-15T08:00:00.000Z")
        self.kim.send("QUIT")
        self.assertEqual(texts(self.come_back()), [])

    def test_what_went_into_a_dead_connection_is_replayed(self):
        self.kim.send("PING x")
        self.kim.wire.stalled = True
        self.say("into the void")
        self.network.advance(300)
        self.assertEqual(texts(self.come_back()), ["into the void"])

    def test_what_comes_while_it_is_put_back_in_its_channels_is_shown_once(self):
        self.kim.send("JOIN #ops,#last", "QUIT")
        server = self.network.server
        voice = server.network.member_named("spark-ori")
        server.log.listen(
            Joined, lambda join: server.log.post(voice.event(Notice, "#ops", text=join.target))
        )
        self.assertCountEqual(texts(self.come_back()), ["#general", "#ops", "#last"])

    def test_it_never_overflows_the_send_queue(self):
        self.serve(limits=Limits(send_queue_bytes=2**17))
        channels = [f"#c{number}" for number in range(12)]
        self.client("kim", account=True, join=",".join(channels)).send("QUIT")
        ori = self.client("ori", join=",".join(channels))
        for channel in channels:
            ori.send(*batch(channel, ["x" * 400] * 50))
        lines = self.come_back()
        self.assertFalse(self.kim.closed)
        told = {line.params[0] for line in lines if line.command != "JOIN"}
        self.assertEqual(told, set(channels))

    def test_without_server_time_every_line_starts_with_its_time(self):
        self.kim.send("QUIT")
        self.say("\x01ACTION waves\x01", "é" * 220)
        self.ori.send(*batch("#general", ["one", "", "two"]))
        self.network.advance(60)
        lines = self.come_back(caps=())
        stamp = "[2027-01-15 08:00:00 UTC] "
        action, start, rest, one, two = texts(lines)
        self.assertEqual(action, f"\x01ACTION {stamp}waves\x01")
        self.assertEqual((start + rest).split(stamp), ["", start[len(stamp) :], rest[len(stamp) :]])
        self.assertEqual((start + rest).count("é"), 220)
        self.assertEqual([one, two], [f"{stamp}one", f"{stamp}two"])
        self.assertLessEqual(max(len(line.encode()) for line in lines), 510)

    def test_a_bot_gets_none_unless_it_can_tell_that_they_are_old(self):
        self.kim.send("MODE spark-kim +B", "QUIT")
        for caps, expected in (((), []), (("server-time",), ["!deploy"])):
            self.say("!deploy")
            self.assertEqual(texts(self.come_back(caps)), expected)
            self.kim.send("QUIT")

    def test_an_account_that_stays_without_the_mode_is_a_bot_no_longer(self):
        self.kim.send("MODE spark-kim +B", "QUIT")
        self.come_back(caps=())
        self.network.advance(61)
        self.kim.send("QUIT")
        self.say("missed")
        self.assertEqual(len(texts(self.come_back(caps=()))), 1)

    def test_a_crash_repeats_nothing_that_a_plain_client_has_had_for_two_seconds(self):
        self.network.advance(5)
        self.say("an alert")
        self.say("for you", target="kim")
        self.network.advance(2)
        self.kim.wire.stalled = True
        self.say("missed")
        self.network.advance(5)
        self.patch(Replay, "ended", lambda *_: None)  # A killed server stores nothing more.
        self.restart()
        self.assertEqual(texts(self.come_back(caps=())), ["[2027-01-15 08:00:07 UTC] missed"])

    def test_a_slow_readers_answer_to_a_ping_covers_nothing_that_came_after_it(self):
        sent = []
        self.kim.dataReceived = sent.append
        self.network.advance(1)
        self.say("still unread")
        self.kim.send(b"".join(sent).decode().splitlines()[0].replace("PING", "PONG"))
        self.kim.wire.stalled = True
        self.network.advance(300)
        self.assertEqual(texts(self.come_back()), ["still unread"])

    def test_it_says_when_there_is_more(self):
        self.kim.send("QUIT")
        self.say(*"12345")
        notice, *rest = texts(self.come_back())
        self.assertIn("HISTORY RECENT #general", notice)
        self.assertEqual(rest, ["3", "4", "5"])

    def test_a_client_with_chathistory_gets_none_and_uses_none_up(self):
        self.kim.send("QUIT")
        self.say("missed")
        self.assertEqual(commands(self.come_back(HISTORY)), ["JOIN"])
        self.kim.send("QUIT")
        self.assertEqual(texts(self.come_back()), ["missed"])
