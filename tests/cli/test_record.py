"""``show``, ``diff`` and ``undo``, in a process of their own, for an agent on a linked server."""

import json
import os
import pty
import subprocess
import sys
from dataclasses import replace
from unittest import mock

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread

from culture.client import actions, work
from culture.client.connection import connect
from culture.client.registration import Login
from culture.config.mesh import Link
from culture.protocol.extensions import REPLY
from culture.protocol.steps import Changes, DiffReport, PlanItem, StepKind, StepState, packed
from culture.protocol.work import Kind, RequestReport, Spending, State, StepReport
from culture.testing.lines import PASSWORD
from culture.testing.waiting import wait_until
from tests.cli.subprocesses import culture
from tests.client.wire import Recorder
from tests.server.federation.case import DirectCase

COMMAND = [sys.executable, "-m", "culture", "agent"]
PATCH = b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-\xff\r\n+\x1b[2J\n"


class RecordTests(DirectCase):
    def machine(self, name, *arguments):
        with mock.patch("tests.server.federation.case.Link", own_link):
            return super().machine(name, *arguments)

    async def ask(self):
        """``thor-far`` is working on request 7, of ``spark-ori``, whose login the command has."""
        self.spark, thor = await self.link()
        ori = await self.person(self.spark, "ori")
        server = {"name": "spark", "host": "127.0.0.1", "port": self.spark.port}
        (self.root / "server.yaml").write_text(json.dumps({"server": server}))
        (self.root / "login.json").write_text(json.dumps({"account": "ori", "password": PASSWORD}))
        homes = dict.fromkeys(("XDG_RUNTIME_DIR", "HOME", "CULTURE_HOME"), str(self.root))
        self.enterContext(mock.patch.dict(os.environ, homes, clear=True))
        thor.add_account("far", agent=True)
        self.seen = Recorder()
        self.far = await connect(reactor, thor.endpoint(), Login("thor-far", PASSWORD), self.seen)
        self.addCleanup(self.far.close)
        await self.settle()
        await actions.join(self.far, "#ops")
        await self.do(ori, "PRIVMSG #ops :@thor-far build it")
        asked = await self.heard()
        self.asked = RequestReport(
            asked.msgid, 7, Kind.MENTION, "#ops", State.WORKING, 1, 1, "spark-ori"
        )
        await self.report(self.asked)

    def heard(self):
        return wait_until(reactor, lambda: self.seen.chats and self.seen.chats.pop(), "a message")

    async def report(self, record):
        await work.report(self.far, record)
        await self.settle()

    async def step(self, index, kind=StepKind.TOOL, state=StepState.DONE, **fields):
        await self.report(StepReport(self.asked.msgid, 1, index, kind, state, **fields))

    async def finish(self, **fields):
        await self.report(replace(self.asked, state=State.DONE, serial=2, **fields))

    async def test_the_timeline_of_a_dead_agent(self):
        await self.ask()
        await self.step(1, StepKind.PLAN, plan=(PlanItem("Build"),))
        await self.step(2, StepKind.APPROVAL, tool="Bash", text="make", by="spark-kim")
        fields = {"tool": "Bash", "text": "make", "output": "\x1b[2Jno\nrule", "characters": 5000}
        await self.step(3, state=StepState.FAILED, seconds=1.5, **fields)
        await self.step(4, StepKind.SPENDING, spent=Spending(1, 10, 5))
        await self.far.close()
        await self.settle()
        status, printed, errors = await culture("agent", "show", "far")
        self.assertEqual((status, errors), (0, ""))
        for text in (
            "unfinished: the agent is offline",
            "[ ] Build",
            "approval Bash: approved by spark-kim",
            "tool Bash: failed after 1.50 s\n      > make\n",
            "      | rule\n      (5,000 characters",
            "1 turn, 15 tokens",
        ):
            self.assertIn(text, printed)
        self.assertNotIn("\x1b", printed)
        shown = json.loads((await culture("agent", "show", "far", "7", "--json"))[1])
        self.assertEqual([step["index"] for step in shown["steps"]], [1, 2, 3, 4])
        self.assertIn("has no request 8", (await culture("agent", "show", "far", "8"))[2])
        status, _, errors = await culture("agent", "undo", "far")
        self.assertEqual(status, 1)
        self.assertIn("its files may have changed", errors)

    async def test_following_prints_each_step_once_across_a_lost_connection_and_ends(self):
        await self.ask()
        await self.step(1)
        command = [*COMMAND, "show", "far", "--follow", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.enterContext(subprocess.Popen(command, **pipes))
        self.addCleanup(process.kill)

        async def expect(*expected):
            row = json.loads(await deferToThread(process.stdout.readline))
            self.assertEqual((row["type"], row.get("index"), row["state"]), expected)

        await expect("request", None, "working")
        await expect("step", 1, "done")
        await self.step(2, state=StepState.RUNNING)
        await expect("step", 2, "running")
        self.spark.server.network.member_named("spark-ori").sessions[-1].link.close("Restarting")
        await self.step(2)
        await expect("step", 2, "done")
        await self.step(3, state=StepState.RUNNING)
        await expect("step", 3, "running")
        await self.finish()
        await expect("step", 3, "cut_off")
        await self.step(4, StepKind.CHANGES)
        await expect("step", 4, "done")
        await expect("request", None, "done")
        self.assertEqual(await deferToThread(process.wait, 20), 0)
        self.assertIn(b"trying again", process.stderr.read())

    async def test_a_diff_is_exact_in_a_pipe_and_harmless_on_a_terminal(self):
        await self.ask()
        await self.report(DiffReport(self.asked.msgid, 1, 1, 1, *packed(PATCH), masked=True))
        await self.finish(changes=Changes(1, 1, 1))
        command = [*COMMAND, "diff", "far"]
        done = await deferToThread(subprocess.run, command, capture_output=True, timeout=60)
        self.assertEqual(done.stdout, PATCH)
        self.assertIn(b"a secret is masked", done.stderr)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        await deferToThread(subprocess.run, command, stdout=terminal, stderr=terminal, check=True)
        self.assertIn("+\u241b[2J", os.read(screen, 4096).decode())
        self.assertIn("Changes: 1 file, +1 -1", (await culture("digest"))[1])

    async def test_without_a_diff_the_cause_is_given(self):
        await self.ask()
        await self.step(1, StepKind.CHANGES, StepState.FAILED, text="It is not a repository.")
        await self.finish()
        expected = "culture: request 7 has no diff: It is not a repository.\n"
        self.assertEqual(await culture("agent", "diff", "far"), (1, "", expected))

    async def test_undo_is_sent_as_the_chat_command(self):
        await self.ask()
        undoing = Deferred.fromCoroutine(culture("agent", "undo", "far", "7"))
        command = await self.heard()
        self.assertEqual(command.text, "!undo 7")
        await self.far.say("spark-ori", "Undone.", {REPLY: command.msgid}, notice=True)
        self.assertEqual(await undoing, (0, "Undone.\n", ""))


def own_link(*arguments, **settings):
    return Link(*arguments, **settings | {"trust": "own"})
