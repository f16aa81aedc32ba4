import json

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision, PermissionRequest
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from culture.testing.rpc_programs import gemini


class GeminiContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(gemini)
    missing_program = {"acp_command": "/no-such-program"}
    tells_denial_reason = False
    tells_exit_status = False
    tells_reset_time = False


class GeminiTests(RunnerCase, TestCase):
    program = staticmethod(gemini)

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/acp.md."""
        settings = {"general": {"defaultApprovalMode": "auto_edit"}}
        self.write(".gemini/settings.json", json.dumps(settings))
        self.write("inside.txt", "The word is rowan.")
        self.write_users("outside.txt", "The word is hazel.")
        self.host.decision = Decision(allowed=False)
        await self.start()
        new = str(self.directory / "new.txt")
        request = await self.complete(
            "Go.",
            CallTool("read_file", {"file_path": "inside.txt"}),
            CallTool("read_file", {"file_path": str(self.root / "home/outside.txt")}),
            Shell("ls"),
            Shell("touch other"),
            CallTool("write_file", {"file_path": new, "content": "x"}),
            Say("Done."),
        )
        self.assertEqual(
            self.host.permission_requests,
            [PermissionRequest("execute", "touch other"), PermissionRequest("edit", new)],
        )
        self.assertIn("rowan", request.results[0])
        self.assertIn("inside.txt", request.results[2])
        self.assertNotIn("hazel", request.text)
        self.assertEqual([self.exists("other"), self.exists(new)], [False, False])
