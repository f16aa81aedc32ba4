"""Approvals, questions and agents in the console. The test itself reports as the agent."""

import time
from dataclasses import replace

from playwright.sync_api import expect
from twisted.internet import reactor

from culture.client import actions, work
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.extensions import APPROVAL, CHOICES, REPLY
from culture.protocol.work import (
    Activity,
    ApprovalReport,
    Choice,
    Choices,
    Kind,
    RequestReport,
    State,
    StatusReport,
    Verdict,
    chat_tag,
)
from culture.testing.lines import PASSWORD
from culture.testing.waiting import wait_until
from tests.client.wire import Recorder
from tests.programs.browser import call, in_browser, link_to
from tests.programs.console_case import ConsoleCase

IDLE = StatusReport(Activity.IDLE, "idle", owners=("spark-ori",))
# It keeps what would be shown, in a tab that nobody looks at.
NOTIFICATIONS = """
window.shown = [];
document.hasFocus = () => false;
window.Notification = class extends EventTarget {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title) { super(); shown.push(title); }
};
"""


class InboxTests(ConsoleCase):
    async def setUp(self):
        await super().setUp()
        self.spark.add_account("a", agent=True)
        self.told, self.serial = Recorder(), 0
        login = Login("spark-a", PASSWORD)
        self.agent = await connect(reactor, self.spark.endpoint(), login, self.told)
        self.addCleanup(self.agent.close)
        await actions.join(self.agent, "#general")
        await work.report(self.agent, IDLE)

    async def report(self, report, **changes):
        self.serial += 1
        report = replace(report, serial=self.serial, **changes)
        await work.report(self.agent, report)
        return report

    async def request(self, text, state, to="#general"):
        asked = await self.bob.say(to, f"@a {text}")
        kind, target = (Kind.MENTION, to) if to[0] == "#" else (Kind.DM, "spark-bob")
        report = RequestReport(asked.msgid, self.serial + 1, kind, target, state)
        return await self.report(report, asker="spark-bob", changed_at=time.time())

    async def approval(self, name, action, to="#general", shown=None):
        request = await self.request(f"do {name}", State.WAITING, to)
        tags = {APPROVAL: name, REPLY: request.msgid}
        await self.agent.say(request.target, f"May I? {action}", notice=True, tags=tags)
        report = ApprovalReport(name, request.msgid, Verdict.OPEN, action[:shown], len(action))
        return await self.report(report, expires_at=time.time() + 630)

    def from_console(self, count):
        def said():
            chats = [chat for chat in self.told.chats if chat.sender == "spark-ori"]
            return len(chats) >= count and chats

        return call(wait_until, reactor, said, f"{count} messages from ori")

    @in_browser
    def test_every_approval_waits_for_its_owner_who_alone_can_answer_it_once(self, browser):
        private = call(self.approval, "1aaaa", "rm diary", "spark-a")
        call(self.approval, "2bbbb", "echo fine; rm -r everything", shown=9)
        for number in range(40):
            call(self.request, f"chore {number}", State.DONE)
        call(self.request, "doomed", State.FAILED)
        tab = browser.tab().open(self.link())
        page = tab.page
        expect(tab.place("Digest").locator(".badge")).to_have_text("2")
        tab.place("Digest").click()
        hidden, cut = (page.locator(".waiting .approval", has_text=t) for t in ("diary", "echo"))
        expect(hidden).to_contain_text("spark-a, for spark-bob in private")
        expect(hidden).to_contain_text("min left")
        expect(cut.get_by_role("button")).to_have_text(["Deny", "Go to the message"])

        hidden.get_by_role("button", name="Approve").dblclick()
        self.from_console(1)
        call(self.report, private, verdict=Verdict.APPROVED)
        expect(hidden).to_have_count(0)
        tab.press("Go to the message", cut)
        expect(page.locator(".message.found")).to_contain_text("do 2bbbb")
        card = page.locator(".feed .approval")
        expect(card.locator("pre")).to_have_text("echo fine; rm -r everything")
        tab.press("Approve", card)
        said = [chat.text for chat in self.from_console(2)]
        self.assertEqual(said, ["!approve 1aaaa", "!approve 2bbbb"])

        bob = browser.tab().open(link_to(self.spark, "bob"))
        expect(bob.page.locator(".feed .approval")).to_contain_text("An owner of spark-a decides.")
        expect(bob.message("doomed").locator(".request")).to_contain_text("Failed")
        expect(bob.page.locator(".request button")).to_have_text(["Stop"])
        expect(bob.page.locator(".approval button, .agent .buttons button")).to_have_count(0)
        bob.place("Digest").click()
        expect(bob.page.locator(".waiting")).to_contain_text("Nothing waits for you.")

    @in_browser
    def test_questions_failures_and_an_agent_in_trouble_reach_one_who_looks_away(self, browser):
        tab = browser.tab()
        page = tab.page
        page.add_init_script(NOTIFICATIONS)
        tab.open(self.link())
        request = call(self.request, "store it", State.WORKING)
        call(self.request, "unheard of", State.FAILED)
        expect(page).to_have_title("1 failure · #general · Culture")
        tab.place("Digest").click()
        tab.press("Turn notifications on")
        expect(page.get_by_role("button", name="Turn notifications off")).to_be_visible()

        choices = Choices("Which one?", (Choice("SQLite", "One file"), Choice("Postgres")))
        asked = call(self.agent.say, "#general", "Which one? 1, 2", tags=chat_tag(CHOICES, choices))
        call(self.report, request, state=State.WAITING, question_msgid=asked.msgid)
        card = page.locator(".waiting .question")
        expect(card.locator(".option strong")).to_have_text(["SQLite", "Postgres"])
        self.assertIn("1 question · Digest", page.title())
        self.assertEqual(page.evaluate("shown"), ["spark-a has a question"])
        card.get_by_role("button", name="Postgres").dblclick(force=True)
        [answer] = self.from_console(1)
        self.assertEqual((answer.text, answer.tags[REPLY]), ("Postgres", asked.msgid))
        call(self.report, request)
        expect(card).to_have_count(0)

        fault = {"problem": "no such program", "cure": "install it", "broken_since": time.time()}
        call(work.report, self.agent, replace(IDLE, activity=Activity.BROKEN, **fault))
        trouble = page.locator(".waiting .trouble p")
        expect(trouble).to_contain_text(["No such program.", "Since", "Install it."])
        call(self.agent.abort, "killed")
        expect(trouble).to_contain_text(["not connected", "Last seen", "culture start a"])
        tab.place("general").click()
        chip = tab.message("store it").locator(".request")
        expect(chip).to_contain_text("Unfinished")
        expect(chip.locator("button, .icon-spinner")).to_have_count(0)
