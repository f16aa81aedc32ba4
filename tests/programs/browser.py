"""The console in a real Chromium, driven by Playwright."""

import re
from functools import wraps

from playwright.sync_api import expect, sync_playwright
from twisted.internet import reactor
from twisted.internet.defer import maybeDeferred
from twisted.internet.threads import blockingCallFromThread, deferToThread
from twisted.trial.unittest import TestCase

from culture.testing.requirements import require_program

PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


def launch(playwright, chromium):
    nowhere_else = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(executable_path=chromium, args=[nowhere_else])


def in_browser(test):
    """Run a test in a thread, with a `Browser`. It reaches the reactor through `call`."""

    def browse(case, chromium):
        expect.set_options(timeout=PATIENCE_MS)
        with sync_playwright() as playwright:
            browser = Browser(launch(playwright, chromium))
            test(case, browser)
            case.assertEqual(browser.faults, [])

    @wraps(test)
    def run(case):
        # A synchronous case would pass without waiting for the thread.
        case.assertIsInstance(case, TestCase)
        return deferToThread(browse, case, require_program("chromium"))

    del run.__wrapped__  # Or pytest takes the browser for a fixture.
    return run


def call(function, *args, **kwargs):
    return blockingCallFromThread(reactor, maybeDeferred, function, *args, **kwargs)


def link_to(local, account):
    """A login link for a `LocalServer`."""
    server = local.server
    token = call(lambda: server.tokens.issue(server.accounts.find(account), once=True))
    return f"http://127.0.0.1:{local.http_port}/#account={account}&token={token}"


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.faults = []  # Uncaught errors, and breaches of the content security policy.

    def tab(self, **options):
        """One that shares nothing with any other."""
        context = self._chromium.new_context(
            permissions=["clipboard-read", "clipboard-write"], **options
        )
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on(
            "console",
            lambda line: "Content Security" in line.text and self.faults.append(line.text),
        )
        return Tab(page)


class Tab:
    def __init__(self, page):
        self.page = page
        self.field = page.get_by_role("textbox", name="Message")
        self.title = page.locator(".bar h1")
        self.texts = page.locator(".message:not(.draft) .rich")

    def open(self, url, title="#general"):
        self.page.goto(url)
        expect(self.title).to_have_text(title)
        return self

    def say(self, text):
        self.field.fill(text)
        self.press("Send")

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def message(self, text):
        return self.page.locator(
            ".message:not(.draft)", has=self.page.locator(".body", has_text=text)
        )

    def place(self, name):
        named = self.page.locator(".name", has_text=re.compile(f"^{re.escape(name)}$"))
        return self.page.locator(".sidebar .place", has=named)

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")
