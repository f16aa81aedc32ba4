"""A screenshot goes from a browser on one server to each real program on another, and back."""

from twisted.internet import reactor

from culture.protocol.files import LINK
from culture.testing.model import CallTool, Picture, Say, steps
from culture.testing.pictures import png
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, gemini, opencode
from culture.testing.waiting import wait_until
from tests.programs.browser import call, in_browser
from tests.programs.deployment import Deployment, DeploymentCase, link_up
from tests.programs.test_console_files import COPY

PROGRAMS = (claude, codex, copilot, opencode, gemini)


class RoundTripTests(DeploymentCase):
    timeout = 900

    @in_browser
    def test_a_pasted_screenshot_is_seen_and_a_file_comes_back(self, browser):
        """One test for all, because most of its time goes in starting servers."""
        spark, thor = self.spark, Deployment("thor")
        self.addCleanup(thor.down)
        for program in PROGRAMS:
            script = steps(CallTool("irc_send_file", {"path": "report.bin"}), Say("Sent."))
            call(spark.add_agent, program.__name__, program, script)
        call(link_up, spark, thor)
        tab = browser.tab().open(call(thor.culture, "console").strip())
        for seed, name in enumerate(spark.models):
            report = png(200, 200, seed) + b"\r\n\0"
            (spark.directories[name] / "report.bin").write_bytes(report)
            tab.page.evaluate(COPY, list(png(40, 30, seed)))
            tab.field.press("Control+v")
            tab.say(f"@spark-{name} what is wrong here?")
            call(spark.hear, name, "Sent.")

            [pasted] = spark.home.root.glob(f"received/spark-{name}.*/*/image.png")
            asked = next(each for each in spark.models[name].requests if each.tools)
            self.assertEqual(asked.images, (Picture("image/png", pasted.read_bytes()),), name)
            self.assertIn(str(pasted), asked.text)

            def link(name=name):
                said = (chat.text for chat in thor.seen.chats if chat.sender == f"spark-{name}")
                return next(filter(None, map(LINK.search, said)), None)

            copy = thor.root / name
            found = call(wait_until, reactor, link, "the report's link")
            call(thor.culture, "file", "get", found["id"], "--output", str(copy))
            self.assertEqual(copy.read_bytes(), report, name)
        self.assertNotIn("Traceback", thor.logs())
