"""From the link that `culture up` prints, through the daemons and Claude Code, and back."""

import re
import time

from playwright.sync_api import expect

from culture.testing.model import Hang, Say, Shell, steps
from culture.testing.programs import claude
from tests.programs.browser import call, in_browser
from tests.programs.deployment import DeploymentCase

CODE = 'def greet(name):\n\n\treturn f"<b>{name}</b>"  '


class ConsoleAgentTests(DeploymentCase):
    def start(self, script, **keys):
        call(self.spark.add_agent, "a", claude, script, **keys)
        call(self.spark.up, poll_interval=0)

    @in_browser
    def test_a_person_mentions_an_agent_approves_its_tool_and_stops_a_turn(self, browser):
        answer = Say(f"Made it:\n\n```python\n{CODE}\n```")
        self.start(steps(Shell("touch made"), answer), permissions="ask")
        [link] = re.findall(r"http://\S+#\S+", call(self.spark.culture, "up"))
        tab = browser.tab().open(link)
        page, made = tab.page, self.spark.directories["a"] / "made"
        agent = page.get_by_role("region", name="spark-a", exact=True)
        expect(agent).to_contain_text("Idle")

        tab.field.press_sequentially("@a")
        page.keyboard.press("Tab")
        page.keyboard.type("make the file\n")
        asked = tab.message("@spark-a make the file")
        card = page.locator(".approval")
        expect(card.locator("pre")).to_have_text("Bash: touch made")
        expect(asked.locator(".request")).to_contain_text("Waiting")
        self.assertFalse(made.exists())
        tab.press("Approve", card)
        expect(card.locator("header")).to_have_text("Approved")
        expect(page.locator("figure.code .keyword")).to_have_text(["def", "return"])
        expect(asked.locator(".request")).to_contain_text("Done")
        expect(agent).to_contain_text(re.compile(r"[1-9]\d* tokens"))
        expect(agent.locator(".chart .used").first).to_be_visible()
        self.assertTrue(made.exists())
        tab.press("Copy")
        expect(page.locator("figcaption")).to_contain_text("Copied")
        self.assertEqual(tab.clipboard(), CODE)

        self.spark.models["a"].script = lambda request: Hang()
        tab.say("@a think for ever")
        expect(agent).to_contain_text("#general think for ever")
        tab.say("@a and then this")
        expect(agent).to_contain_text("1 queued")
        tab.press("Stop", tab.message("and then this"))
        expect(tab.message("and then this").locator(".request")).to_contain_text("Stopped")
        tab.press("Stop", agent)
        expect(tab.message("think for ever").locator(".request")).to_contain_text("Stopped")
        expect(agent).to_contain_text("Idle")

        self.spark.models["a"].script = lambda request: Say("At last.")
        tab.press("Sleep", agent)
        expect(agent).to_contain_text("Asleep until woken")
        tab.press("Retry", tab.message("think for ever"))
        expect(agent).to_contain_text("1 queued")
        tab.press("Wake", agent)
        expect(tab.message("At last.")).to_be_visible()
        expect(tab.place("spark-a")).to_have_count(0)
        call(self.spark.culture, "stop", "a")
        expect(agent).to_contain_text("Offline")

    @in_browser
    def test_after_a_night_the_digest_comes_first_with_what_waits_for_an_owner(self, browser):
        self.start(lambda request: Say("Fine."), permissions="ask")
        tab = browser.tab().open(call(self.spark.culture, "console").strip())
        page, address = tab.page, tab.page.url
        page.goto("about:blank")
        call(self.spark.ori.say, "#general", "@a how are you?")
        call(self.spark.hear, "a", "Fine.")
        self.spark.models["a"].script = steps(Shell("touch made"), Say("Left alone."))
        call(self.spark.ori.say, "#general", "@a make the file")
        call(self.spark.hear, "a", "touch made")

        page.clock.set_system_time(time.time() + 8 * 3600)
        tab.open(address, "Digest")
        report = page.get_by_role("region", name="Digest of spark-a")
        expect(report).to_contain_text("1 waiting, 1 done")
        expect(report.locator(".entry p:first-child")).to_have_text(
            ["make the file", "how are you?"]
        )
        tab.press("Deny")
        tab.place("general").click()
        expect(page.locator(".feed .approval header")).to_have_text("Denied")
        expect(tab.message("Left alone.")).to_be_visible()
        self.assertFalse((self.spark.directories["a"] / "made").exists())
        tab.open(address)
