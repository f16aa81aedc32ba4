"""`culture agent attach`, in tmux, with the real Codex."""

import subprocess
import sys

from twisted.internet import reactor

from culture.testing.model import Say
from culture.testing.requirements import require_program
from culture.testing.waiting import wait_until
from tests.programs.deployment import DeploymentCase
from tests.programs.test_codex_lived_in import lived_in_codex


def recall(request):
    return Say("Known: " + " ".join(word for word in ("larch", "hazel") if word in request.text))


class AttachTests(DeploymentCase):
    def tmux(self, *words):
        program = require_program("tmux", "apt-get install tmux")
        return subprocess.run(
            [program, "-f", "/dev/null", "-S", self.spark.root / "tmux", *words],
            env=self.spark.environment,
            cwd=self.spark.root,
            capture_output=True,
            text=True,
            timeout=30,
        ).stdout

    async def see(self, *texts):
        def find():
            screen = self.tmux("capture-pane", "-p")
            return next((text for text in texts if text in screen), None)

        try:
            return await wait_until(reactor, find, f"{texts} on the screen", timeout=60)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.tmux('capture-pane', '-p')}") from None

    async def test_a_request_waits_and_then_the_agent_knows_what_the_person_typed(self):
        spark = self.spark
        spark.add_agent("a", lived_in_codex, recall)
        await spark.up()
        await spark.ori.say("#general", "@a the first word is larch")
        await spark.hear("a", "Known: larch")

        self.addCleanup(self.tmux, "kill-server")
        attach = [sys.executable, "-m", "culture", "agent", "attach", "a"]
        keep = [";", "set-option", "remain-on-exit", "on"]
        self.tmux("new-session", "-d", "-x", "120", "-y", "50", *attach, *keep)
        if await self.see("Known: larch", "Trust") == "Trust":
            self.tmux("send-keys", "Enter")
            await self.see("Known: larch")
        await spark.ori.say("#general", "@a which words do you know?")
        await spark.hear("a", "terminal")

        self.tmux("send-keys", "-l", "The second word is hazel.")
        await self.see("is hazel.")
        await wait_until(
            reactor,
            lambda: (
                self.tmux("send-keys", "Enter") or "larch hazel" in self.tmux("capture-pane", "-p")
            ),
            "the answer in the terminal",
            timeout=60,
        )
        self.assertFalse(any("which words" in each.text for each in spark.models["a"].requests))
        self.tmux("kill-server")
        await spark.hear("a", "Known: larch hazel")
