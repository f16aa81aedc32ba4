"""Chat in the console: slips that must stay private, addresses, threads, search and code."""

from playwright.sync_api import expect

from culture.protocol.message import Message
from tests.programs.browser import call, in_browser
from tests.programs.console_case import ConsoleCase


def go_to(tab, typed):
    tab.page.keyboard.press("Control+k")
    tab.page.keyboard.type(f"{typed}\n")


class ChatTests(ConsoleCase):
    @in_browser
    def test_a_name_or_a_command_never_posts_in_public(self, browser):
        call(self.spark.add_account, "mary-jane")
        tab = browser.tab().open(self.link())
        page = tab.page
        for number, typed in enumerate(("mary-jane", "@Mary-Jane", "mary jane"), 1):
            tab.place("general").click()
            go_to(tab, typed)
            expect(tab.title).to_have_text("spark-mary-jane")
            tab.say("private")
            expect(tab.message("private")).to_have_count(number)
        expect(page.locator(".sidebar .place", has_text="mary")).to_have_count(1)
        go_to(tab, "nobody")
        expect(page.get_by_role("dialog")).to_contain_text("Nobody is called nobody")
        page.keyboard.press("Escape")
        self.assertIsNone(call(self.spark.server.network.channel_named, "#nobody"))

        tab.place("general").click()
        expect(tab.title).to_have_text("#general")
        for slip, why in (
            ("/nonsense secret", "The commands are"),
            (" /msg bbo secret", "Nobody is called bbo"),
            ("/msg secret", "Write it as"),
        ):
            tab.say(slip)
            expect(page.locator(".composer .problem")).to_contain_text(why)
            expect(tab.field).to_have_value(slip)
        tab.say("/me waves")
        expect(tab.message("spark-ori waves")).to_be_visible()
        tab.say("/etc/hosts is wrong")
        tab.say("/msg bob secret")
        expect(tab.title).to_have_text("spark-bob")
        self.assertEqual(self.from_ori(3)[1:], ["/etc/hosts is wrong", "secret"])
        heard = [chat.target for chat in self.heard.chats if "secret" in chat.text]
        self.assertEqual(heard, ["spark-bob"])

        tab.place("general").click()
        expect(tab.field).to_be_empty()
        tab.message("/etc/hosts").hover()
        tab.press("Delete message", tab.message("/etc/hosts"))
        tab.press("Delete")
        expect(tab.message("/etc/hosts")).to_have_count(0)

        tab.say("/join #dev")
        expect(tab.title).to_have_text("#dev")
        tab.press("Invite an agent or a person")
        page.keyboard.type("bob\n")
        expect(page.locator(".toast").last).to_contain_text("You invited spark-bob to #dev")
        invitations = call(self.bob.request, Message("INVITE", ()))
        self.assertIn("#dev", [line.params[1] for line in invitations])

    @in_browser
    def test_threads_have_their_own_names_counts_and_addresses(self, browser):
        self.says("[thread:auth] first", "[thread:auth] @ori look", "[thread:auth] third")
        self.says(*(f"line {number}" for number in range(700)), "[thread:auth] fourth")
        tab = browser.tab().open(self.link())
        page = tab.page
        expect(page.locator(".thread-link")).to_contain_text("3 replies")
        tab.press("Latest messages")
        expect(tab.place("general").locator(".badge")).to_have_count(0)
        expect(tab.place("auth").locator(".badge.urgent")).to_have_text("3")
        tab.place("auth").click()
        expect(tab.texts).to_have_text(["first", "@ori look", "third", "fourth"])
        expect(tab.place("auth").locator(".badge")).to_have_count(0)
        tab.field.fill("half a thought")
        page.reload()
        expect(tab.title).to_have_text("auth")
        expect(tab.field).to_have_value("half a thought")
        page.go_back()
        expect(tab.title).to_have_text("#general")
        expect(tab.field).to_be_empty()

        for text, name in (
            ("Größe prüfen bitte, links", "grosse-prufen-bitte"),
            ("Größe prüfen bitte, rechts", "grosse-prufen-bitte-2"),
        ):
            self.says(text)
            tab.message(text).hover()
            tab.press("Start a thread", tab.message(text))
            tab.press("Start thread")
            expect(tab.title).to_have_text(name)
            tab.say("on it")
            expect(tab.texts).to_have_text(["on it"])
            page.go_back()

    @in_browser
    def test_search_opens_the_very_message_and_history_goes_on_to_the_present(self, browser):
        weechat = call(self.spark.client, "carol", join="#general")
        call(weechat.ask, *(f"PRIVMSG #general :burst with word{n}x" for n in range(40)))
        self.says(*(f"line {number}." for number in range(330)))
        tab = browser.tab().open(self.link())
        page, options = tab.page, tab.page.get_by_role("option")
        tab.press("Search")
        page.keyboard.type("line")
        expect(options).to_have_count(100)
        tab.press("Show older matches")
        expect(options).to_have_count(200)
        field = page.get_by_label("Search all of your conversations")
        field.fill("word25x burst")
        field.press("Enter")
        expect(options).to_have_count(1)
        field.press("Enter")
        expect(page.locator(".found .rich")).to_have_text("burst with word25x")
        page.reload()
        expect(page.locator(".found")).to_be_in_viewport()
        self.says("said meanwhile")
        page.wait_for_function("""() => {
            document.querySelector(".feed .scroller").scrollBy(0, 2000);
            return document.querySelector(".latest").hidden;
        }""")
        expect(tab.message("said meanwhile")).to_be_in_viewport()
        expect(tab.texts.filter(has_text="line ")).to_have_count(330)

    @in_browser
    def test_pasted_code_is_one_block_with_the_same_bytes(self, browser):
        tab = browser.tab().open(self.link())
        plain = "import os\n\n# a *b*\ndef f(__x__):\n    y = 1\n\n    return y\n"
        nested = 'text\n```sh\nls\n```\n  "end"'
        for number, (fence, code) in enumerate((("```", plain), ("", plain), ("```", nested)), 1):
            tab.page.evaluate("code => navigator.clipboard.writeText(code)", code)
            tab.field.fill(fence)
            tab.field.press("Control+v")
            tab.field.press_sequentially(f"{fence}\n")
            blocks = tab.page.locator("figure.code")
            expect(blocks).to_have_count(number)
            tab.page.evaluate("navigator.clipboard.writeText('')")
            tab.press("Copy", blocks.last)
            expect(blocks.last).to_contain_text("Copied")
            self.assertEqual(tab.clipboard(), code)
