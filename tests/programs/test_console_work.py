"""What the console takes from the server's tables of work."""

import time
from dataclasses import replace
from datetime import date

from playwright.sync_api import expect
from twisted.internet import reactor

from culture.client import actions, work
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.work import Kind, RequestReport, Spending, SpendingReport, State
from culture.testing.lines import PASSWORD
from tests.programs.browser import call, in_browser
from tests.programs.console_case import ConsoleCase


class WorkTests(ConsoleCase):
    async def fail_one_and_die_in_another(self):
        self.spark.add_account("a", agent=True)
        agent = await connect(reactor, self.spark.endpoint(), Login("spark-a", PASSWORD))
        await actions.join(agent, "#general")
        now, spent = time.time(), Spending(2, 900, 100, 0, 1.5)
        for number, (text, state) in enumerate([("one", State.FAILED), ("two", State.WORKING)], 1):
            asked = await self.bob.say("#general", f"@a {text}")
            report = RequestReport(asked.msgid, number, Kind.MENTION, "#general", state, number)
            await work.report(agent, replace(report, asker="spark-bob", changed_at=now, denied=1))
        hour = int(now // 3600 * 3600)
        await work.report(agent, SpendingReport(hour, date.today().isoformat(), spent))
        agent.abort("killed")
        for number in range(200):
            await self.bob.say("#general", f"line {number}")

    @in_browser
    def test_the_work_and_spending_of_a_dead_agent_outlast_200_lines(self, browser):
        call(self.fail_one_and_die_in_another)
        tab = browser.tab().open(self.link())
        card = tab.page.get_by_role("region", name="spark-a", exact=True)
        expect(card).to_contain_text("Offline")
        expect(card).to_contain_text("1 open request")
        expect(tab.page.locator("aside.agents > header")).to_contain_text("$1.50 today")
        tab.place("Digest").click()
        report = tab.page.get_by_role("region", name="Digest of spark-a")
        expect(report).to_contain_text("1 not done, 1 still to do · 2 turns, 1K tokens, $1.50")
        expect(report.locator(".entry p")).to_have_text(
            [
                "one",
                "spark-bob in #general · failed · 1 action denied",
                "two",
                "spark-bob in #general · unfinished: the agent is offline · 1 action denied",
            ]
        )
