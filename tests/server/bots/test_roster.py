import errno
import shutil
import subprocess
import sys
from unittest import mock

from twisted.logger import capturedLogs, formatEvent
from zope.interface import implementer

from culture.contracts.bots import IBot
from culture.server.bots.defining import catalogue
from culture.server.store.accounts import AccountError
from culture.server.store.bots import BotRecord
from tests.server.bots.case import CI, BotCase, events, said
from tests.server.case import commands


class MembershipTests(BotCase):
    def setUp(self):
        super().setUp()
        self.write_bot("ci", CI)

    def test_it_shows_in_who_names_and_whois_as_a_bot(self):
        [who, _] = self.ori.ask("WHO spark-ci")
        self.assertEqual(who.params[5:], ("spark-ci", "HB", "0 Build results"))
        self.assertEqual(self.ori.ask("NAMES #builds")[0].params[-1], "@spark-ori spark-ci")
        self.assertIn("335", commands(self.ori.ask("WHOIS spark-ci")))

    def test_an_edit_holds_without_a_restart_and_without_a_quit(self):
        self.ori.ask("JOIN #ops")
        self.write_bot("ci", CI.replace("#builds", "#ops"))
        self.assertEqual(
            [(line.command, line.params[0]) for line in self.ori.take()],
            [("PART", "#builds"), ("JOIN", "#ops")],
        )

    def test_archiving_takes_it_off_the_network_until_that_is_undone(self):
        (self.bots / "ci/archived").touch()
        self.settle()
        self.assertFalse(self.is_online("spark-ci"))
        self.assertEqual(self.post("/ci").status, 404)
        (self.bots / "ci/archived").unlink()
        self.assertEqual(self.post("/ci").status, 200)

    def test_a_removed_bot_leaves_nothing_behind_even_if_the_server_was_down(self):
        self.write_bot("cd", "output: {channels: deploys}")
        shutil.rmtree(self.bots / "ci")
        self.settle()
        self.assertFalse(self.is_online("spark-ci"))
        self.network.stop()
        shutil.rmtree(self.bots / "cd")
        self.network.start()
        channels = self.network.server.network.channels
        self.assertEqual(
            (list(channels), len(channels["#builds"].settings.regulars)), (["#builds"], 1)
        )
        self.network.add_account("cd")

    def test_a_second_folder_for_the_same_nick_leaves_the_first_alone(self):
        self.ori.take()
        self.write_bot("spark-ci", "output: {channels: ops}")
        shutil.rmtree(self.bots / "spark-ci")
        self.settle()
        self.assertEqual(self.ori.take(), [])
        self.assertEqual(self.record("ci"), BotRecord(holds_nick=True))

    def test_a_moment_without_file_descriptors_removes_no_bot(self):
        with mock.patch("os.scandir", side_effect=OSError(errno.EMFILE, "Too many open files")):
            self.settle()
            self.assertTrue(self.is_online("spark-ci"))

    def test_nobody_else_can_have_its_nick(self):
        self.assertIn("433", commands(self.client("bob").ask("NICK ci")))
        error = self.assertRaises(AccountError, self.network.add_account, "CI")
        self.assertIn("already a bot", str(error))

    def test_it_takes_nobodys_nick_but_waits_for_a_guests(self):
        guest = self.client("bob")
        for name in ("ori", "bob"):
            self.write_bot(name, "output: {channels: builds}")
            self.assertIn("is taken", self.record(name).problem)
        guest.send("QUIT")
        self.settle()
        self.assertEqual((self.post("/ori").status, self.post("/bob").status), (503, 200))


class BrokenBotTests(BotCase):
    def test_it_is_reported_once_and_skipped_and_comes_back_when_mended(self):
        self.write_bot("ci", CI)
        self.write_bot("cd", "output: {channels: builds}")
        self.ori.ask("JOIN #system")
        self.write_bot("ci", CI.replace("webhook", "webhok"))
        self.settle()
        lines = self.ori.take()
        [event] = events(lines)
        self.assertEqual((event["type"], event["nick"]), ("bot.error", "spark-ci"))
        notice = "".join(line.params[1] for line in lines if line.command == "NOTICE")
        self.assertIn("bot.yaml:2: trigger.type must be one of", notice)
        self.assertEqual((self.post("/ci").status, self.post("/cd").status), (503, 200))
        self.write_bot("ci", CI)
        self.assertEqual(self.post("/ci").status, 200)

    def test_a_handler_that_cannot_be_loaded_has_its_line_named(self):
        for source, words in {
            "\n# A\ndef handle(:": "handler.py:2: invalid syntax",
            "x = 1\nimport no_such_module": "handler.py:2: ModuleNotFoundError",
            "import sys; sys.exit()": "handler.py:1: SystemExit",
            "def handel(fields): pass": "needs a function `def handle(fields):`",
        }.items():
            self.write_bot("ci", CI, source)
            self.assertIn(words, self.record("ci").problem)
            self.assertFalse(self.is_online("spark-ci"))

    def test_a_stray_folder_is_reported(self):
        self.write_bot("empty")
        self.write_bot("ci copy", CI)
        self.assertIn("cannot be read", self.record("empty").problem)
        self.assertIn("not a bot's name", self.record("ci copy").problem)

    def test_a_bot_that_keeps_failing_does_not_keep_saying_so(self):
        self.write_bot("ci", CI, "def handle(fields): 1 / 0")
        for _ in range(3):
            self.post("/ci")
        self.assertEqual(len(self.ori.take("NOTICE")), 1)


@implementer(IBot)
class Shouter:
    name = "shout"
    definition = "output: {channels: builds}"

    async def handle(self, fields):
        return fields["body"]["repo"].upper()


@implementer(IBot)
class Incomplete:
    name = "incomplete"


class PluginTests(BotCase):
    def setUp(self):
        self.patch(catalogue, "getPlugins", lambda interface: [Incomplete(), Shouter()])
        with capturedLogs() as self.logged:
            super().setUp()

    def test_a_plugin_runs_and_a_broken_one_is_skipped(self):
        self.post("/shout")
        self.assertEqual(said(self.ori), [("#builds", "API")])
        self.assertIn("Skipping the bot plugin", "".join(map(formatEvent, self.logged)))

    def test_a_file_in_the_home_replaces_its_definition(self):
        self.write_bot("shout", "bot: {owner: ori}\noutput: {dm_owner: true}")
        self.post("/shout")
        self.assertEqual(said(self.ori), [("spark-ori", "API")])


class CostTests(BotCase):
    def test_a_server_loads_neither_jinja_nor_treq_until_a_bot_needs_it(self):
        code = "import sys, culture.services.chat.wiring; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        self.assertEqual({"jinja2", "treq"} & set(loaded), set())
