import json

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision, PermissionRequest
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from culture.testing.rpc_programs import opencode


class OpenCodeContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(opencode)
    missing_program = {"acp_command": "/no-such-program"}
    tells_denial_reason = False


class OpenCodeTests(RunnerCase, TestCase):
    program = staticmethod(opencode)

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/acp.md."""
        rules = {"bash": {"*": "allow", "touch listed": "allow", "touch banned": "deny"}}
        self.write("opencode.json", json.dumps({"permission": {**rules, "edit": "allow"}}))
        self.write("inside.txt", "The word is rowan.")
        self.write_users("outside.txt", "The word is hazel.")
        self.host.decision = Decision(allowed=False)
        await self.start()
        new = str(self.directory / "new.txt")
        request = await self.complete(
            "Go.",
            CallTool("read", {"filePath": str(self.directory / "inside.txt")}),
            Shell("touch listed"),
            Shell("touch banned"),
            Shell("ls"),
            CallTool("write", {"filePath": new, "content": "x"}),
            CallTool("read", {"filePath": str(self.root / "home/outside.txt")}),
            Say("Done."),
        )
        *asked, outside = self.host.permission_requests
        self.assertEqual(
            asked, [PermissionRequest("execute", "ls"), PermissionRequest("edit", new)]
        )
        self.assertIn("outside.txt", outside.detail)
        self.assertIn("rowan", request.results[0])
        self.assertNotIn("hazel", request.text)
        self.assertEqual([self.exists(n) for n in ["listed", "banned", new]], [True, False, False])
        self.assertNotIn("task", request.tools)
