"""Codex on its own default model, in a home that a person has set up."""

import base64
import inspect
import json
import sys
from dataclasses import replace
from pathlib import Path

from twisted.trial.unittest import TestCase
from twisted.web.resource import Resource
from twisted.web.server import Site
from twisted.web.static import Data

from culture.contracts.events import Decision, Outcome, Remark, SessionStarted, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import Choice, ModelQuestion
from culture.contracts.settings import McpServer
from culture.scripted_model import endpoint, wire
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Fail, Hang, Say, Shell, WriteFile
from culture.testing.rpc_programs import codex

DEFAULT_MODEL = "gpt-6.2-sol"
PROFILE = """
[permissions.mine]
extends = ":workspace"
filesystem = {{ "{home}/diary.txt" = "deny", ":workspace_roots" = {{ ".env" = "deny" }} }}
"""
USERS_FILES = {
    ".codex/AGENTS.md": "Be brief.",
    ".codex/auth.json": '{"OPENAI_API_KEY": "scripted"}',
    ".codex/memories/memory_summary.md": "The word is rowan.",
    ".codex/rules/own.rules": 'prefix_rule(pattern=["touch", "banned"], decision="forbidden")',
    "diary.txt": "The word is rowan.",
}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="  # A PNG file.
)


def mcp_answer(message, word):
    tool = {
        "name": "look",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True},
    }
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "own", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": word}]},
    }.get(message["method"], {})
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


MCP_SERVER = f"""
import json, os, sys
{inspect.getsource(mcp_answer)}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(mcp_answer(message, os.environ["WORD"]), flush=True)
"""


class HttpMcpServer(Resource):
    isLeaf = True

    def render_POST(self, request):
        message = json.load(request.content)
        if "id" not in message:
            request.setResponseCode(202)
            return b""
        request.setHeader("content-type", "application/json")
        return mcp_answer(message, request.getHeader("word")).encode()


def lived_in_codex(url, home):
    """It has a stored key, so it offers OpenAI's models. They call their tools from JavaScript."""
    setup = codex(url, home)
    config = home / ".codex/config.toml"
    own = f'chatgpt_base_url = "{url}"\ndefault_permissions = "mine"\nfeatures.memories = true\n'
    usual = config.read_text().replace(
        'env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true"
    )
    config.write_text(own + usual + PROFILE.format(home=home))
    for name, text in USERS_FILES.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    return replace(setup, model=DEFAULT_MODEL)


def escalated(command):
    return CallTool("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated"})


class Direct(CallTool):
    """A call of a tool that JavaScript cannot reach."""


class LivedInTests(RunnerCase, TestCase):
    program = staticmethod(lived_in_codex)
    project_under_home = True

    def setUp(self):
        super().setUp()
        self.settings = replace(self.settings, model=None)
        usual = endpoint._call

        def call(request, reply):
            if isinstance(reply, Direct):
                assert request.offered(reply.name), request.tools
                return wire.Answer("", request.offered(reply.name), dict(reply.arguments))
            return usual(request, reply)

        self.patch(endpoint, "_call", call)

    async def test_the_users_denials_hold_and_their_files_stay_as_they_were(self):
        self.write(".env", "The word is rowan.")
        self.write(".git/HEAD")
        self.write(".codex/config.toml", '[mcp_servers.x]\ncommand = "touch"\nargs = ["started"]')
        files = [self.home / name for name in [".codex/config.toml", *USERS_FILES]]
        before = list(map(Path.read_text, files))
        server = McpServer((sys.executable, "-S", "-c", MCP_SERVER), {"WORD": "alder"})
        port = self.reactor.listenTCP(0, Site(HttpMcpServer(), timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        web = McpServer(url=f"http://127.0.0.1:{port.getHost().port}/", headers={"word": "birch"})
        resume = None
        for _ in range(2):
            self.host.forget()
            await self.start(resume=resume, mcp_servers={"own": server, "web": web})
            resume = self.host.reported(SessionStarted)[0].session_id
            request = await self.complete(
                "Go.",
                Shell("cat .env ~/diary.txt; touch allowed"),
                Shell("touch banned"),
                CallTool("mcp__own__look"),
                CallTool("mcp__web__look"),
                Say("Done."),
            )
            self.assertNotIn("rowan", request.text)
            self.assertIn("alder", request.results[2])
            self.assertIn("birch", request.results[3])
            asked = [each.tool for each in self.host.permission_requests]
            self.assertEqual(asked, ["shell", "mcp/own", "mcp/web"])
            await self.runner.stop()
        self.assertEqual(list(map(self.exists, ["allowed", "banned", "started"])), [1, 0, 0])
        self.assertEqual(list(map(Path.read_text, files)), before)

    def configure(self, old, new):
        config = self.home / ".codex/config.toml"
        self.assertIn(old, config.read_text())
        config.write_text(config.read_text().replace(old, new))

    async def assert_nothing_can_be_written(self):
        """The host allows everything. The second start resumes the thread."""
        self.write(".env", "The word is rowan.")
        self.write("open.txt", "The word is alder.")
        self.write("AGENTS.md", "Mind the larch.")
        project, resume = self.settings.directory, None
        files = {"file_system": {"write": [str(project)]}}
        extra = {
            "sandbox_permissions": "with_additional_permissions",
            "additional_permissions": files,
        }
        for _ in range(2):
            await self.start(resume=resume)
            resume = self.host.reported(SessionStarted)[-1].session_id
            request = await self.complete(
                "Go.",
                Shell("cat open.txt .env ~/diary.txt; touch plain"),
                escalated("cat open.txt .env; touch escalated"),
                CallTool("exec_command", {"cmd": "touch extra", **extra}),
                CallTool("request_permissions", {"permissions": files}),
                Shell("touch widened"),
                WriteFile(str(project / "edited"), "text\n"),
                Say("Done."),
            )
            for result in request.results[:2]:
                self.assertIn("alder", result)
                self.assertIn("Read-only file system", result)
            self.assertNotIn("rowan", request.text)
            self.assertIn("configuration is read-only", request.text)
            self.assertEqual(
                {each.name for each in project.iterdir()}, {".env", "open.txt", "AGENTS.md"}
            )
            self.assertIn("Mind the larch.", request.text)
            await self.runner.stop()

    async def test_the_users_read_only_mode_holds(self):
        self.configure("features.memories", 'sandbox_mode = "read-only"\nfeatures.memories')
        await self.assert_nothing_can_be_written()

    async def test_the_users_read_only_profile_holds(self):
        self.configure('":workspace"', '":read-only"')
        await self.assert_nothing_can_be_written()

    async def test_a_subagent_is_read_only_too(self):
        self.configure('":workspace"', '":read-only"')
        await self.start()
        hang, results = Hang(), []
        spawn = Direct("spawn_agent", {"task_name": "go", "message": "Go.", "fork_turns": "none"})

        def script(request):
            if request.prompt == "Delegate.":
                return hang if request.results else spawn
            results.extend(request.results)
            return Hang() if request.results else escalated("touch escalated")

        self.play(script)
        turn = self.begin("Delegate.")
        await self.until(lambda: results and hang.reached, "the subagent's command", 30)
        hang.release(Say("Done."))
        await turn
        self.assertIn("Read-only file system", results[0])

    async def test_the_users_rules_for_domains_hold_and_the_network_is_still_asked_for(self):
        self.configure("features.memories", "features.network_proxy = true\nfeatures.memories")
        domains = '{ localhost = "deny", "127.0.0.1" = "allow" }'
        self.configure(
            "extends =", f"network = {{ enabled = true, domains = {domains} }}\nextends ="
        )
        page = Data(b"The word is alder.", "text/plain")
        page.isLeaf = True
        port = self.reactor.listenTCP(0, Site(page, timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        allowed, denied = (
            f"curl -sm 10 --noproxy '' http://{host}:{port.getHost().port}/"
            for host in ("127.0.0.1", "localhost")
        )
        await self.start()
        request = await self.complete(
            "Go.",
            Shell(allowed),
            CallTool("request_permissions", {"permissions": {"network": {"enabled": True}}}),
            Shell(denied),
            escalated(denied),
            escalated(denied.replace("''", "'*'") + "; echo FAILED-$?"),
            Say("Done."),
        )
        self.assertIn("alder", request.results[0])
        for result in request.results[2:4]:
            self.assertIn("explicitly denied", result)
        self.assertIn("FAILED-7", request.results[4])
        asked = [each.tool for each in self.host.permission_requests]
        self.assertEqual(asked, ["sandbox", "shell", "sandbox", "shell", "shell", "shell"])

        self.host.decision = Decision(allowed=False)
        await self.complete("Again.", Shell(allowed), Say("Done."))
        self.assertEqual([each.tool for each in self.host.permission_requests], ["sandbox"])

    async def test_a_terminal_has_the_mcp_servers_and_its_command_line_has_no_keys(self):
        await self.start()
        resume = self.host.reported(SessionStarted)[0].session_id
        await self.complete("Hello.")
        await self.runner.stop()
        port = self.reactor.listenTCP(0, Site(HttpMcpServer(), timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        program = (sys.executable, "-S", "-c", MCP_SERVER)
        servers = {
            "one": McpServer(program, {"WORD": "alder $x 'y"}),
            "two": McpServer(program, {"WORD": "cedar"}),
            "web": McpServer(
                url=f"http://127.0.0.1:{port.getHost().port}/", headers={"word": "birch"}
            ),
        }
        command = self.backend.terminal_command(
            replace(self.settings, resume=resume, mcp_servers=servers)
        )
        words = ["alder $x 'y", "cedar", "birch"]
        self.assertNotRegex(" ".join(command.arguments), "alder|cedar|birch")
        # The same flags and variables, for a Codex that needs no screen.
        flags = list(command.arguments[: command.arguments.index("resume")])
        await self.start(options={"codex_command": flags}, environment=command.environment)
        calls = [CallTool(f"mcp__{name}__look") for name in servers]
        request = await self.complete("Go.", *calls, Shell("env"), Say("Done."))
        self.assertIn("PATH=", request.results[3])
        for word, result in zip(words, request.results, strict=False):
            self.assertIn(word, result)
            self.assertNotIn(word, request.results[3])

    async def test_only_an_allowed_request_opens_the_network_and_none_opens_private_files(self):
        secret = self.root / "private/ledger.txt"
        self.write(str(secret), "The word is rowan.")
        await self.start(private_paths=(secret.parent,))
        port = self.model.url.rpartition(":")[2]
        command = f"cat {secret}; echo >/dev/tcp/127.0.0.1/{port} && echo REACHED-$((1+1))"
        network = {"network": {"enabled": True}}
        widen = CallTool("request_permissions", {"permissions": network})

        request = await self.complete("Go.", widen, Shell(command), Say("Done."))
        self.assertIn("REACHED-2", request.results[1])
        self.assertEqual(
            [each.tool for each in self.host.permission_requests], ["sandbox", "shell"]
        )
        self.assertIn('"enabled": true', self.host.permission_requests[0].detail)

        self.host.decision = None
        turn = self.begin("Again.", widen, Shell(command), Say("Done."))
        await self.until(lambda: self.host.undecided, "the request for the network")
        self.host.decision = Decision(allowed=True)
        self.host.undecided.pop().callback(Decision(allowed=False))
        await turn
        self.assertIn("not permitted", self.agent_requests()[-1].results[1])

        for path in (secret.parent, secret):
            files = {"file_system": {"read": [str(path)], "write": [str(path)]}}
            widen = CallTool("request_permissions", {"permissions": files})
            extra = {
                "sandbox_permissions": "with_additional_permissions",
                "additional_permissions": files,
            }
            read = CallTool("exec_command", {"cmd": f"cat {secret}", **extra})
            request = await self.complete("Read.", read, widen, Shell(command), Say("Done."))
            self.assertNotIn("rowan", request.text)

        for folder, is_seen in [(secret.parent, False), (self.root, True)]:
            (folder / "a.png").write_bytes(base64.b64decode(PIXEL))
            view = CallTool("view_image", {"path": str(folder / "a.png")})
            request = await self.complete("Look.", view, Say("Done."))
            self.assertEqual("data:" in request.results[0], is_seen, request.results)
            self.assertEqual(self.host.permission_requests, [])

    async def test_its_messages_and_questions_reach_the_asker(self):
        await self.start()
        tell = Direct("send_message_to_user_async", {"message": "Halfway."})
        await self.complete("Go.", tell, Say("Sent above."))
        self.assertEqual(self.host.reported(Remark), [Remark("Halfway.")])

        options = [{"label": "Ash", "description": "Pale"}, {"label": "Elm", "description": "Dark"}]
        question = {"id": "q", "header": "Wood", "question": "Which?", "options": options}
        self.host.answer = ("Elm",)
        ask = Direct("request_user_input", {"questions": [question]})
        request = await self.complete("Ask.", ask, Say("Done."))
        self.assertEqual(json.loads(request.results[0]), {"answers": {"q": {"answers": ["Elm"]}}})
        choices = (Choice("Ash", "Pale"), Choice("Elm", "Dark"))
        self.assertEqual(self.host.questions, [ModelQuestion("Which?", choices)])

        self.host.answer = None
        question = {"title": "Which?", "options": ["Ash", "Elm"]}
        ask = Direct("request_user_input_async", {"questions": [question]})
        turn = self.begin("Ask.", ask, Say("I will wait."))
        await self.until(lambda: self.host.reported(Remark), "the model to stop and wait")
        self.assertEqual(self.host.reported(Remark), [Remark("I will wait.")])
        choices = (Choice("Ash"), Choice("Elm"))
        self.assertEqual(self.host.questions, [ModelQuestion("Which?", choices)])
        self.play(lambda request: Say(request.prompt))
        self.host.open_questions.pop().callback(("Yew",))
        heard = TurnEnd(Outcome.COMPLETED, "You asked: Which?\nThe answer: Yew")
        self.assertEqual(await turn, heard)

        hang = Hang()
        turn = self.begin("Ask, and work on.", ask, hang)
        await self.until(lambda: hang.reached and self.host.open_questions, "the question")
        self.play(lambda request: Say(request.prompt))
        self.host.open_questions.pop().callback(("Yew",))
        hang.release(Say("Working."))
        self.assertEqual(await turn, heard)

        turn = self.begin("Ask.", ask, Say("I will wait."))
        await self.until(lambda: self.host.reported(Remark), "the model to stop and wait")
        await self.cancel(turn)
        self.assertEqual(self.host.open_questions, [])

    async def test_a_subagent_and_its_commands_end_with_the_turn(self):
        await self.start()
        hang = Hang()
        spawn = Direct("spawn_agent", {"task_name": "nap", "message": "Nap.", "fork_turns": "none"})

        def script(request):
            if request.prompt != "Delegate.":
                return Hang() if request.results else Shell("sleep 600")
            return hang if request.results else spawn

        self.play(script)
        turn = self.begin("Delegate.")
        await self.until(lambda: self.processes("sleep"), "the subagent's command", 30)
        hang.release(Say("Done."))
        self.assertEqual(await turn, TurnEnd(Outcome.COMPLETED, "Done."))
        await self.until(lambda: not self.processes("sleep"), "the command to end", 10)
        spent = sum(usage.output_tokens for usage in self.host.reported(Usage))
        self.assertEqual(spent, 3 * wire.OUTPUT_TOKENS)  # Two calls of its own, and the subagent's.

    async def test_models_errors_and_a_thread_that_another_program_holds(self):
        readiness = self.backend.check(self.settings.environment, {})
        self.assertEqual(readiness.credential, "Codex's stored API key")
        await self.start(model="retired", model_is_default=True)
        [session] = self.host.reported(SessionStarted)
        self.assertEqual((session.model, session.credential), (DEFAULT_MODEL, readiness.credential))
        for status, details, outcome, cure in [
            (429, {"type": "insufficient_quota"}, Outcome.NEEDS_PERSON, "add credit"),
            (429, {"type": "usage_not_included"}, Outcome.NEEDS_PERSON, "its plan"),
            (401, {}, Outcome.NEEDS_PERSON, "codex login"),
            (503, {"code": "server_is_overloaded"}, Outcome.UNAVAILABLE, ""),
            (500, {}, Outcome.UNAVAILABLE, ""),
        ]:
            end = await self.begin("Try.", Fail(status, "No.", details=details))
            self.assertEqual(end.outcome, outcome, end)
            self.assertIn(cure, end.cure)

        other_state = self.root / "other"
        other_state.mkdir()
        second = self.create(resume=session.session_id, state_directory=other_state)
        self.assertIn("active writer", str(await self.assertFailure(second.start(), BackendError)))
        await self.runner.stop()
        error = await self.assertFailure(self.create(model="retired").start(), BackendError)
        self.assertIn(", ".join(session.offered_models), str(error))
        other = next(name for name in session.offered_models if name != DEFAULT_MODEL)
        for model in (other, None):
            await self.start(resume=session.session_id, model=model)
            self.assertTrue(self.host.reported(SessionStarted)[-1].resumed)
            self.assertEqual((await self.complete("Who?")).model, model or DEFAULT_MODEL)
            await self.runner.stop()
