"""``culture agent attach``, with the real Claude Code in a real terminal."""

import json
import subprocess
import sys

from twisted.internet import reactor

from culture.testing.model import Say
from culture.testing.programs import claude
from culture.testing.requirements import require_program
from culture.testing.waiting import wait_until
from tests.programs.deployment import DeploymentCase

WORDS = ("damson", "medlar", "loquat")


def recite(request):
    known = [word for word in WORDS if word in request.text]
    return Say(f"Words: {'+'.join(known)}; asked: {request.prompt.split()[-1]}")


class AttachTests(DeploymentCase):
    def tmux(self, *words):
        command = [require_program("tmux"), "-S", self.spark.root / "tmux", "-f", "/dev/null"]
        return subprocess.run(
            [*command, *words], env=self.spark.environment, capture_output=True, text=True
        ).stdout

    async def see(self, text):
        try:
            await wait_until(reactor, lambda: text in self.tmux("capture-pane", "-p"), text, 90)
        except AssertionError as error:
            self.fail(f"{error}; the screen:\n{self.tmux('capture-pane', '-p')}")

    async def type_line(self, text):
        self.tmux("send-keys", "-l", text)
        await self.see(text)
        self.tmux("send-keys", "Enter")

    async def attach_and_say(self, word, last_answer):
        command = [sys.executable, "-m", "culture", "agent", "attach", "a"]
        self.tmux("new-session", "-d", "-x", "150", "-y", "60", *command)
        await self.see(last_answer)
        await self.type_line(f"Remember {word}")
        await self.see(f"asked: {word}")

    async def ask_and_be_held(self, question):
        spark = self.spark
        spark.seen.chats.clear()
        await spark.ori.say("#general", f"@a {question}")
        await spark.hear("a", "open in a terminal")
        self.assertFalse(any(question in each.text for each in spark.models["a"].requests))

    async def test_requests_wait_and_then_know_what_was_typed_however_the_terminal_ends(self):
        spark = self.spark
        self.addCleanup(self.tmux, "kill-server")
        spark.add_agent("a", claude, recite, channels=["#general"])
        # Someone who has used the program here before, and has answered its first questions.
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["scripted"]},
            "projects": {str(spark.directories["a"]): {"hasTrustDialogAccepted": True}},
        }
        (spark.root / "home-a" / ".claude.json").write_text(json.dumps(answered))
        await spark.up(poll_interval=0)
        await spark.ori.say("#general", "@a Remember damson")
        await spark.hear("a", "Words: damson;")

        await self.attach_and_say("medlar", "Words: damson;")
        await self.ask_and_be_held("first-question")
        await self.type_line("/exit")
        await spark.hear("a", "Words: damson+medlar;")

        await self.attach_and_say("loquat", "asked: first-question")
        await self.ask_and_be_held("second-question")
        self.tmux("kill-server")
        await spark.hear("a", "Words: damson+medlar+loquat;")
