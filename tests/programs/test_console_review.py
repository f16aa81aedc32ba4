"""Reviewing work in the console, with a real server, daemon, program and git."""

import re
import subprocess
from types import SimpleNamespace

from playwright.sync_api import expect
from twisted.trial.unittest import TestCase

from culture.cli.up import first_agent
from culture.contracts.interfaces import Readiness
from culture.testing.model import Say, Shell, steps
from culture.testing.programs import claude
from culture.testing.requirements import require_extra
from tests.cli.daemons import ProcessCase
from tests.programs.browser import call, in_browser
from tests.programs.deployment import DeploymentCase

LINK = re.compile(r"http://\S+#\S+")
LINES = 10_000
EDIT = f"""\
until [ -e ../go ]; do sleep 0.1; done
printf 'def greet():\\n    return "<b>hello</b>"\\n' > greet.py
seq {LINES} | sed 's/.*/value_& = &/' > 'many é.py'
echo written $((6 * 7))"""


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).click()


class RecordTests(DeploymentCase):
    def start(self):
        """Returns the agent's directory, which is a repository."""
        script = steps(Shell(EDIT, "I will write it."), Shell("cat missing"), Say("Written."))
        call(self.spark.add_agent, "a", claude, script, permissions="allow")
        directory = self.spark.directories["a"]
        (directory / "greet.py").write_text("def greet():\n    pass\n")
        subprocess.run(["git", "init", "-q"], cwd=directory, env=self.spark.environment, check=True)
        call(self.spark.up, poll_interval=0)
        return directory

    @in_browser
    def test_a_request_is_followed_and_its_long_diff_is_read_and_undone(self, browser):
        directory = self.start()
        [link] = LINK.findall(call(self.spark.culture, "up"))
        tab = browser.tab().open(link)
        page = tab.page
        tab.say("@a write the greeting")
        chip = tab.message("write the greeting").locator(".request")
        expect(chip).to_contain_text("Bash: until [ -e ../go ]")
        chip.get_by_role("link").click()
        tools = page.locator(".step[data-kind=tool]")
        expect(tools).to_have_attribute("data-state", "running")
        tools.get_by_role("button").click()
        (self.spark.root / "go").touch()
        expect(tools).to_have_count(2)
        expect(tools.first.locator(".output")).to_have_text("written 42")
        expect(tools.last).to_have_attribute("data-state", "failed")
        expect(tools.last.locator(".output")).to_have_count(0)
        expect(page.locator(".about .pill")).to_have_text("done")

        follow(page.locator(".about"), "Diff")
        expect(page.locator(".total")).to_have_text(f"2 files, +{LINES + 1} −1")
        greet = page.get_by_role("group", name="greet.py")
        expect(greet.locator("del")).to_have_text("    pass")
        expect(greet.locator("ins .string")).to_have_text('"<b>hello</b>"')
        page.locator(".listed", has_text="many é.py").click()
        page.keyboard.press("End")
        last = page.locator(".row", has_text=f"value_{LINES} =")
        expect(last).to_be_in_viewport()
        expect(last.locator(".constant")).to_have_text(str(LINES))
        self.assertLess(page.locator(".row").count(), 300)
        tab.press("Fold all")
        expect(page.locator(".row:visible")).to_have_count(0)
        greet.get_by_role("button").click()
        expect(greet.locator("del")).to_be_visible()

        page.get_by_role("button", name="Undo", exact=True).dblclick()
        expect(page.locator(".remarks")).to_contain_text("Undid request 1")
        expect(page.get_by_role("button", name="Put back")).to_be_enabled()
        self.assertEqual((directory / "greet.py").read_text(), "def greet():\n    pass\n")
        self.assertFalse((directory / "many é.py").exists())
        tab.press("Put back")
        expect(page.get_by_role("button", name="Undo", exact=True)).to_be_enabled()
        self.assertTrue((directory / "many é.py").exists())
        follow(page, "Record")
        expect(page.locator(".step[data-kind=undo]")).to_have_count(2)


class TaskTests(ProcessCase, TestCase):
    def start_demo(self):
        """Returns a login link."""
        require_extra("claude")
        demo = SimpleNamespace(check=lambda *_: Readiness(True, True))
        self.patch(first_agent, "installed_backends", lambda: {"demo": demo})
        self.culture("up", "--name", "spark", *self.ports)
        return LINK.search(self.run_culture("console"))[0].replace("localhost", "127.0.0.1")

    @in_browser
    def test_a_task_is_added_read_answered_and_accepted(self, browser):
        tab = browser.tab().open(call(self.start_demo))
        page, notes = tab.page, self.home / "workspaces/demo/notes"

        def add(text, after=""):
            page.get_by_label("New task").fill(text)
            page.get_by_label("After tasks").fill(after)
            page.get_by_role("button", name="Add task").dblclick()

        expect(page.get_by_role("region", name="spark-demo", exact=True)).to_contain_text("Idle")
        tab.place("Tasks").click()
        add("Greet the world. FIXME", after="9")
        expect(page.locator(".toast").first).to_contain_text("9")
        expect(page.get_by_label("New task")).to_have_value("Greet the world. FIXME")
        add("Greet the world. FIXME")
        first, second = (page.get_by_role("article", name=f"Task spark:{n}") for n in (1, 2))
        expect(first.locator("header .pill")).to_have_text("ready")
        expect(first).to_contain_text("check passed")
        long_text = "Say more\n" + "é; \\ 🌙" * 900
        add(long_text)
        expect(second.locator("header .pill")).to_have_text("ready")
        expect(page.get_by_role("article")).to_have_count(2)
        tab.press("Drop", second)
        expect(second.locator("header .pill")).to_have_text("dropped")
        tab.press("Retry", second)
        expect(second.locator("header .pill")).to_have_text("ready")
        second.locator(".subject").click()
        expect(page.locator(".note .prose")).to_have_text(long_text)
        page.go_back()
        tab.press("Drop", second)
        expect(second.locator("header .pill")).to_have_text("dropped")

        first.locator(".subject").click()
        evidence = page.locator(".evidence")
        expect(evidence).to_contain_text("! grep -rn FIXME notes")
        expect(evidence).to_contain_text("Attempts2")
        page.get_by_label("Answer").fill("And the moon")
        tab.press("Send answer")
        expect(page.locator(".note .prose")).to_have_text("And the moon")
        expect(page.get_by_label("Answer")).to_have_value("")
        expect(evidence).to_contain_text("1 file, +2 −0")
        expect(page.locator(".about .pill")).to_have_text("ready")
        follow(page.locator(".about"), "Diff")
        expect(page.locator(".patch ins")).to_have_text(["Greet the world. Fixed", "And the moon"])
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)
        self.assertFalse((notes / "task-1.md").exists())
        tab.press("Accept")
        expect(page.locator(".tools .pill")).to_have_text("accepted")
        self.assertEqual(
            (notes / "task-1.md").read_text(), "Greet the world. Fixed\nAnd the moon\n"
        )
        self.assertFalse((notes / "task-2.md").exists())

        call(self.run_culture, "stop", "demo")
        tab.place("Tasks").click()
        add("With nobody there")
        third = page.get_by_role("article", name="Task spark:3")
        tab.press("Stop", third)
        expect(third.locator("header .pill")).to_have_text("failed")
        expect(page.locator(".backlog h2").first).to_contain_text("Needs you")
        third.get_by_label("Answer").fill("Try again")
        tab.press("Send answer", third)
        expect(third.locator("header .pill")).to_have_text("queued")
