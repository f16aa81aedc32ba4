"""History, search, reconnection and unread marks in the console."""

from playwright.sync_api import expect

from tests.programs.browser import call, in_browser
from tests.programs.console_case import ConsoleCase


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
        tab.page.keyboard.type('"LINE 7."')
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

    @in_browser
    def test_speaking_from_an_irc_client_counts_as_having_read(self, browser):
        tab = browser.tab().open(self.link())
        weechat = call(self.spark.client, "ori", account=True)
        self.says("one", "two", to="spark-ori")
        expect(tab.place("spark-bob").locator(".badge")).to_have_text("2")
        call(weechat.ask, "PRIVMSG spark-bob :seen")
        expect(tab.place("spark-bob").locator(".badge")).to_have_count(0)
