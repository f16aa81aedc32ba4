"""The steps that each program takes in its own way: plans, reads, MCP tools and subagents."""

import base64
import json
import sys

from twisted.trial.unittest import TestCase

from culture.contracts.events import Plan, PlanItem, Progress, SessionStarted, ToolCall, ToolResult
from culture.contracts.settings import McpServer
from culture.testing import programs, rpc_programs
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell, steps
from tests.backends.acp.lived_in import SERVER
from tests.programs.test_codex_lived_in import lived_in_codex

ITEMS = [("Read", "completed"), ("Write 日本語", "in_progress"), ("Test", "pending")]
PLAN = Plan(tuple(PlanItem(text, Progress(status)) for text, status in ITEMS))
SUBTASK = "The subagent's task."
DOT = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


class Steps(RunnerCase):
    """A subclass gives the calls of its program."""

    mcp_tool = "pick"
    reads_all_output = True
    delegation = ()

    async def test_its_own_kinds_of_step_are_reported(self):
        self.write("note.txt", "The word is rowan.\n")
        server = McpServer((sys.executable, "-S", "-c", SERVER), {"FRUIT": "bergamot"})
        await self.start(mcp_servers={"orchard": server})
        [self.session] = self.host.reported(SessionStarted)

        await self.complete("Plan.", *self.planning, Say("Planned."))
        self.assertEqual(self.host.reported(Plan)[-1], PLAN)

        await self.complete("Read.", self.reading(str(self.directory / "note.txt")), Say("Read."))
        self.assertIn("rowan", self.result_of("note.txt").output)
        self.assertEqual(self.host.reported(Plan), [])

        await self.complete("Search.", Shell("grep hazel note.txt"), Say("None."))
        self.assertTrue(self.result_of("grep hazel").failed)

        if self.reads_all_output:
            await self.complete("Count.", Shell("touch long; seq 40000"), Say("Counted."))
            self.assertIn("39999\n40000", self.result_of("seq").output)

        for kind in ("citrus", "sour", "green"):  # OpenCode sends its updates in either order.
            await self.complete("Ask.", CallTool(self.mcp_tool, {"kind": kind}), Say("Asked."))
            self.assertIn("bergamot", self.result_of(kind).output)
            [request] = self.host.permission_requests
            self.assertIn(kind, request.detail)

        if self.delegation:
            await self.check_a_subagents_calls_are_reported()
        await self.check_more()

    async def check_a_subagents_calls_are_reported(self):
        child = steps(Shell("touch sub; echo sub-$((3 * 3))"), Say("Subagent done."))

        def script(request):
            if SUBTASK in request.prompt:
                return child(request)
            return Say("Handed over.") if "Subagent done." in request.text else self.parent(request)

        self.play(script)
        await self.begin("Hand it over.")
        self.assertFalse(self.result_of(SUBTASK).failed)
        self.assertIn("sub-9", self.result_of("touch sub").output)
        self.assertTrue(any("Subagent done." in r.output for r in self.host.reported(ToolResult)))

    def parent(self, request):
        return self.delegation

    async def check_more(self):
        pass

    def result_of(self, detail):
        """The one result of the one call that has this in its detail."""
        [call] = [call for call in self.host.reported(ToolCall) if detail in call.detail]
        [result] = [each for each in self.host.reported(ToolResult) if each.call_id == call.call_id]
        return result


def update_task(number, **changes):
    return CallTool("TaskUpdate", {"taskId": str(number), **changes})


class ClaudeTests(Steps, TestCase):
    program = staticmethod(programs.claude)
    load = CallTool("ToolSearch", {"query": "select:TaskCreate,TaskUpdate"})
    planning = (
        load,
        *(CallTool("TaskCreate", {"subject": text, "description": "Do it."}) for text, _ in ITEMS),
        update_task(1, status="completed"),
        update_task(2, status="in_progress"),
        update_task(9, status="completed"),
    )
    delegation = CallTool("Agent", {"description": "Help", "prompt": SUBTASK})

    def reading(self, path):
        return CallTool("Read", {"file_path": path})

    async def check_more(self):
        # Its file holds only the first 64 MB, whose end is not the output's.
        await self.complete("Flood.", Shell("touch f; yes word | head -c 70000000"), Say("Done."))
        self.assertNotIn("The output ends", self.result_of("yes").output)

        await self.runner.stop()
        await self.start(resume=self.session.session_id)
        changes = update_task(1, status="deleted"), update_task(3, subject="Ship")
        await self.complete("Go on.", self.load, *changes, Say("Changed."))
        self.assertEqual(self.host.reported(Plan)[-1], Plan((PLAN.items[1], PlanItem("Ship"))))


class CodexTests(Steps, TestCase):
    program = staticmethod(rpc_programs.codex)
    planning = (CallTool("update_plan", {"plan": [{"step": t, "status": s} for t, s in ITEMS]}),)
    delegation = CallTool("spawn_agent", {"message": SUBTASK})

    def reading(self, path):
        return Shell(f"cat {path}")

    def parent(self, request):
        if not request.results:
            return self.delegation
        return CallTool("wait_agent", {"targets": [json.loads(request.results[0])["agent_id"]]})

    async def check_more(self):
        (self.directory / "dot.gif").write_bytes(DOT)
        await self.complete("Look.", CallTool("view_image", {"path": "dot.gif"}), Say("Seen."))
        self.assertFalse(self.result_of("dot.gif").failed)


class CodexOwnModelTests(CodexTests):
    """This model calls its tools from JavaScript."""

    program = staticmethod(lived_in_codex)
    project_under_home = True
    mcp_tool = "mcp__orchard__pick"
    delegation = ()


class CopilotTests(Steps, TestCase):
    program = staticmethod(programs.copilot)
    planning = tuple(
        CallTool("sql", {"description": "Plan", "query": query})
        for query in [
            "INSERT INTO todos (id, title) VALUES ('c', 'Read'), ('b', 'Write 日本語')",
            "INSERT INTO todos (id, title) VALUES ('a', 'Test')",
            "UPDATE todos SET status = 'done' WHERE id = 'c'",
            "UPDATE todos SET status = 'in_progress' WHERE id = 'b'",
        ]
    )
    delegation = CallTool(
        "task",
        {"description": "Help", "prompt": SUBTASK, "agent_type": "general-purpose", "name": "aide"},
    )

    def reading(self, path):
        return CallTool("view", {"path": path})


class OpenCodeTests(Steps, TestCase):
    program = staticmethod(rpc_programs.opencode)
    reads_all_output = False  # On a busy machine, it may lose the end of a burst.
    todos = [*ITEMS, ("Given up", "cancelled")]
    planning = (
        CallTool(
            "todowrite",
            {"todos": [{"content": t, "status": s, "priority": "high"} for t, s in todos]},
        ),
    )

    def reading(self, path):
        return CallTool("read", {"filePath": path})
