from twisted.internet.defer import CancelledError

from culture.client.batches import Assembler
from culture.client.errors import Disconnected, Refused
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from tests.client.wire import SignedOnCase


class HearingTests(SignedOnCase):
    def test_text_arrives_intact_a_byte_at_a_time(self):
        line = "@msgid=1;time=1970-01-01T00:00:05.000Z :ori!u@h PRIVMSG #c :\t漢 C:\\new \x10n\r\n"
        for byte in line.encode():
            self.client.dataReceived(bytes([byte]))
        [chat] = self.observer.chats
        self.assertEqual(chat, Chat("ori", "#c", "\t漢 C:\\new \x10n", "1", 5, False, chat.tags))

    def test_a_source_may_lack_its_user_or_its_host(self):
        sources = ("ori", "ori@host", "ori!user", "ori!user@host")
        self.wire.feed(*(f":{source} PRIVMSG #c :hi" for source in sources))
        self.assertEqual([chat.sender for chat in self.observer.chats], ["ori"] * 4)

    def test_bad_utf8_and_blank_lines_do_no_harm(self):
        self.client.dataReceived(b"  \r\n:o PRIVMSG #c :a\xffb\r\n")
        self.assertEqual([chat.text for chat in self.observer.chats], ["a\ufffdb"])

    def test_a_multiline_message_is_heard_once_it_is_whole(self):
        self.wire.feed(
            "@msgid=1;account=ori :ori!u@h BATCH +b draft/multiline #c",
            "@batch=b :ori!u@h PRIVMSG #c :one ",
            ":other!u@h JOIN #c",
            "@batch=b;draft/multiline-concat :ori!u@h PRIVMSG #c :line",
            "@batch=b :ori!u@h PRIVMSG #c :",
            "@batch=b :ori!u@h PRIVMSG #c :\ttwo",
        )
        self.assertEqual(self.observer.chats, [])
        self.wire.feed("BATCH -b")
        [chat] = self.observer.chats
        self.assertEqual((chat.text, chat.msgid, chat.account), ("one line\n\n\ttwo", "1", "ori"))
        self.assertEqual([line.command for line in self.observer.lines], ["JOIN"])

    def test_ctcp_gets_no_answer(self):
        self.wire.feed(":o PRIVMSG spark-a :\x01VERSION\x01", ":o PRIVMSG spark-a :\x01PING 1\x01")
        self.assertEqual((self.wire.taken(), len(self.observer.chats)), ([], 2))

    def test_a_change_of_our_nick_is_followed(self):
        self.wire.feed(":other!u@h NICK x", ":Spark-A!u@h NICK spark-b")
        self.assertEqual(self.client.nickname, "spark-b")

    def test_endless_batches_end_the_connection(self):
        self.wire.feed(*(f"BATCH +{number} kind" for number in range(17)))
        self.clock.advance(0)
        self.assertIn("too many batches", self.successResultOf(self.client.when_closed()))

    def test_a_batch_past_the_bound_holds_nothing_more_and_frees_its_room(self):
        assembler = Assembler(max_bytes=2000)
        for count, overflowed in [(1000, True), (2, False)]:
            assembler.feed(Message("BATCH", ("+b", "kind")), 10)
            for _ in range(count):
                assembler.feed(Message("X", tags={"batch": "b"}), 10)
            batch = assembler.feed(Message("BATCH", ("-b",)), 10)
            self.assertEqual(batch.overflowed, overflowed)
            self.assertLess(len(batch.items), 10)


class RequestTests(SignedOnCase):
    def test_replies_find_their_requests_in_any_order(self):
        first, second = self.client.request(Message("A")), self.client.request(Message("B"))
        self.wire.feed("@label=2 ACK", "@label=1 :spark 331 spark-a #c :No topic")
        self.assertEqual([line.command for line in self.successResultOf(first)], ["331"])
        self.assertEqual(self.successResultOf(second), [])

    def test_an_error_reply_is_a_refusal(self):
        for line, code, text in [
            ("401 spark-a nobody :No such nick", "401", "nobody: No such nick"),
            ("FAIL PRIVMSG STORAGE_UNAVAILABLE #c :Disk full", "STORAGE_UNAVAILABLE", "Disk full"),
        ]:
            saying = self.client.say("nobody", "hi")
            self.wire.reply(line)
            refusal = self.failureResultOf(saying, Refused).value
            self.assertEqual((refusal.code, refusal.text), (code, text))

    def test_a_lost_connection_fails_open_and_later_requests(self):
        waiting = self.client.say("#c", "hi")
        self.wire.hang_up()
        self.failureResultOf(waiting, Disconnected)
        self.failureResultOf(self.client.request(Message("A")), Disconnected)
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_an_overdue_reply_ends_the_connection(self):
        waiting = self.client.request(Message("A"), timeout=5)
        self.clock.advance(5)
        self.assertIn("within 5 s", self.failureResultOf(waiting, Disconnected).getErrorMessage())

    def test_a_cancelled_request_is_forgotten(self):
        waiting = self.client.request(Message("A"), timeout=5)
        waiting.cancel()
        self.failureResultOf(waiting, CancelledError)
        self.clock.advance(5)
        self.wire.feed("@label=1 ACK")
        self.assertNoResult(self.client.when_closed())

    def test_history_is_assembled_and_not_heard(self):
        reading = self.client.history("LATEST", "#c", "*", "5")
        self.wire.feed(
            "@label=1 BATCH +h chathistory #c",
            "@batch=h;msgid=1 :o PRIVMSG #c :one",
            "@batch=h;msgid=2 :o BATCH +m draft/multiline #c",
            "@batch=m :o NOTICE #c :two",
            "@batch=m :o NOTICE #c :lines",
            "@batch=h BATCH -m",
            "BATCH -h",
        )
        self.assertEqual(
            [(chat.msgid, chat.text, chat.notice) for chat in self.successResultOf(reading)],
            [("1", "one", False), ("2", "two\nlines", True)],
        )
        self.assertEqual(self.observer.chats, [])


class SayingTests(SignedOnCase):
    def test_saying_fires_on_the_echo_which_is_also_heard(self):
        saying = self.client.say("#c", "hi", {"+reply": "7"})
        self.assertEqual(self.wire.taken(), ["@+reply=7;label=1 PRIVMSG #c :hi"])
        self.assertNoResult(saying)
        self.wire.feed("@label=1;msgid=8 :spark-a!u@h PRIVMSG #c :hi")
        echo = self.successResultOf(saying)
        self.assertEqual((echo.tags, self.observer.chats), ({"msgid": "8"}, [echo]))

    def test_a_line_break_cannot_start_a_command(self):
        self.client.say("#c", "\x01a\r\nQUIT", {"+k": "v"}, notice=True)
        self.assertEqual(
            self.wire.taken(),
            [
                "@+k=v;label=1 BATCH +m draft/multiline #c",
                "@batch=m NOTICE #c :\u2401a",
                "@batch=m NOTICE #c :QUIT",
                "BATCH -m",
            ],
        )

    def test_what_cannot_be_delivered_is_refused_unsent(self):
        for target, text, tags, code in [
            ("#c", "é" * 1001, {}, "MULTILINE_MAX_BYTES"),
            ("#c", "a\n" * 10, {}, "MULTILINE_MAX_LINES"),
            ("#c", "\n", {}, "412"),
            ("#c,#d", "hi", {}, "INVALID_TARGET"),
            ("ori :x\r\nQUIT", "hi", {}, "INVALID_TARGET"),
            ("#\ud800", "hi", {}, "INVALID_TARGET"),
            ("#c", "hi", {"+k": "v" * 5000}, "UNSENDABLE"),
        ]:
            saying = self.client.say(target, text, tags)
            self.assertEqual(self.failureResultOf(saying, Refused).value.code, code)
        self.assertEqual(self.wire.taken(), [])

    def test_a_reply_that_is_no_echo_is_not_success(self):
        saying = self.client.say("#c", "hi")
        self.wire.reply(":spark NOTICE spark-a :Not now")
        self.failureResultOf(saying, Refused)

    def test_the_base_class_sends_through_our_codec(self):
        self.client.msg("#c", "\ta")
        self.client.join("#d")
        self.client.tag("#c", {"+typing": "active"})
        self.assertEqual(
            self.wire.taken(), ["@label=1 PRIVMSG #c :\ta", "JOIN #d", "@+typing=active TAGMSG #c"]
        )


class KeepaliveTests(SignedOnCase):
    def test_pings_are_answered(self):
        self.wire.feed("PING :a b")
        self.assertEqual(self.wire.taken(), ["PONG :a b"])

    def test_a_silent_server_is_noticed_within_a_minute(self):
        self.clock.pump([1] * 59)
        self.assertIn("silent", self.successResultOf(self.client.when_closed()))

    def test_a_quiet_server_that_answers_is_kept(self):
        for _ in range(10):
            self.clock.pump([1] * 30)
            self.assertEqual(self.wire.taken(), ["PING keepalive"])
            self.wire.feed("PONG spark keepalive")
        self.assertNoResult(self.client.when_closed())
