"""The shortcuts that start an SDK's program sooner, checked against the installed SDKs."""

import asyncio
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.claude.tool_server import REQUEST_CANCELLED, ToolServer
from culture.backends.copilot.early_start import start_program
from culture.backends.copilot.program import CopilotSetup
from culture.contracts.settings import RunnerSettings, Tool, ToolReply
from culture.testing.requirements import require_extra

_CLAUDE = """
import sys
from culture.backends.claude import tool_server
from culture.contracts.settings import Tool
{change}
tool_server.import_sdk()
import culture.backends.claude.session
server = tool_server.server_config("culture", [Tool("send", "Sends.", {{}})], None)["instance"]
print(type(server).__module__.partition(".")[0], "mcp" in sys.modules, "pydantic" in sys.modules)
"""
_COPILOT = """
import dataclasses
from culture.backends.copilot.quick_import import import_sdk
import_sdk()
from copilot.rpc import TasksCancelRequest as Request
print(dataclasses.is_dataclass(Request), dataclasses.dataclass.__module__)
print(Request("a") == Request.from_dict({"id": "a"}), repr(Request(id="b")))
"""
_DAEMON = """
import sys
from pathlib import Path
from culture.contracts.discovery import find_backend
from culture.contracts.settings import RunnerSettings
from culture.net.reactor import reactor
for name in ("claude", "copilot"):
    options = {f"{name}_command": "/bin/sh -c :"}
    settings = RunnerSettings(Path(), Path(), {}, resume="earlier", options=options)
    backend = find_backend(name)
    backend.check({}, options)
    backend.terminal_command(settings)
    backend.create_runner(reactor, settings, None)
print(*sys.modules)
"""


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


class ImportTests(SynchronousTestCase):
    def test_the_daemon_imports_no_sdk(self):
        require_extra("claude")
        require_extra("copilot")
        self.assertEqual({"claude_agent_sdk", "copilot"} & set(printed_by(_DAEMON)), set())

    def test_claudes_sdk_is_imported_without_mcp(self):
        require_extra("claude")
        self.assertEqual(printed_by(_CLAUDE.format(change="")), ["culture", "False", "False"])

    def test_a_claude_sdk_that_differs_is_imported_whole_and_serves_the_tools(self):
        require_extra("claude")
        script = _CLAUDE.format(change="del tool_server.ToolServer.aclose")
        self.assertEqual(printed_by(script), ["mcp", "True", "True"])

    def test_a_class_of_copilots_sdk_is_finished_by_its_first_instance(self):
        require_extra("copilot")
        expected = ["False", "dataclasses", "True", "TasksCancelRequest(id='b')"]
        self.assertEqual(printed_by(_COPILOT), expected)


class NotStarted(Exception):
    pass


class EarlyStartTests(SynchronousTestCase):
    def test_copilot_is_started_exactly_as_its_sdk_would_start_it(self):
        require_extra("copilot")
        from copilot import CopilotClient

        from culture.backends.copilot.session import Client

        def record(command, creationflags=0, **options):
            starts.append((command, options))
            raise NotStarted

        self.patch(subprocess, "Popen", record)
        settings = RunnerSettings(Path("/project"), Path("/state"), {})
        plain = CopilotSetup(["/bin/copilot", "-x"], {"A": "b"}, None, None, "", None, [], [])
        for setup in (
            plain,
            replace(plain, token="quince", base_directory=Path("/state/.copilot")),
            replace(plain, token="quince", provider={"type": "openai"}),
        ):
            starts = []
            with self.assertRaises(NotStarted):
                start_program(setup, settings)
            with self.assertRaises(NotStarted):
                asyncio.run(CopilotClient._start_cli_server(Client(setup, settings, None)))
            ours, the_sdks = starts
            self.assertEqual(ours, the_sdks)
            self.assertNotIn("quince", str(ours[0]))


class ToolServerTests(SynchronousTestCase):
    def setUp(self):
        self.server = ToolServer([Tool("send", "Sends.", {})], self)
        self.is_withdrawn = False

    async def call_tool(self, name, arguments):
        if arguments.get("wait"):
            try:
                await self.server.handle(
                    {"method": "notifications/cancelled", "params": {"requestId": 7}}
                )
                await asyncio.Future()
            finally:
                self.is_withdrawn = True
        return ToolReply(f"{name} failed", failed=True)

    def answer(self, method, **params):
        return asyncio.run(self.server.handle({"id": 7, "method": method, "params": params}))

    def test_a_failed_call_and_an_unknown_tool_are_results_that_the_model_reads(self):
        for name, text in (("send", "send failed"), ("other", "there is no tool other")):
            result = self.answer("tools/call", name=name)["result"]
            self.assertEqual(result, {"content": [{"type": "text", "text": text}], "isError": True})

    def test_a_cancelled_call_is_withdrawn_from_the_host(self):
        answer = self.answer("tools/call", name="send", arguments={"wait": True})
        self.assertEqual((answer["error"]["code"], self.is_withdrawn), (REQUEST_CANCELLED, True))

    def test_an_unknown_method_is_refused(self):
        self.assertIn("resources/list", self.answer("resources/list")["error"]["message"])
