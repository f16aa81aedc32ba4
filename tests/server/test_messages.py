from culture.config.server import Limits
from culture.protocol.splitting import Piece, join_pieces
from tests.server.case import MODERN, MULTILINE, ServerCase, batch, commands, texts


def joined(lines):
    return join_pieces(
        Piece(line.params[1], "draft/multiline-concat" in line.tags)
        for line in lines
        if line.command == "PRIVMSG"
    )


class MessageCase(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True, caps=MULTILINE, join="#general")
        self.plain = self.client("plain", join="#general")
        self.modern = self.client("modern", caps=(*MULTILINE, "account-tag"), join="#general")
        for client in (self.ori, self.plain):
            client.take()


class MessageTests(MessageCase):
    def test_the_echo_and_the_delivery_share_a_msgid(self):
        [echo] = self.ori.ask("@label=1;+a=b PRIVMSG #General :hi")
        [delivered] = self.modern.take()
        self.assertEqual(echo.tags["label"], "1")
        self.assertEqual(delivered.params, ("#general", "hi"))
        for tag in ("msgid", "time", "+a"):
            self.assertEqual(delivered.tags[tag], echo.tags[tag])
        self.assertEqual(self.plain.take()[0].tags, {})

    def test_a_client_cannot_set_the_servers_tags(self):
        self.plain.send("@account=spark-ori;culture.dev/agent;msgid=x PRIVMSG #general :hi")
        tags = self.modern.take()[0].tags
        self.assertEqual(tags.keys(), {"time", "msgid"})
        self.assertNotEqual(tags["msgid"], "x")

    def test_a_resend_with_the_same_key_is_echoed_and_not_delivered_again(self):
        line = "@label=1;+culture.dev/key=k PRIVMSG #general :once"
        [first] = self.ori.ask(line)
        self.assertEqual(texts(self.modern.take()), ["once"])
        self.restart()
        modern = self.client("modern", join="#general")
        [second] = self.client("ori", account=True, caps=MODERN).ask(line)
        self.assertEqual(second.tags["msgid"], first.tags["msgid"])
        self.assertEqual(texts(modern.take()), [])

    def test_replies_come_in_the_order_of_the_commands(self):
        lines = self.ori.ask(
            "PRIVMSG #general :one",
            "PRIVMSG #nowhere :x",
            "HISTORY RECENT #general 1",
            "PRIVMSG #general :two",
            "PING done",
        )
        self.assertEqual(
            commands(lines), ["PRIVMSG", "403", "HISTORY", "HISTORYEND", "PRIVMSG", "PONG"]
        )

    def test_a_line_that_could_not_be_relayed_whole_is_refused(self):
        self.assertAnswer(self.ori, "PRIVMSG #general :" + "x" * 490, "417")
        self.assertEqual(self.plain.take(), [])

    def test_a_refused_notice_is_answered_only_with_a_label(self):
        self.assertEqual(self.ori.ask("NOTICE nobody :hi"), [])
        self.assertAnswer(self.ori, "@label=1 NOTICE nobody :hi", "401")

    def test_typing_is_relayed_and_not_stored(self):
        position = self.network.server.log.position
        self.ori.send("@+typing=active TAGMSG #general")
        self.assertEqual(self.modern.take()[0].tags["+typing"], "active")
        self.assertEqual(self.network.server.log.position, position)
        self.assertEqual(self.plain.take(), [])


class MultilineTests(MessageCase):
    def test_code_arrives_intact(self):
        lines = ["def f():", "\tif x:  ", "", "    return 'C:\\new' ", "+# 漢字 🙂", ":end"]
        self.ori.send(*batch("#general", lines))
        text = "def f():\n\tif x:  \n\n    return 'C:\\new' # 漢字 🙂\n:end"
        self.assertEqual(joined(self.modern.take()), text)
        self.assertEqual(texts(self.plain.take()), [line.lstrip("+") for line in lines if line])

    def test_a_quarter_of_a_megabyte_is_one_message(self):
        lines = [f"{number:063}" for number in range(4200)]
        self.ori.send(*batch("#general", lines))
        received = self.modern.take()
        self.assertEqual(joined(received), "\n".join(lines))
        self.assertEqual(sum("msgid" in line.tags for line in received), 1)

    def test_a_line_is_cut_again_to_make_room_for_the_source(self):
        self.ori.send(*batch("#general", ["é" * 245, "+!"]))
        self.assertEqual(joined(self.modern.take()), "é" * 245 + "!")
        self.assertLessEqual(max(len(line.encode()) for line in self.plain.take()), 510)

    def test_one_bad_line_refuses_all_of_it(self):
        opening, first, second, closing = batch("#general", ["rm -rf", "+ build"], "@label=7")
        self.ori.send(opening, first)
        self.ori.write(b"@batch=b PRIVMSG #general :\xff\r\n")
        self.ori.send(second, closing)
        self.assertEqual(self.ori.take("FAIL")[0].tags, {"label": "7"})
        self.assertEqual(self.plain.take(), [])

    def test_a_batch_that_is_never_closed_times_out(self):
        self.ori.send(*batch("#general", ["half"])[:-1])
        self.network.advance(60)
        self.assertEqual(self.ori.take()[0].params[:2], ("BATCH", "TIMEOUT"))
        self.ori.send("BATCH -b")
        self.assertEqual(self.plain.take(), [])

    def test_past_a_limit_it_is_refused_once(self):
        self.serve(limits=Limits(message_bytes=4096, message_lines=16))
        ori = self.client("ori", caps=MULTILINE, join="#general")
        self.assertAnswer(
            ori, batch("#general", ["x" * 400] * 15), "FAIL", "BATCH", "MULTILINE_MAX_BYTES"
        )
        self.assertAnswer(
            ori, batch("#general", ["x"] * 99), "FAIL", "BATCH", "MULTILINE_MAX_LINES"
        )
