"""The server, when its machine's clock is set."""

import re
from pathlib import Path

import culture
from culture.config.server import History
from culture.server.store.tokens import LINK_SECONDS
from culture.testing.clock import SettableClock
from tests.server.case import DAY, HISTORY, ServerCase, texts


class SteppedCase(ServerCase):
    def setUp(self):
        self.clock = SettableClock()
        self.clock.step(1_800_000_000)
        self.serve(**self.settings)
        self.log_on()

    def log_on(self):
        self.ori = self.client("ori", account=True, caps=HISTORY, join="#general")

    def say(self, text):
        """Returns a reference to its time."""
        self.network.advance(1)
        [echo] = self.ori.ask(f"PRIVMSG #general :{text}")
        return f"timestamp={echo.tags['time']}"

    def read(self, subcommand="LATEST", reference="*"):
        return texts(self.ori.ask(f"CHATHISTORY {subcommand} #general {reference} 999"))

    def restart_after(self, seconds):
        self.network.stop()
        self.clock.step(seconds)
        self.network.start()
        self.log_on()

    def run_for(self, seconds):
        self.network.cut()
        self.network.advance(seconds)
        self.log_on()


class StepTests(SteppedCase):
    def test_the_time_of_any_message_pages_from_that_message(self):
        said = {}
        for step in 0, 40 * DAY, -40 * DAY, -3600, -3650 * DAY, 3650 * DAY + 3600:
            self.restart_after(step) if abs(step) > DAY else self.clock.step(step)
            for _ in range(2):
                said[f"line {len(said)}"] = self.say(f"line {len(said)}")
        lines = list(said)
        for index, reference in enumerate(said.values()):
            self.assertEqual(self.read("BEFORE", reference), lines[:index])
            self.assertEqual(self.read("AFTER", reference), lines[index + 1 :])
        self.assertEqual(self.read("AFTER", "timestamp=1970-01-01T00:00:00.000Z"), lines)
        self.assertEqual(self.read("BEFORE", "timestamp=9000-01-01T00:00:00.000Z"), lines)

    def test_a_time_between_messages_is_not_taken_for_one_that_the_clock_jumped_over(self):
        self.restart_after(40 * DAY)
        self.say("ahead")
        self.restart_after(-40 * DAY + 60)
        self.say("first")
        self.clock.step(3600)
        self.say("second")
        self.assertEqual(self.read("AFTER", "timestamp=2027-01-15T08:30:00.000Z"), ["second"])

    def test_a_read_marker_comes_back_from_the_future_and_from_nowhere_else(self):
        old = self.say("old")
        self.clock.step(40 * DAY)
        self.ori.ask(f"MARKREAD #general {self.say('ahead')}")
        self.clock.step(-40 * DAY)
        new = self.say("new")
        for moment in new, old:
            self.assertAnswer(self.ori, f"MARKREAD #general {moment}", "MARKREAD", "#general", new)

    def test_a_link_from_the_future_does_not_last_and_a_login_does(self):
        tokens, account = self.network.server.tokens, self.network.server.accounts.find("ori")
        self.clock.step(40 * DAY)
        link, login = (tokens.issue(account, once=once) for once in (True, False))
        self.clock.step(-40 * DAY + LINK_SECONDS)
        self.assertIsNone(tokens.redeem("ori", link))
        self.assertEqual(tokens.redeem("ori", login), account)

    def test_no_module_takes_the_reactor_whose_timers_follow_the_wall_clock(self):
        root = Path(culture.__file__).parent
        importers = {
            str(path.relative_to(root))
            for path in root.rglob("*.py")
            if re.search(r"from twisted\.internet import .*\breactor\b", path.read_text())
            and not path.is_relative_to(root / "testing")
        }
        self.assertEqual(importers, {"net/reactor.py"})


class PruningTests(SteppedCase):
    settings = {"history": History(retention_days=0.1)}

    def test_a_jump_prunes_nothing_until_it_has_held_for_a_day_of_running(self):
        self.serve(history=History(retention_days=30))
        self.log_on()
        self.say("old")
        for jump in 40 * DAY, 0:
            self.restart_after(jump)
            self.run_for(0.49 * DAY)
            self.assertEqual(self.read(), ["old"])
        self.say("new")
        self.run_for(0.03 * DAY)
        self.assertEqual(self.read(), ["new"])

    def test_what_was_said_while_the_clock_was_ahead_is_pruned_on_time(self):
        self.say("old")
        self.restart_after(40 * DAY)
        self.say("ahead")
        self.run_for(120)
        self.restart_after(-40 * DAY)
        self.run_for(0.05 * DAY)
        self.say("new")
        self.assertEqual(self.read(), ["old", "ahead", "new"])
        self.run_for(0.06 * DAY)
        self.assertEqual(self.read(), ["new"])

    def test_what_was_said_while_the_clock_was_behind_takes_nothing_with_it(self):
        self.say("before")
        self.clock.step(-40 * DAY)
        self.say("behind")
        self.clock.step(40 * DAY)
        self.run_for(0.05 * DAY)
        self.assertEqual(self.read(), ["before", "behind"])
