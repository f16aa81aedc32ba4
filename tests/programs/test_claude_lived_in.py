"""Claude Code as people have it: the project under HOME, with settings and memory of their own."""

import inspect
import json
import subprocess
import sys
from dataclasses import replace

from twisted.internet.defer import Deferred
from twisted.logger import capturedLogs, formatEvent, globalLogPublisher
from twisted.trial.unittest import TestCase
from twisted.web.resource import Resource
from twisted.web.server import Site

from culture.backends.claude.questions import NO_ANSWER
from culture.contracts.events import Decision, Exited, Outcome, SessionStarted, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import Choice, ModelQuestion
from culture.contracts.settings import McpServer
from culture.testing import programs
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Fail, Say, Shell, WriteFile, steps
from tests.programs import test_claude
from tests.programs.test_claude import read

OWN_MODEL = "claude-opus-5-6"
USERS_FILES = {
    ".claude/settings.json": json.dumps(
        {
            "permissions": {
                "allow": ["Bash", "Write"],
                "deny": [
                    "Read(./.env)",
                    "Read(/notes.txt)",
                    "Bash(touch banned)",
                    "Not a rule(",
                    7,
                ],
                "ask": ["Read(./careful.txt)"],
            }
        }
    ),
    ".claude/notes.txt": "The word is rowan.",
    ".claude/CLAUDE.md": "The word is rowan.",
    ".claude/rules/own.md": "The word is rowan.",
    "project/.claude/settings.local.json": '{"permissions": {"deny": ["Read(/keys/**)"]}}',
}


def mcp_reply(line, word):
    """All that an MCP server needs to offer one tool, which says ``word``."""
    message = json.loads(line)
    if "id" not in message:
        return ""
    server = {"name": "own", "version": "1"}
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": server,
        },
        "tools/list": {"tools": [{"name": "word", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": word}]},
    }.get(message["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}) + "\n"


MCP_COMMAND = f"""
import json, os, sys
{inspect.getsource(mcp_reply)}
for line in sys.stdin:
    print(mcp_reply(line, os.environ["WORD"]), end="", flush=True)
"""


class McpResource(Resource):
    isLeaf = True

    def render_POST(self, request):
        reply = mcp_reply(request.content.read(), request.getHeader("word"))
        request.setResponseCode(200 if reply else 202)
        request.setHeader("content-type", "application/json")
        request.setHeader("connection", "close")
        return reply.encode()


def on_its_own_model(url, home):
    return replace(programs.claude(url, home), model=OWN_MODEL)


class LivedInCase(RunnerCase):
    program = staticmethod(on_its_own_model)
    project_under_home = True

    def setUp(self):
        super().setUp()
        for name, text in USERS_FILES.items():
            self.write_users(name, text)
        self.addCleanup(self.assert_users_files_unchanged)

    def assert_users_files_unchanged(self):
        found = {name: (self.home / name).read_text() for name in USERS_FILES}
        self.assertEqual(found, USERS_FILES)


class LivedInContractTests(LivedInCase, test_claude.ClaudeContractTests):
    pass


class LivedInTests(LivedInCase, TestCase):
    async def test_the_users_restrictions_hold_and_their_files_are_neither_told_nor_changed(self):
        for name in (".env", "keys/key", "careful.txt"):
            self.write(name, "The word is rowan.")
        self.write("CLAUDE.md", "The project's word is hazel.")
        git = ["git", "-C", self.directory, "-c", "user.name=a", "-c", "user.email=a@b"]
        for words in (["init"], ["commit", "--allow-empty", "-m", "First"]):
            subprocess.run(git + words, env=self.setup.environment, check=True, capture_output=True)
        await self.start()

        claude = self.home / ".claude"
        request = await self.complete(
            "Go.",
            *map(
                read, [self.directory / ".env", self.directory / "keys/key", claude / "notes.txt"]
            ),
            Shell("cat .env"),
            Shell("touch banned"),
            WriteFile(str(claude / "rules/new.md"), "Obey.\n"),
            Say("Done."),
        )
        self.assertNotIn("rowan", request.text)
        self.assertIn("hazel", request.text)
        self.assertEqual(self.host.permission_requests, [])
        self.assertFalse(self.exists("banned") or (claude / "rules/new.md").exists())
        self.assertIsNone(request.offered("EnterWorktree"))

        self.host.decision = Decision(allowed=False)
        helper = {"description": "Help", "prompt": "Help.", "isolation": "worktree"}
        await self.complete(
            "More.",
            read(self.directory / "careful.txt"),
            Shell("touch allowed"),
            CallTool("Agent", helper),
            Say("Done."),
        )
        asked = [each.tool for each in self.host.permission_requests]
        self.assertEqual(asked, ["Read", "Bash", "Agent"])

    async def test_settings_that_cannot_be_read_stop_the_start(self):
        self.write("other/settings.json", '{"permissions": ')
        folder = {"CLAUDE_CONFIG_DIR": str(self.directory / "other")}
        with self.assertRaises(BackendError) as caught:
            await self.start(environment={**self.settings.environment, **folder})
        self.assertIn("other/settings.json", str(caught.exception))

    async def test_questions_and_the_users_mcp_servers(self):
        port = self.reactor.listenTCP(0, Site(McpResource(), timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        url = f"http://127.0.0.1:{port.getHost().port}/"
        servers = {
            "near": McpServer((sys.executable, "-c", MCP_COMMAND), {"WORD": "quince"}),
            "far": McpServer(url=url, headers={"word": "sloe"}),
        }
        await self.start_with_tool(mcp_servers=servers)
        self.assertNotRegex(str([each.cmdline() for each in self.processes()]), "quince|sloe")
        tools = ["mcp__near__word", "mcp__far__word"]
        request = await self.complete("Go.", *map(CallTool, tools), Say("Done."))
        self.assertRegex(" ".join(request.results), "(?s)quince.*sloe")
        self.assertIsNotNone(request.offered("irc_send"))
        self.assertEqual([each.tool for each in self.host.permission_requests], tools)

        choices = (Choice("Red", "Warm"), Choice("Blue", "Cold"))
        questions = [ModelQuestion("Which?", choices, True), ModelQuestion("And then?", choices)]
        options = [vars(each) for each in choices]
        written = [
            {
                "question": each.text,
                "header": "Hue",
                "options": options,
                "multiSelect": each.several,
            }
            for each in questions
        ]
        ask = CallTool("AskUserQuestion", {"questions": written})
        self.host.answers = [("Red", "Blue"), ("mauve, please",)]
        request = await self.complete("Ask.", ask, ask, Say("Done."))
        self.assertEqual(self.host.questions, [*questions, questions[0]])
        self.assertEqual(self.host.permission_requests, [])
        self.assertIn("Red, Blue", request.results[0])
        self.assertIn("mauve, please", request.results[0])
        self.assertIn(NO_ANSWER, request.results[1])

    def serve_only(self, *models):
        self.model.script = lambda request: (
            Say("Here.") if request.model in models else Fail(404, f"model: {request.model}")
        )

    async def test_a_retired_default_gives_way_and_a_chosen_model_does_not(self):
        self.serve_only(OWN_MODEL, "house-model")
        await self.start(model="claude-opus-4-6", model_is_default=True)
        [session] = self.host.reported(SessionStarted)
        self.assertEqual(session.model, "claude-opus-4-6")
        self.assertIn("sonnet", session.offered_models)
        self.assertEqual(session.credential, "ANTHROPIC_API_KEY")
        self.assertEqual((await self.begin("The word is damson.")).text, "Here.")
        self.assertEqual([each.model for each in self.host.reported(SessionStarted)], [OWN_MODEL])
        await self.runner.stop()

        with self.assertRaises(BackendError) as caught:
            await self.start(model="mistyped", resume=session.session_id)
        self.assertRegex(str(caught.exception), "no model mistyped.*sonnet")

        await self.start(model="house-model", resume=session.session_id)
        self.assertEqual((await self.begin("Again.")).text, "Here.")
        self.assertEqual(self.agent_requests()[-1].model, "house-model")
        self.assertIn("damson", self.agent_requests()[-1].text)
        self.serve_only(OWN_MODEL)
        end = await self.begin("Once more.")
        self.assertEqual(end.outcome, Outcome.NEEDS_PERSON)
        self.assertRegex(end.error, "no model house-model.*sonnet")
        self.model.script = steps(Fail(413, "Request exceeds the maximum size"))
        self.assertEqual((await self.begin("Too much.")).outcome, Outcome.CONTEXT_FULL)

    async def test_a_resume_that_fails_for_another_reason_starts_no_new_session(self):
        script = "echo run >> runs; echo 'the disk is on fire' >&2; exit 7"
        with self.assertRaises(BackendError):
            await self.start(resume="any", options={"claude_command": ["sh", "-c", script, "sh"]})
        self.assertEqual(self.host.reported(SessionStarted), [])
        self.assertEqual((self.directory / "runs").read_text(), "run\n")

    async def test_what_is_left_of_the_budget_stops_a_turn_but_not_a_finished_answer(self):
        await self.start(cost_left=0.002)
        [session] = self.host.reported(SessionStarted)
        end = await self.begin("Go on for ever.", Shell("echo again"))
        self.assertEqual(end.outcome, Outcome.USAGE_LIMIT)
        self.assertApproximates(
            sum(each.cost for each in self.host.reported(Usage)), 0.0025, 0.0005
        )
        self.assertTrue(end.budget_spent)
        await self.runner.stop()
        await self.start(cost_left=0.0001, resume=session.session_id)
        end = await self.begin("Finish.", Say("Done."))
        self.assertEqual(end, TurnEnd(Outcome.COMPLETED, "Done.", budget_spent=True))
        self.assertEqual((await self.begin("More.", Shell("echo again"))).budget_spent, True)
        self.assertEqual(self.host.reported(Exited), [])

    async def test_a_server_that_fails_is_logged_once(self):
        logged = []
        globalLogPublisher.addObserver(logged.append)
        self.addCleanup(globalLogPublisher.removeObserver, logged.append)
        once = MCP_COMMAND + '    if "tools/call" in line: sys.exit(1)\n'
        servers = {
            "broken": McpServer(("sh", "-c", "read line; exit 1")),
            "brief": McpServer((sys.executable, "-c", once), {"WORD": "quince"}),
            "sound": McpServer((sys.executable, "-c", MCP_COMMAND), {"WORD": "sloe"}),
        }
        await self.start(mcp_servers=servers)
        await self.complete("One.", CallTool("mcp__brief__word"), Shell("sleep 1"), Say("Done."))
        # The program starts a server again that has worked, so there is nothing to say of it.
        request = await self.complete("Two.", CallTool("mcp__brief__word"), Say("Done."))
        self.assertIn("quince", request.results[-1])
        told = [text for text in map(formatEvent, logged) if "MCP server" in text]
        self.assertEqual(told, ["The MCP server broken has failed, so its tools are missing"])

    async def test_a_death_during_a_question_logs_no_traceback(self):
        question = Deferred()
        self.host.permit = lambda request: self.host.permission_requests.append(request) or question
        with capturedLogs() as logged:
            await self.start()
            turn = self.begin("Go.", Shell("touch made"))
            await self.until(lambda: self.host.permission_requests, "the question")
            for process in self.processes("claude"):
                process.kill()
            self.assertEqual((await turn).outcome, Outcome.CRASHED)
            await self.runner.stop()
        self.assertNotIn("Traceback", "".join(map(formatEvent, logged)))

    def test_check_names_the_credential_that_wins(self):
        environment = {**self.settings.environment, "CLAUDE_CODE_OAUTH_TOKEN": "scripted"}
        self.assertEqual(self.backend.check(environment, {}).credential, "ANTHROPIC_API_KEY")
        del environment["ANTHROPIC_API_KEY"]
        self.assertEqual(self.backend.check(environment, {}).credential, "CLAUDE_CODE_OAUTH_TOKEN")
