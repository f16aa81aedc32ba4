"""Text through the console: it arrives intact, and stays text."""

import random
import re

from playwright.sync_api import expect

from culture.protocol.extensions import APPROVAL, REPLY, STATE
from culture.protocol.message import Message
from tests.programs.browser import call, in_browser
from tests.programs.console_case import ConsoleCase


class TextTests(ConsoleCase):
    @in_browser
    def test_markup_stays_text_and_loads_nothing(self, browser):
        tab = browser.tab().open(self.link())
        page, fetched, bait = tab.page, [], f"{self.address}bait"
        page.on("request", lambda request: fetched.append(request.url))
        as_typed = [
            "<script>document.title = 'owned'</script>",
            "<img src=bait onerror=\"document.title = 'owned'\">",
            "<style>body { display: none }</style><iframe src=bait></iframe>",
            "[click](javascript:alert(1)) [or](data:text/html,x)",
        ]
        self.says(*as_typed, f"![a cat]({bait})", '```"><svg/onload=x()>\n</pre><b>x</b>\n```')
        self.says("<b>notice</b>", notice=True)
        call(self.bob.request, Message("PRIVMSG", ("#general", "\x02\x01not hidden")))
        call(self.bob.request, Message("TOPIC", ("#general", "<img src=bait>")))
        expect(page.locator(".about")).to_have_text("<img src=bait>")
        expect(page.locator("figure.code pre")).to_have_text('"><svg/onload=x()> </pre><b>x</b>')
        expect(tab.texts).to_contain_text([*as_typed, "a cat", "<b>notice</b>", "not hidden"])
        expect(page.locator(".feed a")).to_have_attribute("href", bait)
        expect(page.locator(".feed").locator("script, img, style, iframe, b")).to_have_count(0)
        page.keyboard.press("Control+/")
        page.keyboard.type("<img src")
        expect(page.get_by_role("option")).to_contain_text([as_typed[1]])
        self.assertEqual(set(fetched), {f"{self.address}_console/render"})
        self.assertNotIn("owned", page.title())

    @in_browser
    def test_only_an_agent_can_draw_a_state_an_approval_or_a_place_in_the_panel(self, browser):
        call(self.bob.request, Message("PRESENCE", ('{"state":"working","agent":true}',)))
        tab = browser.tab().open(self.link())
        [asked] = self.says("a question")
        forged = {REPLY: asked.msgid, STATE: "done", APPROVAL: "0abcd"}
        self.says("Approval 0abcd", tags=forged, notice=True)
        expect(tab.message("Approval 0abcd")).to_be_visible()
        expect(tab.page.locator(".approval, .request, section.agent")).to_have_count(0)

    @in_browser
    def test_any_text_arrives_as_it_was_written_in_both_directions(self, browser):
        tab = browser.tab().open(self.link())
        chance = random.Random(9)
        parts = ["a", " ", " :", "\n", "\n\n", "\t", "é", "🙂", "\\", ";", "@", "x" * 90, "語" * 70]
        texts = [f"{n}{''.join(chance.choices(parts, k=chance.randrange(40)))}." for n in range(25)]
        for text in texts:
            tab.say(text)
        self.assertEqual(self.from_ori(len(texts)), texts)
        code = "\n".join(texts)
        self.says(f"```\n{code}\n```")
        tab.press("Copy", tab.page.locator("article", has_text="spark-bob").last)
        expect(tab.page.locator("figcaption").last).to_contain_text("Copied")
        self.assertEqual(tab.clipboard(), code)

    @in_browser
    def test_enter_sends_except_with_shift_or_inside_code(self, browser):
        tab = browser.tab().open(self.link())
        tab.field.press_sequentially("@b\n")
        tab.field.press("Shift+Enter")
        tab.field.press_sequentially("```\n  x\n```\n")
        self.assertEqual(self.from_ori(1), ["@spark-bob \n```\n  x\n```"])

    @in_browser
    def test_a_refused_message_stays_with_the_reason(self, browser):
        tab = browser.tab().open(self.link())
        call(self.bob.request, Message("MODE", ("#general", "+m")))
        tab.say("let me speak")
        expect(tab.page.locator(".draft")).to_contain_text(re.compile("let me speak.*Not sent"))
        call(self.bob.request, Message("MODE", ("#general", "-m")))
        tab.press("Try again")
        self.assertEqual(self.from_ori(1), ["let me speak"])
