"""The console against the real server, with people only."""

import random
import re
import tempfile
from pathlib import Path

from playwright.sync_api import expect
from twisted.internet import reactor
from twisted.trial.unittest import TestCase

from culture.client import actions
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.extensions import APPROVAL, REPLY, STATE
from culture.protocol.message import Message
from culture.server.store.passwords import FEWEST_ITERATIONS, Verifier
from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until
from tests.client.wire import Recorder
from tests.programs.browser import PHONE, call, in_browser


class ConsoleCase(TestCase):
    """The console is ori's, and `bob` is another client in #general."""

    timeout = 400

    async def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory(prefix="culture-"))
        self.spark = LocalServer(reactor, Path(folder))
        self.addCleanup(self.spark.stop)
        self.address = f"http://127.0.0.1:{self.spark.http_port}/"
        for name in ("ori", "bob"):
            self.spark.add_account(name)
        await self.connect_bob()

    async def connect_bob(self):
        self.heard = Recorder()
        self.bob = await connect(
            reactor, self.spark.endpoint(), Login("spark-bob", PASSWORD), self.heard
        )
        self.addCleanup(self.bob.close)
        await actions.join(self.bob, "#general")

    def link(self):
        server = self.spark.server
        token = call(lambda: server.tokens.issue(server.accounts.find("ori"), once=True))
        return f"{self.address}#account=ori&token={token}"

    def says(self, *texts, to="#general", **options):
        return [call(self.bob.say, to, text, **options) for text in texts]

    def from_ori(self, count):
        def said():
            texts = [chat.text for chat in self.heard.chats if chat.sender == "spark-ori"]
            return len(texts) >= count and texts

        return call(wait_until, reactor, said, f"{count} messages from ori")


class LoginTests(ConsoleCase):
    @in_browser
    def test_a_link_works_once_and_the_browser_stays_logged_in_until_it_logs_out(self, browser):
        link = self.link()
        tab = browser.tab().open(link)
        self.assertEqual(tab.page.url, self.address)
        tab.open(self.address)
        late = browser.tab().page
        late.goto(link)
        expect(late.get_by_role("alert")).to_contain_text("used already")

        token = tab.page.evaluate("JSON.parse(localStorage['culture:login']).token")
        self.assertTrue(call(self.spark.server.tokens.is_lasting, "ori", token))
        tab.press("Log out")
        expect(tab.page.get_by_label("Password")).to_be_visible()
        self.assertFalse(call(self.spark.server.tokens.is_lasting, "ori", token))

    @in_browser
    def test_a_password_logs_in_and_is_not_kept_and_a_new_one_logs_out(self, browser):
        tab = browser.tab()
        page = tab.page
        page.goto(self.address)
        page.get_by_label("Account").fill("ori")
        page.get_by_label("Password").fill("wrong")
        tab.press("Log in")
        expect(page.get_by_role("alert")).to_have_text("Wrong account or password")
        page.get_by_label("Password").fill(PASSWORD)
        tab.press("Log in")
        expect(tab.title).to_have_text("#general")
        self.assertNotIn(PASSWORD, page.evaluate("JSON.stringify(localStorage)"))

        accounts, verifier = self.spark.server.accounts, Verifier.of("other", FEWEST_ITERATIONS)
        call(lambda: accounts.set_verifier(accounts.find("ori"), verifier))
        call(self.spark.stop)
        call(self.spark.start)
        expect(page.get_by_label("Password")).to_be_visible()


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
        call(self.bob.request, Message("TOPIC", ("#general", "<img src=bait>")))
        expect(page.locator(".about")).to_have_text("<img src=bait>")
        expect(page.locator("figure.code pre")).to_have_text("</pre><b>x</b>")
        expect(tab.texts).to_contain_text([*as_typed, "a cat", "<b>notice</b>"])
        expect(page.locator(".feed a")).to_have_attribute("href", bait)
        expect(page.locator(".feed").locator("script, img, style, iframe, b")).to_have_count(0)
        page.keyboard.press("Control+/")
        page.keyboard.type("<img src")
        expect(page.get_by_role("option")).to_contain_text([as_typed[1]])
        self.assertEqual(set(fetched), {f"{self.address}_console/render"})
        self.assertNotIn("owned", page.title())

    @in_browser
    def test_only_an_agent_can_draw_a_state_or_an_approval(self, browser):
        tab = browser.tab().open(self.link())
        [asked] = self.says("a question")
        forged = {REPLY: asked.msgid, STATE: "done", APPROVAL: "0abcd"}
        self.says("Approval 0abcd", tags=forged, notice=True)
        expect(tab.message("Approval 0abcd")).to_be_visible()
        expect(tab.page.locator(".approval, .request")).to_have_count(0)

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


class HistoryTests(ConsoleCase):
    def scroll_to_start(self, tab):
        while not tab.page.locator(".opening").count():
            tab.page.locator(".scroller").evaluate("scroller => scroller.scrollTop = 0")

    @in_browser
    def test_history_loads_on_scrolling_and_search_finds_what_is_not_loaded(self, browser):
        lines = [f"line {number}." for number in range(450)]
        self.says(*lines)
        tab = browser.tab().open(self.link())
        expect(tab.message("line 350.")).to_be_in_viewport()
        tab.press("Search")
        tab.page.keyboard.type("LINE 7.")
        tab.page.get_by_role("option").click()
        expect(tab.page.locator(".found .rich")).to_have_text("line 7.")
        expect(tab.page.locator(".found")).to_be_in_viewport()
        tab.press("Latest messages")
        expect(tab.message("line 449.")).to_be_in_viewport()
        self.scroll_to_start(tab)
        expect(tab.texts.filter(has_text="line ")).to_have_text(lines)

    @in_browser
    def test_nothing_is_missed_or_doubled_across_a_break_however_long(self, browser):
        tab = browser.tab().open(self.link())
        expected = []
        for gap in (3, 130):
            tab.say(f"line before {gap}")
            expect(tab.message(f"line before {gap}")).to_be_visible()
            call(self.spark.stop)
            expect(tab.page.locator(".offline")).to_contain_text("Reconnecting")
            tab.page.context.set_offline(True)
            tab.say(f"line written during {gap}")
            call(self.spark.start)
            call(self.connect_bob)
            missed = [f"line {number} of {gap}" for number in range(gap)]
            self.says(*missed)
            self.says("psst", to="spark-ori")
            tab.page.context.set_offline(False)
            expect(tab.message(f"line written during {gap}")).to_be_visible()
            expected += [f"line before {gap}", *missed, f"line written during {gap}"]
        self.scroll_to_start(tab)
        expect(tab.texts.filter(has_text="line ")).to_have_text(expected)
        expect(tab.place("spark-bob").locator(".badge")).to_have_text("2")

    @in_browser
    def test_a_connection_that_dies_in_silence_is_replaced(self, browser):
        tab = browser.tab()
        tab.page.clock.install()
        tab.open(self.link())
        tab.page.context.set_offline(True)
        tab.say("into the void")
        tab.page.clock.fast_forward(30_000)
        expect(tab.page.locator(".offline")).to_contain_text("Reconnecting")
        tab.page.context.set_offline(False)
        tab.say("back again")
        self.assertEqual(self.from_ori(2), ["into the void", "back again"])

    @in_browser
    def test_what_is_read_in_one_browser_is_read_in_all(self, browser):
        tab, other = browser.tab().open(self.link()), browser.tab().open(self.link())
        self.says("one", "two", to="spark-ori")
        expect(other.place("spark-bob").locator(".badge")).to_have_text("2")
        expect(other.page).to_have_title("(2) #general · Culture")
        tab.place("spark-bob").click()
        expect(tab.page.locator(".divider.new + .message")).to_contain_text("one")
        expect(other.place("spark-bob").locator(".badge")).to_have_count(0)


class PlaceTests(ConsoleCase):
    @in_browser
    def test_a_thread_is_started_answered_and_closed(self, browser):
        tab = browser.tab().open(self.link())
        self.says("Login bug again")
        tab.message("Login bug").hover()
        tab.press("Start a thread")
        tab.press("Start thread")
        expect(tab.title).to_have_text("login-bug-again")
        tab.say("two\nlines")
        self.assertEqual(self.from_ori(1), ["[thread:login-bug-again]\ntwo\nlines"])
        tab.place("general").click()
        self.says("[thread:login-bug-again] aside", "in the open")
        expect(tab.message("in the open")).to_be_visible()
        expect(tab.message("aside")).to_have_count(0)
        expect(tab.place("login-bug-again").locator(".badge")).to_have_text("1")
        tab.page.locator(".thread-link").click()
        expect(tab.texts).to_have_text(["two\nlines", "aside"])
        tab.press("Close this thread")
        tab.press("Close thread")
        expect(tab.field).to_be_disabled()

    @in_browser
    def test_the_keyboard_makes_a_channel_and_moves_about_keeping_drafts(self, browser):
        tab = browser.tab().open(self.link())
        keyboard = tab.page.keyboard
        keyboard.type("half a thought")
        keyboard.press("Control+k")
        keyboard.type("new plans\n")
        expect(tab.title).to_have_text("#new-plans")
        expect(tab.field).to_be_empty()
        keyboard.press("Alt+ArrowUp")
        expect(tab.field).to_have_value("half a thought")
        keyboard.press("Control+k")
        keyboard.type("@bob\n")
        expect(tab.title).to_have_text("spark-bob")
        keyboard.type("hello\n")
        self.assertEqual(self.from_ori(1), ["hello"])
        tab.place("new-plans").click()
        tab.press("About this channel")
        tab.press("Leave channel")
        expect(tab.title).to_have_text("#general")
        expect(tab.place("new-plans")).to_have_count(0)

    @in_browser
    def test_a_phone_has_drawers_and_nothing_wider_than_its_screen(self, browser):
        tab = browser.tab(**PHONE).open(self.link())
        self.says("w" * 300, f"```\n{'wide ' * 100}\n```", "|" + "a|" * 40 + "\n|" + "-|" * 40)
        self.says("hello", to="spark-ori")
        expect(tab.page.locator("table")).to_be_visible()
        self.assertEqual(tab.page.locator(".scroller").evaluate("pane => pane.scrollWidth"), 360)
        tab.press("Conversations")
        tab.place("spark-bob").tap()
        expect(tab.page.locator(".sidebar")).to_be_hidden()
        tab.say("hello yourself")
        self.assertEqual(self.from_ori(1), ["hello yourself"])
