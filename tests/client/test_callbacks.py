"""A subclass of the client, written as for Twisted's `IRCClient`."""

from twisted.internet.defer import Deferred
from twisted.internet.protocol import Factory
from twisted.logger import capturedLogs, formatEvent
from twisted.words.protocols import irc

from culture.client.connection import Connection, connect
from culture.client.corrections import MAX_MOTD_LINES
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.protocol.message import UnsendableMessage
from tests.client.wire import SignedOnCase
from tests.server.case import MULTILINE, ServerCase, batch, texts

CALLBACKS = (
    *("signedOn", "myInfo", "joined", "left", "privmsg", "noticed", "action", "pong"),
    *("userJoined", "userLeft", "userQuit", "userKicked", "userRenamed", "nickChanged"),
    *("topicUpdated", "modeChanged", "kickedFrom"),
)
CODE = "def f():\n\treturn 'C:\\new \x10n'\n\n" + "漢" * 400


class Bot(CultureClient):
    """Notes each callback with its arguments."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.calls = []
        for name in CALLBACKS:
            setattr(self, name, lambda *given, name=name: self.calls.append((name, *given)))

    def take(self):
        taken, self.calls = self.calls, []
        return taken


class BotCase(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True, caps=MULTILINE, join="#c")
        self.bot = self.connect(Bot)
        self.welcome = self.bot.take()
        self.bot.join("c")
        self.network.pump()
        self.arrival = self.bot.take()
        self.mask = self.ori.ask("TOPIC #c :")[0].source
        self.bot.take()

    def connect(self, protocol, nick="bot"):
        connecting = connect(self.clock, self.network, Login(nick), protocol=protocol)
        connecting = Deferred.fromCoroutine(connecting)
        self.network.pump()
        return self.successResultOf(connecting)

    def calls_after(self, *lines):
        self.ori.send(*lines)
        return self.bot.take()

    def sent(self):
        self.network.pump()
        return self.ori.take()


class CallbackTests(BotCase):
    def test_signing_on_and_joining(self):
        (info, server, *others), signed_on = self.welcome
        self.assertEqual((info, server, signed_on), ("myInfo", "spark", ("signedOn",)))
        self.assertNotIn(None, others)
        self.assertEqual((self.bot.nickname, self.bot.hostname), ("spark-bot", "spark"))
        self.assertEqual(self.bot.supported.getFeature("CHANTYPES"), ("#",))
        self.assertEqual(self.arrival, [("joined", "#c")])

    def test_leaving_and_being_kicked(self):
        self.bot.leave("#c")
        self.bot.join("#c")
        self.network.pump()
        self.assertEqual(
            self.calls_after("KICK #c spark-bot :Too loud"),
            [("left", "#c"), ("joined", "#c"), ("kickedFrom", "#c", "spark-ori", "Too loud")],
        )

    def test_what_others_do(self):
        eve = self.client("eve", join="#c")
        eve.send("NICK spark-eva", "PART #c", "JOIN #c")
        self.ori.send("KICK #c spark-eva :Out", "TOPIC #c :New plans")
        eve.send("JOIN #c", "QUIT")
        *calls, last = [call for call in self.bot.take() if call[0] != "userJoined"]
        self.assertEqual(
            calls,
            [
                ("userRenamed", "spark-eve", "spark-eva"),
                ("userLeft", "spark-eva", "#c"),
                ("userKicked", "spark-eva", "#c", "spark-ori", "Out"),
                ("topicUpdated", "spark-ori", "#c", "New plans"),
            ],
        )
        self.assertEqual(last[:2], ("userQuit", "spark-eva"))
        self.client("bob", join="#c")
        self.assertEqual(self.bot.take(), [("userJoined", "spark-bob", "#c")])

    def test_every_mode_of_a_channel_is_understood(self):
        listed = self.bot.supported.getFeature("CHANMODES")
        values = {"k": "key", "l": "5", "o": "spark-bot", "v": "spark-bot"}
        for mode in "".join([*listed.values(), *self.bot.supported.getFeature("PREFIX")]):
            value = "x!*@*" if mode in listed["addressModes"] else values.get(mode, "")
            calls = self.calls_after(*(f"MODE #c {sign}{mode} {value}" for sign in "-+-"))
            changes = [call[2:5] for call in calls if call[0] == "modeChanged"]
            self.assertEqual(changes[-2:], [("#c", True, mode), ("#c", False, mode)])

    def test_its_own_nick_is_followed_though_the_callback_is_replaced(self):
        self.bot.setNick("spark-other")
        self.network.pump()
        self.assertEqual(self.bot.take(), [("nickChanged", "spark-other")])
        self.assertEqual(self.bot.nickname, "spark-other")

    def test_no_other_nick_is_tried_for_one_that_is_refused(self):
        for nick in ("spark-ori", "no*good"):
            self.bot.setNick(nick)
        self.assertEqual((self.sent(), self.bot.take()), ([], []))

    def test_messages_notices_and_actions_keep_their_text(self):
        text = "\tC:\\new \x10n"
        lines = [f"PRIVMSG #c :{text}", f"NOTICE spark-bot :{text}"]
        self.assertEqual(
            self.calls_after(*lines, f"PRIVMSG #c :\x01ACTION {text}\x01", "PRIVMSG #c \x01ACTION"),
            [
                ("privmsg", self.mask, "#c", text),
                ("noticed", self.mask, "spark-bot", text),
                ("action", self.mask, "#c", text),
                ("action", self.mask, "#c", ""),
            ],
        )

    def test_a_multiline_message_arrives_once_and_whole_with_its_tags(self):
        heard = []
        self.bot.privmsg = lambda user, channel, text: heard.append((user, text, self.bot.tags))
        opening, *_ = self.ori.ask(*batch("#c", ["one ", "+line", "", "\ttwo"], "@+colour=red"))
        [(user, text, tags)] = heard
        self.assertEqual((user, text), (self.mask, "one line\n\n\ttwo"))
        self.assertEqual(
            (tags["msgid"], tags["+colour"], tags["account"]),
            (opening.tags["msgid"], "red", "spark-ori"),
        )
        self.assertEqual(self.bot.tags, {})

    def test_neither_its_own_messages_nor_history_are_heard(self):
        self.calls_after("PRIVMSG #c :old")
        self.bot.msg("#c", "mine")
        self.bot.describe("#c", "waves")
        reading = self.bot.history("LATEST", "#c", "*", "5")
        self.network.pump()
        self.assertEqual((len(self.successResultOf(reading)), self.bot.take()), (3, []))

    def test_what_came_after_a_message_can_be_read(self):
        [first, _] = self.ori.ask("PRIVMSG #c :seen", "PRIVMSG #c :missed")
        reading = self.bot.history("AFTER", "*", f"msgid={first.tags['msgid']}", "100")
        self.network.pump()
        self.assertEqual([chat.text for chat in self.successResultOf(reading)], ["missed"])

    def test_a_verb_that_twisted_does_not_know_has_a_method_too(self):
        seen = []
        self.bot.irc_TAGMSG = lambda prefix, params: seen.append((params, self.bot.tags["+typing"]))
        self.ori.send("@+typing=active TAGMSG #c")
        self.assertEqual(seen, [(["#c"], "active")])

    def test_an_exception_in_a_callback_is_logged_and_the_bot_goes_on(self):
        class Broken(CultureClient):
            def signedOn(self, *arguments):
                raise ZeroDivisionError

            privmsg = signedOn

        broken = self.connect(Broken, "broken")
        self.ori.send("PRIVMSG spark-broken :hi")
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 2)
        self.assertNoResult(broken.when_closed())


class SendingTests(BotCase):
    def test_text_goes_from_one_bot_to_another_unchanged(self):
        other = self.connect(Bot, "other")
        other.take()
        self.bot.msg("spark-other", CODE)
        self.bot.notice("spark-other", CODE)
        self.bot.describe("spark-other", "opens\tC:\\new")
        self.network.pump()
        self.assertEqual(
            [(call[0], call[-1]) for call in other.take()],
            [("privmsg", CODE), ("noticed", CODE), ("action", "opens\tC:\\new")],
        )

    def test_text_cannot_become_a_command(self):
        text = "a\r\nPART #c"
        for send in (self.bot.topic, self.bot.describe, self.bot.leave, self.bot.join):
            self.assertRaises(UnsendableMessage, send, "#c", text)
        self.assertRaises(UnsendableMessage, self.bot.topic, "#c", "é" * 255)
        self.assertEqual(self.sent(), [])
        self.bot.msg("#c", "\x01VERSION\x01")
        self.assertEqual(texts(self.sent()), ["\u2401VERSION\u2401"])


class CtcpTests(BotCase):
    def test_no_query_is_answered_or_logged_unasked(self):
        verbs = [name[10:] for name in dir(irc.IRCClient) if name.startswith("ctcpQuery_")]
        self.assertIn("TIME", verbs)
        with capturedLogs() as logs:
            for verb in {*verbs, "OTHER", ""} - {"ACTION"}:
                for command in ("PRIVMSG", "NOTICE"):
                    self.ori.send(f"{command} spark-bot :\x01{verb} x\x01")
        self.assertEqual({line.nick for line in self.sent()}, {"spark-ori"})
        self.assertEqual((logs, self.bot.take()), ([], []))

    def test_a_subclass_may_choose_to_answer(self):
        class Talkative(CultureClient):
            versionName, versionNum = "Bot", "1"
            ctcpQuery_PING = irc.IRCClient.ctcpQuery_PING

        self.connect(Talkative, "talkative")
        lines = self.ori.ask("PRIVMSG spark-talkative :\x01VERSION\x01")
        self.assertEqual(texts(lines)[-1], "\x01VERSION Bot:1:\x01")
        self.bot.ping("spark-talkative", "a\\b")
        self.network.pump()
        self.assertEqual([call[0] for call in self.bot.take()], ["pong"])


class ConnectingTests(ServerCase):
    def test_it_signs_on_by_itself_under_any_factory(self):
        bot = Bot(self.clock, Login("bot"))
        self.network.connect(Factory.forProtocol(lambda: bot))
        self.network.pump()
        self.assertIn(("signedOn",), bot.calls)

    def test_and_logs_why_it_could_not(self):
        bot = Bot(self.clock, Login("bot", "wrong"))
        with capturedLogs() as logs:
            self.network.connect(Factory.forProtocol(lambda: bot))
            self.network.pump()
        self.assertIn("refused the password of bot", formatEvent(logs[-1]))
        self.assertEqual(bot.calls, [])

    def test_a_connection_makes_a_new_bot_each_time_and_logs_the_loss(self):
        connection = Connection(self.clock, self.network, Login("bot"), protocol=Bot)
        connection.startService()
        self.addCleanup(connection.stopService)
        self.network.pump()
        first = connection.client
        with capturedLogs() as logs:
            self.network.cut()
        self.network.advance(1)
        self.assertIn("Not connected: ", "".join(map(formatEvent, logs)))
        self.assertIsNot(connection.client, first)
        self.assertIn(("signedOn",), connection.client.calls)


class OddServerTests(SignedOnCase):
    def test_no_line_with_too_few_parameters_raises(self):
        verbs = [name[4:] for name in dir(irc.IRCClient) if name.startswith("irc_")]
        for verb in verbs:
            for count in range(6):
                params = ["#c", "+i", "a", "b", "c"][: min(count, 2) if verb == "MODE" else count]
                self.wire.feed(" ".join([":o", irc.symbolic_to_numeric.get(verb, verb), *params]))
        self.wire.feed(":o NOTICE #c :", ":o PRIVMSG #c :")
        self.assertEqual(self.flushLoggedErrors(), [])
        self.assertNoResult(self.client.when_closed())

    def test_an_endless_message_of_the_day_is_cut(self):
        self.wire.feed(*[":spark 372 spark-a :- more"] * (MAX_MOTD_LINES + 1))
        self.assertEqual(len(self.client.motd), MAX_MOTD_LINES)
