"""Logging in to the console, and getting about in it."""

import re

from playwright.sync_api import expect

from culture.protocol.message import Message
from culture.protocol.work import (
    Activity,
    Kind,
    RequestReport,
    State,
    StatusReport,
    data_tag,
    type_name,
)
from culture.server.store.passwords import FEWEST_ITERATIONS, Verifier
from culture.testing.lines import PASSWORD
from tests.programs.browser import PHONE, call, in_browser, link_to
from tests.programs.console_case import ConsoleCase
from tests.server.federation.case import DirectCase


class LoginTests(ConsoleCase):
    @in_browser
    def test_a_link_works_once_and_the_browser_stays_logged_in_until_it_logs_out(self, browser):
        link = self.link()
        tab = browser.tab().open(link)
        self.assertEqual(tab.page.url, f"{self.address}#/chat?in=%23general")
        tab.page.goto(link)
        expect(tab.page.locator(".toast")).to_contain_text(re.compile("used already.*still logged"))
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
        expect(page.get_by_label("Password")).to_be_focused()
        page.get_by_label("Password").fill(PASSWORD)
        tab.press("Log in")
        expect(tab.title).to_have_text("#general")
        self.assertNotIn(PASSWORD, page.evaluate("JSON.stringify(localStorage)"))

        accounts, verifier = self.spark.server.accounts, Verifier.of("other", FEWEST_ITERATIONS)
        call(lambda: accounts.set_verifier(accounts.find("ori"), verifier))
        call(self.spark.stop)
        call(self.spark.start)
        expect(page.get_by_role("alert")).to_contain_text("the password was changed")

    @in_browser
    def test_an_account_that_is_online_under_another_nick_logs_in(self, browser):
        weechat = call(self.spark.client, "ori", account=True)
        call(weechat.ask, "NICK ori-away")
        browser.tab().open(self.link()).open(self.address)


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
        keyboard.type("#new plans\n")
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


class LinkedServerTests(DirectCase):
    @in_browser
    def test_an_agent_of_another_server_is_shown_and_steered(self, browser):
        spark, thor = call(self.link)
        call(spark.add_account, "ori", owner=True)
        call(thor.add_account, "far", agent=True)
        far = call(thor.client, "far", account=True)
        status = StatusReport(Activity.WORKING, "working", request=7, owners=("spark-ori",))
        request = RequestReport("m7", 7, Kind.MENTION, "#general", State.WORKING, serial=1)
        for report in (status, request):
            line = Message("REPORT", (type_name(report),), data_tag(report))
            call(far.ask, line.encode().decode().rstrip())
        tab = browser.tab().open(link_to(spark, "ori"))
        card = tab.page.get_by_role("region", name="thor-far")
        expect(card).to_contain_text(re.compile(r"Working.*Request 7"))
        tab.press("Stop", card)
        self.assertEqual(call(far.expect, "PRIVMSG").params, ("thor-far", "!stop 7"))
        call(self.cut)
        expect(card).to_contain_text("Offline")
