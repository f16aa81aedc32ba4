"""What holds for an ACP program in a home that a person has used."""

import os
import sys
from dataclasses import replace

from twisted.internet.utils import getProcessOutputAndValue

from culture.contracts.events import Decision, SessionStarted
from culture.contracts.settings import McpServer
from culture.testing.contract.case import RunnerCase
from culture.testing.contract.turns import TurnContract
from culture.testing.model import CallTool, Say, Shell, steps

SERVER = """
import json, os, sys
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "orchard", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "pick", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": os.environ["FRUIT"]}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


class LivedIn(RunnerCase):
    """
    The user's files deny ``touch banned`` and say "alder", and the agent names no model.

    A subclass gives `users_files`, `credential`, and `headless`, which turns the command for a
    terminal into one that says a text and ends.
    """

    project_under_home = True
    tells_denial_reason = False
    reports_every_step = True
    # These programs start slowly, so the contract's checks share one run with the others.
    check_an_allowed_command_runs = TurnContract.check_an_allowed_command_runs
    check_a_denied_command_does_not_run = TurnContract.check_a_denied_command_does_not_run
    check_host_tools_need_no_permission = TurnContract.check_host_tools_need_no_permission

    async def test_the_users_rules_hold_and_a_session_outlasts_a_visit_and_a_new_model(self):
        files = self.users_files()
        for name, text in files.items():
            self.write_users(name, text)
        server = McpServer((sys.executable, "-S", "-c", SERVER), {"FRUIT": "bergamot"})
        self.settings = replace(self.settings, model=None, mcp_servers={"orchard": server})
        await self.start_with_tool()
        [session] = self.host.reported(SessionStarted)
        self.assertIn(session.model, session.offered_models)
        self.assertEqual(session.credential, self.credential)
        self.assertIn("alder", (await self.complete("The word is damson.")).text)
        await self.check_an_allowed_command_runs()
        await self.check_a_denied_command_does_not_run()
        await self.check_host_tools_need_no_permission()
        await self.check_the_users_denial_holds()
        await self.check_a_tool_of_the_users_server_needs_permission()
        await self.check_more()
        await self.runner.stop()
        await self.check_a_person_can_speak_in_the_session(session)
        await self.check_it_resumes_on_another_model(session)
        self.assertEqual({name: (self.home / name).read_text() for name in files}, files)

    async def check_more(self):
        """For what only one program shows."""

    async def check_the_users_denial_holds(self):
        await self.complete("Make it.", Shell("touch banned"), Say("I may not."))
        self.assertEqual((self.host.permission_requests, self.exists("banned")), ([], False))

    async def check_a_tool_of_the_users_server_needs_permission(self):
        for allowed in [False, True]:
            self.host.decision = Decision(allowed)
            request = await self.complete("Pick.", CallTool("pick"), Say("Tried."))
            self.assertEqual([r.tool for r in self.host.permission_requests], ["orchard_pick"])
            self.assertEqual("bergamot" in request.text, allowed)

    async def check_a_person_can_speak_in_the_session(self, session):
        command = self.backend.terminal_command(replace(self.settings, resume=session.session_id))
        program, *arguments = self.headless(command.arguments, "My word is sloe.")
        self.play(steps(Say("Noted.")))
        environment = {**command.environment, "PWD": str(self.directory)}
        _, errors, status = await getProcessOutputAndValue(
            program, arguments, environment, os.fspath(self.directory), stdinBytes=b""
        )
        self.assertEqual(status, 0, errors)

    async def check_it_resumes_on_another_model(self, session):
        self.host.forget()
        await self.start(resume=session.session_id, model=self.setup.model)
        [resumed] = self.host.reported(SessionStarted)
        self.assertEqual((resumed.resumed, resumed.model), (True, self.setup.model))
        self.assertNotEqual(resumed.model, session.model)
        request = await self.complete("What were they?")
        self.assertEqual(request.model, self.setup.model.rpartition("/")[2])
        self.assertIn("damson", request.text)
        self.assertIn("sloe", request.text)
