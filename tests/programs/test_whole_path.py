"""From a line on IRC, through the daemons and the real programs, and back."""

import json

from twisted.internet import reactor
from twisted.internet.defer import DeferredQueue
from twisted.web.resource import Resource
from twisted.web.server import Site

from culture.protocol.extensions import REPLY
from culture.testing.model import CallTool, Say, Shell, steps
from culture.testing.programs import claude
from culture.testing.rpc_programs import codex, opencode
from tests.programs.deployment import DeploymentCase


class Receiver(Resource):
    isLeaf = True

    def __init__(self):
        super().__init__()
        self.bodies = DeferredQueue()

    def render_POST(self, request):
        self.bodies.put(json.load(request.content))
        request.setHeader("connection", "close")
        return b""


class MentionTests(DeploymentCase):
    async def check_a_mention_writes_a_file(self, program):
        spark = self.spark
        spark.add_agent("a", program, steps(Shell("echo rowan > word.txt"), Say("Written.")))
        await spark.up()
        asked = await spark.ori.say("#general", "@a write the word")
        answer = await spark.hear("a", "Written.")
        self.assertEqual((answer.target, answer.tags[REPLY]), ("#general", asked.msgid))
        self.assertEqual((spark.directories["a"] / "word.txt").read_text(), "rowan\n")
        prompt = "[IRC @mention in #general] <spark-ori> @a write the word"
        self.assertIn(prompt, spark.models["a"].requests[-1].text)

    async def test_claude_runs_a_command_and_answers(self):
        await self.check_a_mention_writes_a_file(claude)

    async def test_opencode_runs_a_command_and_answers(self):
        await self.check_a_mention_writes_a_file(opencode)

    async def test_a_command_waits_for_approval_and_the_talk_outlives_the_daemon(self):
        spark = self.spark
        spark.add_agent("a", claude, steps(Shell("touch made"), Say("Made.")), permissions="ask")
        await spark.up()
        await spark.ori.say("spark-a", "The word is rowan.")
        await spark.hear("a", "Bash: touch made")
        self.assertFalse((spark.directories["a"] / "made").exists())
        [approval] = (await spark.status("a"))["approvals"]
        await spark.culture("agent", "approve", "a", approval["id"])
        await spark.hear("a", "Made.")
        self.assertTrue((spark.directories["a"] / "made").exists())

        await spark.culture("stop", "a")
        spark.models["a"].script = lambda request: Say(f"Recalled: {'rowan' in request.text}")
        await spark.ori.say("spark-a", "What is the word?")
        await spark.culture("start", "a")
        self.assertEqual((await spark.hear("a", "Recalled")).text, "Recalled: True")
        self.assertEqual([chat.text for chat in spark.seen.chats].count("Made."), 1)
        self.assertIn("2 done", await spark.culture("digest"))


class HandOverTests(DeploymentCase):
    async def test_claude_hands_work_to_codex_which_does_it_and_reports_back(self):
        def delegate(request):
            if request.results:
                return Say(f"The report: {request.results[0]}")
            return CallTool("irc_ask", {"target": "#general", "question": "@coder write the word"})

        spark = self.spark
        spark.add_agent("lead", claude, delegate)
        spark.add_agent("coder", codex, steps(Shell("echo rowan > word.txt"), Say("Written.")))
        await spark.up(poll_interval=0)
        await spark.ori.say("#general", "@lead have the word written")
        self.assertIn("<spark-coder> Written.", (await spark.hear("lead", "The report")).text)
        self.assertEqual((spark.directories["coder"] / "word.txt").read_text(), "rowan\n")
        self.assertIn("<spark-lead> @coder write the word", spark.models["coder"].requests[0].text)


class SupervisionTests(DeploymentCase):
    async def check_a_spiral_is_escalated(self, program):
        receiver = Receiver()
        port = reactor.listenTCP(0, Site(receiver, timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        spark = self.spark
        spark.add_agent("a", program, lambda request: Shell("cat missing.txt"))
        await spark.up(webhooks={"url": f"http://127.0.0.1:{port.getHost().port}/hook"})
        await spark.ori.say("#general", "@a show the file")
        alert = await spark.hear("a", "[agent_spiraling]")
        body = await receiver.bodies.get()
        await spark.ori.say("#general", "@a !stop")
        await spark.hear("a", "was stopped by spark-ori")

        self.assertEqual(alert.target, "#alerts")
        self.assertEqual((body["event"], body["agent"]), ("agent_spiraling", "spark-a"))
        last = [request for request in spark.models["a"].requests if request.tools][-1]
        self.assertEqual(last.text.count("[Supervisor whisper, private]"), 2)
        self.assertFalse(any("times in a row" in chat.text for chat in spark.seen.chats))

    async def test_claude_is_whispered_to_twice_and_then_a_person_is_called(self):
        await self.check_a_spiral_is_escalated(claude)

    async def test_so_is_a_program_that_cannot_be_steered(self):
        await self.check_a_spiral_is_escalated(opencode)
