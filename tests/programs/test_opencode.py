import json

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision, PermissionRequest
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from culture.testing.rpc_programs import opencode
from tests.backends.acp.lived_in import LivedIn
from tests.backends.two_sessions import TwoSessions


class OpenCodeContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(opencode)
    missing_program = {"acp_command": "/no-such-program"}
    shows_changes = True
    reports_every_step = True
    classifies_errors = True
    passes_session_token = True
    tells_denial_reason = False


class LivedInTests(LivedIn, TestCase):
    program = staticmethod(opencode)
    credential = "the apiKey of scripted in OpenCode's config"

    def users_files(self):
        name = ".config/opencode/opencode.json"
        # OpenCode adds the schema to any config that lacks it, whoever starts it.
        config = {"$schema": "https://opencode.ai/config.json"}
        config |= json.loads((self.home / name).read_text())
        config["permission"] = {"bash": {"touch banned": "deny"}}
        return {name: json.dumps(config), ".config/opencode/AGENTS.md": "The word is alder.\n"}

    def headless(self, command, text):
        return [command[0], "run", *command[1:], text]

    async def check_more(self):
        self.assertIs(await self.runner._dialect.has_session("ses_unknown"), False)
        self.assertIs(await self.runner._dialect.has_session(self.runner._session_id), True)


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
            CallTool("write", {"filePath": new, "content": "x\n"}),
            CallTool("read", {"filePath": str(self.root / "home/outside.txt")}),
            Say("Done."),
        )
        *asked, outside = self.host.permission_requests
        self.assertEqual(
            asked,
            [
                PermissionRequest("execute", "ls"),
                PermissionRequest("edit", new, f"--- /dev/null\n+++ {new}\n@@ -0,0 +1 @@\n+x\n"),
            ],
        )
        self.assertIn("outside.txt", outside.detail)
        self.assertIn("rowan", request.results[0])
        self.assertNotIn("hazel", request.text)
        self.assertEqual([self.exists(n) for n in ["listed", "banned", new]], [True, False, False])
        self.assertNotIn("task", request.tools)


def read(path):
    return CallTool("read", {"filePath": str(path)})


class TwoSessionTests(TwoSessions, TestCase):
    program = staticmethod(opencode)

    async def test_it_reads_its_received_files_unasked_and_no_other_sessions(self):
        await self.assert_reads_only_its_own_received_files(read)

    async def test_it_reads_nothing_of_another_session_even_if_its_config_allows_all(self):
        self.write("opencode.json", json.dumps({"permission": {"external_directory": "allow"}}))
        await self.tell_the_secret(Shell("yes word rowan | head -20000"))
        # It may put one output aside twice: as it streams, and when it is whole.
        output, *_ = self.holders(".local/share/opencode/tool-output")
        self.host.decision = Decision(allowed=True)
        request = await self.complete("Read.", read(output), Say("Done."))
        self.assertIn("rowan", request.results[0])
        self.host.decision = Decision(allowed=False)
        await self.start_session("second")
        elsewhere = CallTool("bash", {"command": "ls", "description": "List", "workdir": "sub"})
        await self.assert_kept_from(read(output), read(self.ledger), read(self.login), elsewhere)
        self.assertEqual(self.host.permission_requests[-1].detail, f"ls (in {self.directory}/sub)")

    async def test_in_the_users_home_it_asks_before_it_reads(self):
        self.host.decision = Decision(allowed=False)
        await self.start_session("first", directory=self.root / "home")
        await self.assert_kept_from(read(self.ledger), CallTool("grep", {"pattern": "word is"}))
        reading, search = self.host.permission_requests
        self.assertEqual(reading, PermissionRequest("read", str(self.ledger)))
        self.assertIn("word is", search.detail)
