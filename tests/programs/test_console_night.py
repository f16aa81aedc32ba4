"""A night of real daemons on the cheap ACP program, and the morning after in the digest."""

import os
import signal
import sys
import time
from pathlib import Path

from playwright.sync_api import expect
from twisted.internet import reactor
from twisted.internet.endpoints import TCP4ClientEndpoint

from culture.client.connection import connect
from culture.client.registration import Login
from culture.testing.programs import ProgramSetup
from culture.testing.waiting import wait_until
from tests.programs.browser import call, in_browser
from tests.programs.deployment import DeploymentCase

CHORES = 248  # For each of two agents. Four more requests make 500.
# A session rests for a moment after each turn, so the chores come from several: a channel, and DMs.
PLACES = 8


class NightTests(DeploymentCase):
    def program(self, url, home):
        command = [sys.executable, "-S", "-m", "tests.programs.night_program"]
        environment = {"PYTHONPATH": str(Path(__file__).parents[2]), "FAKE_ACP_LOG": str(self.log)}
        return ProgramSetup("acp", "", environment, {"acp_command": command})

    def prompted(self, count):
        def enough():
            return self.log.read_text().count("\n") >= count

        return wait_until(reactor, enough, f"{count} prompts", timeout=60)

    async def evening(self):
        spark, self.log = self.spark, self.spark.root / "prompts"
        self.log.touch()
        for suffix in "ab":
            spark.add_agent(
                suffix,
                self.program,
                None,
                permissions="ask",
                model=None,
                max_programs=PLACES,
                stop_grace_seconds=1,
            )
        await spark.up(poll_interval=0, supervisor={"enabled": False})

    async def night(self):
        spark = self.spark
        address = spark.ori.transport.getPeer()
        endpoint = TCP4ClientEndpoint(reactor, address.host, address.port)
        guests = [await connect(reactor, endpoint, Login(f"spark-p{n}")) for n in range(1, PLACES)]
        for guest in guests:
            self.addCleanup(guest.close)
        await spark.ori.say("#general", "@a try the flaky")
        await spark.hear("a", "the tool broke")
        for number in range(CHORES):
            person = [spark.ori, *guests][number % PLACES]
            for suffix in "ab":
                place = "#general" if person is spark.ori else f"spark-{suffix}"
                await person.say(place, f"@{suffix} {number} is a chore")
            await self.prompted(2 * (number - PLACES))
        await self.prompted(2 * CHORES + 1)
        for text in ("@a now deploy", "@b now hang", "@b then rest"):
            await spark.ori.say("#general", text)
        await spark.hear("a", "make deploy")
        await self.prompted(2 * CHORES + 3)
        return (await spark.status("b"))["pid"]

    @in_browser
    def test_500_requests_a_killed_daemon_and_an_approval_are_dealt_with_in_the_digest(
        self, browser
    ):
        call(self.evening)
        tab = browser.tab().open(call(self.spark.culture, "console").strip())
        page, address = tab.page, tab.page.url
        page.goto("about:blank")
        os.kill(call(self.night), signal.SIGKILL)
        page.clock.set_system_time(time.time() + 8 * 3600)
        tab.open(address, "Digest")
        waiting = page.get_by_role("region", name="Waiting for you")
        a, b = (page.get_by_role("region", name=f"Digest of spark-{each}") for each in "ab")
        expect(a).to_contain_text(f"1 waiting, 1 not done, {CHORES} done")
        expect(waiting.locator(".approval")).to_contain_text("spark-ori in #general")
        expect(waiting.locator(".approval pre")).to_contain_text("make deploy")
        self.assertIn("1 approval", page.title())

        tab.press("Always allow this", waiting)
        expect(a.locator(".entry", has_text="now deploy")).to_contain_text("Deployed.")
        tab.press("Retry", a)
        expect(a.locator("> p").first).to_contain_text(f"{CHORES + 2} done")

        # The keeper starts the killed daemon again, which owns up to the turn that it lost.
        lost = b.locator(".entry", has_text="now hang")
        expect(lost).to_contain_text("interrupted")
        expect(b).to_contain_text(f"1 not done, {CHORES + 1} done")
        tab.press("Retry", lost)
        expect(lost).to_contain_text("working")
        tab.press("Stop", lost)
        expect(lost).to_contain_text("cancelled")
        expect(waiting).to_contain_text("Nothing waits for you.")
        a.get_by_role("button", name="Show more").click()
        expect(a.locator(".entry")).to_have_count(55)

        tab.press("Always allowed", page.get_by_role("region", name="spark-a", exact=True))
        expect(page.locator("dialog pre")).to_contain_text("make deploy")
        tab.press("Revoke")
        expect(page.locator("dialog li")).to_contain_text("Revoked")
        tab.press("Close", page.locator("dialog"))
        self.assertIn("Nothing", call(self.spark.culture, "agent", "always", "a"))
        tab.press("240 is a chore", a)
        expect(page.locator(".message.found")).to_contain_text("@a 240 is a chore")
        expect(page.locator(".message.found .request")).to_contain_text("Done")
