"""The console's main flows in Firefox, with the real daemons and Claude Code."""

from twisted.internet.threads import deferToThread

from culture.testing.model import Say, Shell, steps
from culture.testing.programs import claude
from culture.testing.requirements import require_program
from tests.programs import firefox
from tests.programs.browser import call
from tests.programs.deployment import DeploymentCase
from tests.programs.firefox import ENTER, TAB


class FirefoxTests(DeploymentCase):
    def test_a_person_logs_in_writes_approves_searches_and_reads_the_digest(self):
        return deferToThread(self.browse, require_program("firefox-esr"))

    def browse(self, program):
        script = steps(Shell("touch made"), Say("Made it:\n\n```python\nreturn 1\n```"))
        call(self.spark.add_agent, "a", claude, script, permissions="ask")
        call(self.spark.up, poll_interval=0)
        link = call(self.spark.culture, "console").strip()
        made = self.spark.directories["a"] / "made"
        with firefox.running(program) as page:
            page.open(link)
            page.find(".bar h1", "#general")
            page.type(".composer textarea", f"a **bold** heron{ENTER}")
            page.find(".message:not(.draft) .rich strong", "bold")

            page.find("aside.agents", "Idle")
            page.type(".composer textarea", f"@a{TAB}make the file{ENTER}")
            page.find(".message:not(.draft)", "@spark-a make the file")
            page.find(".approval", "touch made")
            self.assertFalse(made.exists())
            page.click(".approval button", "Approve")
            page.find("figure.code .keyword", "return")
            page.find(".request", "Done")
            self.assertTrue(made.exists())

            page.click(".sidebar .place", "Digest")
            page.find(".bar h1", "Digest")
            page.find(".digest", "1 done")

            page.click(".bar [aria-label=Search]")
            page.type("dialog input", "heron")
            page.click("dialog .hit", "heron")
            page.find(".bar h1", "#general")
            page.find(".message", "heron")
