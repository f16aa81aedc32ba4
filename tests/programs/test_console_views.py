"""Every view of the console, light and dark, on a desktop and on a phone."""

import subprocess

from playwright.sync_api import expect

from culture.testing.model import Say, Shell, steps
from culture.testing.programs import claude
from culture.testing.requirements import require_axe
from tests.programs.browser import PHONE, call, in_browser
from tests.programs.deployment import DeploymentCase
from tests.programs.looks import DESKTOP, faults_of

LONG = "keeper_of_the_release_notes_and_changelog"
FUNCTION = "def delay(attempt):\n    return min(2**attempt, 60)  # seconds\n"
ANSWER = f"It never backed off. Now it does:\n\n```python\n{FUNCTION}```"


class ViewTests(DeploymentCase):
    def work(self):
        """Leave a request done, a task ready, and an approval open."""
        spark = self.spark
        mend = steps(Shell(f"printf '{FUNCTION}' > retry.py"), Say(ANSWER))
        call(spark.add_agent, "claude", claude, mend, check="true", permissions="allow")
        push = steps(Shell("git push origin fix/webhook-backoff"), Say("Pushed."))
        call(spark.add_agent, LONG, claude, push, permissions="ask")
        project = spark.directories["claude"]
        (project / "retry.py").write_text("def delay(attempt):\n    return 0\n")
        git = ["git", "-c", "user.name=Ori", "-c", "user.email=ori@example.com"]
        for words in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
            subprocess.run(
                git + words, cwd=project, env=spark.environment, check=True, capture_output=True
            )
        call(spark.up, poll_interval=0)
        self.asked = call(spark.ori.say, "#general", "@claude why do webhooks fail under load?")
        call(spark.hear, "claude", "never backed off")
        call(spark.culture, "task", "add", "--to", "claude", "Make webhooks back off")
        call(spark.ori.say, "#general", f"@{LONG} push the branch")
        call(spark.hear, LONG, "git push")

    def views(self, tab, is_phone):
        """Show each view in turn, and yield its name."""
        page, link = tab.page, call(self.spark.culture, "console").strip()
        address = link.partition("#")[0]
        page.goto(address)
        expect(page.get_by_label("Password")).to_be_visible()
        yield "login"
        page.goto("about:blank")
        tab.open(link)
        expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
        expect(page.locator("figure.code .keyword").first).to_be_attached()
        yield "channel"
        tab.field.press_sequentially("@")
        expect(page.get_by_role("option").first).to_be_visible()
        yield "mentions"
        tab.field.fill("")
        drawers = {"sidebar": "Conversations", "agents": "Show or hide agents"} if is_phone else {}
        for name, label in (drawers | {"details": "About this channel"}).items():
            tab.press(label)
            yield name
            page.keyboard.press("Escape")
        for name, key in {"switcher": "Control+k", "search": "Control+/"}.items():
            page.keyboard.press(key)
            page.keyboard.type("webhooks" if name == "search" else "a")
            expect(page.get_by_role("option").first).to_be_visible()
            yield name
            page.keyboard.press("Escape")
        for name, (fragment, text) in self.pages().items():
            page.goto(f"{address}#/{fragment}")
            expect(
                page.locator("main").get_by_text(text).locator("visible=true").first
            ).to_be_visible()
            yield name
        page.goto(f"{address}#/chat?in=%23elsewhere")
        expect(page.locator(".toast")).to_contain_text("You are not in #elsewhere.")
        if is_phone:
            tab.press("Show or hide agents")
            toast, panel = (page.locator(it).bounding_box() for it in (".toast", "aside.agents"))
            self.assertGreaterEqual(toast["y"] + 0.5, panel["y"] + panel["height"])
        yield "toast"

    def pages(self):
        """Each view that has an address, with some text that it shows once it has loaded."""
        return {
            "direct": (f"chat?in=spark-{LONG}", LONG),
            "thread": ("chat?in=%23general&thread=release", "release"),
            "digest": ("digest", "why do webhooks fail"),
            "record": ("request?agent=spark-claude&number=1", "retry.py"),
            "diff": (f"diff?agent=spark-claude&msgid={self.asked.msgid}", "attempt"),
            "tasks": ("tasks", "Make webhooks back off"),
            "task": ("task?server=spark&number=1", "Accept"),
        }

    @in_browser
    def test_every_view_passes_axe_and_fits_a_phone(self, browser):
        axe = require_axe().read_text()
        self.work()
        faults = {}
        for device, options in {"desktop": DESKTOP, "phone": PHONE}.items():
            tab = browser.tab(**options)
            page = tab.page
            for view in self.views(tab, device == "phone"):
                faults = faults_of(page, axe, view, device) | faults
            page.close()
        if faults:
            self.fail("\n".join(f"{name}: {fault}" for fault, name in faults.items()))
