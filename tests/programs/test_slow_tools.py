"""A person may take minutes to answer `ask`. The programs wait side by side, to save time."""

from twisted.trial.unittest import TestCase

from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.settings import ToolReply
from culture.testing import programs, rpc_programs
from culture.testing.contract.case import TOOL, RunnerCase
from culture.testing.model import CallTool, Say

PROGRAMS = [
    programs.claude,
    programs.copilot,
    rpc_programs.codex,
    rpc_programs.gemini,
    rpc_programs.opencode,
]
# MCP clients allow a tool a minute by default.
SLOW_SECONDS = 63


class Run(RunnerCase, TestCase):
    """One program's part in a test, which does the cleaning up."""

    async def ask(self, test, program):
        self.program, self.addCleanup = program, test.addCleanup
        self.setUp()
        await self.start_with_tool()
        self.host.tool_reply = None
        call = CallTool(TOOL.name, {"target": "#general", "text": "Which one?"})
        self.turn = self.begin("Ask.", call, Say("Heard."))
        await self.until(lambda: self.host.unanswered, f"{program.__name__} to call the tool")

    async def answer(self):
        name = self.program.__name__
        self.assertEqual(len(self.host.unanswered), 1, f"{name} gave up")
        self.host.unanswered.pop().callback(ToolReply("At long last."))
        self.assertEqual(await self.turn, TurnEnd(Outcome.COMPLETED, "Heard."), name)
        self.assertIn("At long last.", self.agent_requests()[-1].results[0], name)


class SlowToolTests(TestCase):
    timeout = 2 * RunnerCase.timeout

    async def test_every_program_waits_for_a_slow_tool(self):
        runs = [Run() for _ in PROGRAMS]
        for run, program in zip(runs, PROGRAMS, strict=True):
            await run.ask(self, program)
        await runs[-1].pause(SLOW_SECONDS)
        for run in runs:
            await run.answer()
