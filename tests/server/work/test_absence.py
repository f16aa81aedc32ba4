"""The author is told of an agent that is not there, and its owner is alerted."""

from dataclasses import replace

from twisted.internet.defer import succeed

from culture.config.daemon import Webhooks
from culture.net.outcomes import Delivered
from culture.net.poster import Poster
from culture.protocol.extensions import KEY, REPLY
from culture.protocol.work import State
from culture.server.store.bots import BotRecords
from culture.server.work.absence import NOTICE_BURST
from tests.server.case import batch, texts
from tests.server.federation.work_case import LinkedWorkCase
from tests.server.work.case import CAPS, WorkCase

WAITS = "spark-ada is offline. Your request waits until it is back."
COMMAND_WAITS = "spark-ada is offline. Your command waits until it is back."


def notices(lines):
    return texts(each for each in lines if each.command == "NOTICE")


class Telling:
    pause = 10  # Before each line, so that none is taken for part of a paste.

    def told(self, text, target="#general", author=None):
        self.network.advance(self.pause)
        return notices((author or self.bob).ask(f"PRIVMSG {target} :{text}"))


class NoticeTests(Telling, WorkCase):
    def test_only_the_author_hears_that_a_request_waits_and_history_does_not_keep_it(self):
        self.ada.send("QUIT")
        self.ori.take()
        echo, notice = self.bob.ask("PRIVMSG #general :@ada do x")
        self.assertEqual(notice.params, ("#general", WAITS))
        self.assertEqual(notice.tags[REPLY], echo.tags["msgid"])
        self.assertEqual(texts(self.ori.take()), ["@ada do x"])
        self.assertEqual(texts(self.bob.ask("CHATHISTORY LATEST #general * 9")), ["@ada do x"])

    def test_a_client_with_no_capabilities_gets_a_plain_notice(self):
        self.ada.send("QUIT")
        [notice] = self.client("old", join="#general").ask("PRIVMSG #general :@ada do x")
        self.assertEqual((notice.tags, notice.params), ({}, ("#general", WAITS)))

    def test_each_way_of_asking_is_told_only_while_the_agent_is_offline(self):
        ways = [
            ("could @spark-ada look?", "#general", WAITS),
            ("spark-ada: look", "#general", WAITS),
            ("\x01ACTION pokes @ADA\x01", "#general", WAITS),
            ("look", "ada", WAITS),
            ("@ada !stop", "#general", COMMAND_WAITS),
            ("!retry 5", "spark-ada", COMMAND_WAITS),
        ]
        for text, target, _ in ways:
            self.assertEqual(self.told(text, target), [], text)
        self.ada.send("QUIT")
        for text, target, sentence in ways:
            self.assertEqual(self.told(text, target), [sentence], text)

    def test_an_agent_outside_the_channel_will_not_see_it_whether_or_not_it_is_online(self):
        self.bob.send("JOIN #other")
        outside = ["spark-ada is not in #other, so it will not see this."]
        self.assertEqual(self.told("@ada do x", "#other"), outside)
        self.ada.send("QUIT")
        self.assertEqual(self.told("@ada do x", "#other"), outside)

    def test_nothing_is_said_to_wait_for_an_agent_that_has_never_connected(self):
        self.network.add_account("new", agent=True)
        self.assertEqual(
            self.told("do x", "new"),
            ["spark-new has never connected. Start it, and send this again."],
        )

    def test_an_unknown_name_is_told_only_where_it_is_addressed(self):
        self.assertEqual(self.told("@wrtier do x"), ["No agent called wrtier is known here."])
        self.assertEqual(self.told("spark-x: do x"), ["No agent called spark-x is known here."])
        self.ada.send("QUIT")
        self.person("away").send("QUIT")
        self.client("guest")
        BotRecords(self.network.server.database).update("ci", holds_nick=True)
        for text in (
            *("add a @param to it", "@param name the name", "`@wrtier do x`", "Note: do x"),
            *("@property", "@app.route('/') x", "@cache  # once", "@Inject private Db db;"),
            *("    @wrtier do x", "@types/node is old", "a@ada.org", "```@ada do x```", "ada: hi"),
            *("@ori hi", "@away hi", "@guest hi", "@ci run", "\x01VERSION @ada\x01"),
        ):
            self.assertEqual(self.told(text), [], text)
        self.assertEqual(notices(self.bob.ask(*batch("#general", ["see", "@wrtier do x"]))), [])
        self.assertEqual(self.told("hello", "away"), [])

    def test_a_line_in_a_paste_names_nobody_unknown(self):
        paste = [
            "PRIVMSG #general :like this:",
            "PRIVMSG #general :a",
            "PRIVMSG #general :@foo bar",
        ]
        self.assertEqual(notices(self.bob.ask(*paste)), [])
        self.assertEqual(self.told("@foo bar"), ["No agent called foo is known here."])

    def test_a_paste_gets_one_notice_and_a_loop_only_a_few(self):
        self.ada.send("QUIT")
        self.assertEqual(notices(self.bob.ask(*["PRIVMSG ada :a line"] * 50)), [WAITS])
        loop = [f"@{KEY}={n} PRIVMSG ada :again" for n in range(50)]
        self.assertEqual(notices(self.ori.ask(*loop)), [WAITS] * NOTICE_BURST)

    def test_a_stranger_is_not_promised_an_answer(self):
        self.network.stop()
        machine = self.network.machine
        self.network.machine = replace(machine, server=replace(machine.server, guests="always"))
        self.network.start()
        eve = self.client("eve", caps=CAPS, join="#general", stranger=True)
        self.assertEqual(self.told("@ada do x", author=eve), ["spark-ada is offline."])

    def test_a_line_to_a_connection_that_turns_out_to_be_dead_is_told_then(self):
        self.ada.wire.stalled = True
        self.assertEqual(self.told("@ada do x"), [])
        self.ada.wire.cut()
        self.network.pump()
        self.assertEqual(notices(self.bob.take()), [WAITS])


class UnreadTests(Telling, LinkedWorkCase):
    def unread(self, *clients):
        return [self.rows(each, "AGENTS agent=spark-ada")[0]["unread"] for each in clients]

    def test_each_reader_counts_what_they_may_know_of_until_the_agent_is_back(self):
        self.ada.send("QUIT")
        self.told("@ada do x, @spark-ada")
        self.told("!status", "ada")
        self.told("in private", "spark-ada", self.kim)
        self.assertEqual(self.unread(self.ori, self.bob, self.kim, self.lee), [2, 1, 2, 1])
        self.daemon("first").send("QUIT")
        self.assertEqual(self.unread(self.ori, self.kim), [0, 0])

    def test_the_count_outlasts_a_restart_and_leaves_out_what_was_redacted(self):
        self.ada.send("QUIT")
        self.told("@ada do x")
        self.bob.send(f"REDACT #general {self.say(self.bob, '#general', '@ada do y')}")
        self.restart()
        self.assertEqual(self.unread(self.person("ori")), [1])

    def test_what_was_sent_in_a_split_is_counted_until_the_agent_is_in_reach(self):
        self.pause = 0
        with self.split():
            self.told("@ada do x", author=self.kim)
            self.assertEqual(self.unread(self.kim), [1])
        self.ada.send("QUIT")
        self.assertEqual(self.unread(self.kim), [0])


class AlertTests(Telling, WorkCase):
    def setUp(self):
        self.posted = []
        self.patch(Poster, "__init__", lambda poster, clock: None)
        self.patch(Poster, "post", self.post)
        super().setUp()
        self.restart_with(Webhooks("https://hooks.invalid/a", "#ops"))
        self.ada = self.daemon("first")
        self.ada.send("JOIN #general")

    def post(self, url, body):
        self.posted.append(body)
        return succeed(Delivered())

    def restart_with(self, webhooks):
        self.network.machine = replace(self.network.machine, webhooks=webhooks)
        self.restart()

    def restart(self):
        super().restart()
        self.ori, self.bob = self.person("ori", "#ops"), self.person("bob", "#general")

    def alerts_after(self, seconds):
        self.ori.take()
        before = len(self.posted)
        self.network.advance(seconds)
        said = notices(self.ori.take())
        self.assertEqual(len(self.posted) - before, len(said))
        return said

    def test_a_minutes_absence_with_an_open_request_is_one_alert_that_names_nothing_of_it(self):
        self.request(target="ada", text="secret", asker=self.bob, detail="secret")
        self.ada.wire.cut()
        self.assertEqual(self.alerts_after(59), [])
        [alert] = self.alerts_after(2)
        self.assertIn("[agent_error] spark-ada: It has been offline", alert)
        [body] = self.posted
        self.assertEqual((body["event"], body["agent"]), ("agent_error", "spark-ada"))
        self.assertNotRegex(f"{alert} {body}", "secret|bob")
        self.told("@ada more")
        self.restart()
        self.network.advance(70)
        self.assertEqual(len(self.posted), 1)

    def test_each_absence_has_its_alert_and_a_short_one_has_none(self):
        self.request()
        for seconds, expected in ((61, 1), (30, 0), (40, 0), (61, 1)):
            self.ada.send("QUIT")
            self.assertEqual(len(self.alerts_after(seconds)), expected)
            self.ada = self.daemon("first")

    def test_there_is_none_until_a_request_waits(self):
        self.request(state=State.DONE)
        self.poll()
        self.ada.send("QUIT")
        self.told("!status", "ada")
        self.assertEqual(self.alerts_after(70), [])
        self.told("@ada do x")
        self.assertEqual(len(self.posted), 1)

    def test_agents_have_a_minute_after_the_server_starts_and_what_waited_is_remembered(self):
        self.ada.send("QUIT")
        self.told("@ada do x")
        self.restart()
        self.assertEqual(self.alerts_after(59), [])
        self.assertEqual(len(self.alerts_after(2)), 1)

    def test_the_list_of_events_is_obeyed(self):
        self.request()
        self.restart_with(Webhooks("https://hooks.invalid/a", "#ops", ("agent_question",)))
        self.assertEqual(self.alerts_after(70), [])

    def test_a_channel_that_nobody_has_made_keeps_the_alert_in_its_history(self):
        self.request()
        self.restart_with(Webhooks())
        self.network.advance(61)
        self.ori.send("JOIN #alerts")
        [alert] = notices(self.ori.ask("CHATHISTORY LATEST #alerts * 9"))
        self.assertIn("[agent_error] spark-ada", alert)


class LinkedTests(Telling, LinkedWorkCase):
    AWAY = "spark-ada is out of reach, as spark is away. Your request waits until it is back."

    def test_an_author_on_another_server_is_told_once_and_the_alert_comes_once(self):
        self.kim.send("JOIN #alerts")
        self.ada.send("QUIT")
        for text, target in (
            ("@ada x", "#general"),
            ("@spark-ada y", "#general"),
            ("z", "spark-ada"),
        ):
            self.assertEqual(self.told(text, target, self.kim), [WAITS])
        self.spark.advance(60)
        [alert] = [each for each in self.kim.take() if each.command == "NOTICE"]
        self.assertEqual(alert.nick, "system-spark-alerts")
        self.assertEqual(self.peer(self.thor, "spark").intake.refused, 0)

    def test_names_of_another_server_are_known_during_a_split(self):
        self.kim.send("JOIN #other")
        self.pause = 0  # Or the servers would link again.
        with self.split():
            self.assertEqual(self.told("@ada do x", author=self.kim), [self.AWAY])
            self.assertEqual(self.told("do x", "spark-ada", self.kim), [self.AWAY])
            self.assertIn("is not in #other", self.told("@ada do x", "#other", self.kim)[0])
            self.assertEqual(self.told("@bob hi", "#other", self.kim), [])
            self.assertIn("No agent called", self.told("@spark-x hi", author=self.kim)[0])

    def test_a_line_into_a_dead_link_is_told_when_that_is_found_out(self):
        self.wire.stalled = True
        self.assertEqual(notices(self.kim.ask("PRIVMSG #general :@ada do x")), [])
        with self.split():
            self.assertEqual(notices(self.kim.take()), [self.AWAY])
