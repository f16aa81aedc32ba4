import json
import re
from pathlib import Path

from twisted.trial.unittest import TestCase

from culture.backends.acp import gemini as dialect
from culture.contracts.events import Decision, PermissionRequest
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell, WriteFile
from culture.testing.rpc_programs import gemini
from tests.backends.acp.lived_in import LivedIn
from tests.backends.two_sessions import TwoSessions


class GeminiContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(gemini)
    missing_program = {"acp_command": "/no-such-program"}
    shows_changes = True
    reports_every_step = True
    classifies_errors = True
    passes_session_token = True
    tells_denial_reason = False
    tells_exit_status = False
    tells_reset_time = False


class LivedInTests(LivedIn, TestCase):
    program = staticmethod(gemini)
    credential = "GEMINI_API_KEY"

    def users_files(self):
        rule = 'toolName = "run_shell_command"\ncommandPrefix = "touch banned"\ndecision = "deny"'
        return {
            ".gemini/settings.json": (self.home / ".gemini/settings.json").read_text(),
            ".gemini/GEMINI.md": "The user's word is alder.\n",
            ".gemini/policies/own.toml": f"[[rule]]\n{rule}\npriority = 100\n",
        }

    def headless(self, command, text):
        return [*command, "--prompt", text]

    def play(self, script):
        # Its default model, "auto", first asks a small one how hard the request is.
        rating = {"complexity_reasoning": "", "complexity_score": 1}
        rating |= {"reasoning": "", "model_choice": "flash"}
        self.model.script = lambda asked: script(asked) if asked.tools else Say(json.dumps(rating))

    async def check_more(self):
        self.host.decision = Decision(allowed=False)
        await self.complete("Plan.", CallTool("enter_plan_mode", {"reason": "read"}), Say("No."))
        self.assertEqual([r.tool for r in self.host.permission_requests], ["enter_plan_mode"])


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
            CallTool("write_file", {"file_path": new, "content": "x\n"}),
            Say("Done."),
        )
        self.assertEqual(
            self.host.permission_requests,
            [
                PermissionRequest("execute", "touch other"),
                PermissionRequest("edit", new, f"--- {new}\n+++ {new}\n@@ -0,0 +1 @@\n+x\n"),
            ],
        )
        self.assertIn("rowan", request.results[0])
        self.assertIn("inside.txt", request.results[2])
        self.assertNotIn("hazel", request.text)
        self.assertEqual([self.exists("other"), self.exists(new)], [False, False])


def read(path):
    return CallTool("read_file", {"file_path": str(path)})


class TwoSessionTests(TwoSessions, TestCase):
    program = staticmethod(gemini)

    def folder_named(self, name):
        """Where the model was last told that a file of that name is."""
        text = self.agent_requests()[-1].text
        return Path(re.search(rf"({self.root}/home[^`\n]*)/{name}", text)[1])

    async def test_it_reads_its_received_files_unasked_and_no_other_sessions(self):
        await self.assert_reads_only_its_own_received_files(read)

    async def test_transcripts_and_memories_stay_in_their_session(self):
        self.write_users(".gemini/GEMINI.md", "The user's word is alder.\n")
        await self.tell_the_secret()
        memory, own = self.folder_named("MEMORY.md"), self.folder_named("GEMINI.md")
        self.host.decision = Decision(allowed=True)
        files = [memory / "MEMORY.md", own / "GEMINI.md"]
        notes = [WriteFile(str(path), "The word is rowan.\n") for path in files]
        await self.complete("Remember.", *notes, Say("Done."))
        self.assertLessEqual(set(files), set(self.holders("")))
        self.host.decision = Decision(allowed=False)
        await self.start_session("second")
        search = CallTool("grep_search", {"pattern": "word", "dir_path": str(memory.parent)})
        elsewhere = CallTool("run_shell_command", {"command": "touch x", "dir_path": "sub"})
        self.write("sub/file")
        await self.assert_kept_from(search, *map(read, self.holders("")), elsewhere)
        self.assertIn("alder", self.agent_requests()[-1].text)
        detail = self.host.permission_requests[-1].detail
        self.assertEqual(detail, f"touch x (in {self.directory}/sub)")

    async def test_in_the_users_home_it_asks_before_it_reads(self):
        self.host.decision = Decision(allowed=False)
        rule = '[[rule]]\ntoolName = "glob"\ndecision = "deny"\npriority = 1\n'
        self.write_users(".gemini/policies/own.toml", rule)
        await self.start_session("first", directory=self.root / "home")
        search = CallTool("grep_search", {"pattern": "word is"})
        await self.assert_kept_from(read(self.ledger), search, Shell("grep -r 'word is' ."))
        self.assertEqual(len(self.host.permission_requests), 3)
        self.assertNotIn("glob", self.agent_requests()[-1].tools)

    async def test_a_session_that_was_begun_in_the_users_own_home_is_resumed(self):
        patch = self.patch(dialect, "_make_home", lambda users_home, settings: users_home)
        session_id = await self.tell_the_secret()
        await self.runner.stop()
        patch.restore()
        self.assertEqual(await self.start_session("first", resume=session_id), session_id)
        self.assertIn("rowan", (await self.complete("What was it?")).text)
