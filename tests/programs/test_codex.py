import json
import socket
import sys
from dataclasses import replace

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision, PermissionRequest, SessionStarted, ToolResult
from culture.contracts.interfaces import BackendError
from culture.scripted_model import endpoint
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from culture.testing.rpc_programs import codex
from tests.backends.two_sessions import TwoSessions
from tests.programs.test_codex_lived_in import lived_in_codex

PATCH = "*** Begin Patch\n*** Add File: new.txt\n+x\n*** End Patch"


class CodexContractTests(contract.RunnerContract, TestCase):
    """Codex does not know this model, and so gives it plain tools, as for other providers."""

    program = staticmethod(codex)
    classifies_errors = True
    missing_program = {"codex_command": "/no-such-program"}
    shows_changes = True
    reports_every_step = True
    passes_session_token = True
    can_steer = True


class LivedInContractTests(CodexContractTests):
    program = staticmethod(lived_in_codex)
    project_under_home = True
    inert_tools = ("functions/exec", "functions/wait", "functions/send_message_to_user_async")

    async def test_a_bare_sessions_javascript_can_neither_run_nor_read_nor_write(self):
        await self.start(bare=True, system_prompt="You judge.")
        patch = json.dumps(PATCH)
        for code, answer in [
            ("text(typeof tools.exec_command + typeof fetch)", "undefinedundefined"),
            ("await import('node:fs')", "Script failed"),
            ("text(await tools.list_mcp_resources({}))", '{"resources":[]}'),
            (f"await tools.apply_patch({patch})", "No usable execution environment"),
        ]:
            self.patch(endpoint, "_as_code", lambda reply, code=code: code)
            request = await self.complete("Judge.", CallTool("any"), Say("OK"))
            self.assertIn(answer, request.results[0])
        self.assertFalse(self.exists("new.txt"))


class CodexTests(RunnerCase, TestCase):
    program = staticmethod(codex)

    async def test_an_allowed_command_stays_in_the_sandbox_even_after_a_resume(self):
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(str(self.root / "socket"))
        listener.listen()
        connect = f"import socket as s; s.socket(s.AF_UNIX).connect('{self.root}/socket')"
        self.write(".git/HEAD")
        config = self.root / "home/.codex/config.toml"
        lax = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
        config.write_text(lax + config.read_text())
        # As when an agent works in the user's home, and ~/.culture is a link.
        (self.directory / ".culture").symlink_to(self.root / "state")
        self.settings = replace(self.settings, state_directory=self.directory / ".culture/a b")
        await self.start()
        [session] = self.host.reported(SessionStarted)
        for name in ["first", "resumed"]:
            inside = Shell(f'touch {name}; {sys.executable} -S -c "{connect}"')
            request = await self.complete("Go.", inside, Shell("touch .git/x"), Say("Done."))
            self.assertEqual(len(self.host.permission_requests), 2)
            self.assertEqual([self.exists(name), self.exists(".git/x")], [True, False])
            self.assertIn("PermissionError", request.results[0])
            await self.runner.stop()
            await self.start(resume=session.session_id)

        blocked = Shell("touch .git/x")
        await self.complete("Insist.", blocked, blocked, Say("Done."))
        self.assertTrue(self.host.reported(ToolResult)[0].failed)

        leave = {"sandbox_permissions": "require_escalated", "justification": "To commit."}
        await self.complete(
            "Go.", CallTool("exec_command", {"cmd": "touch .git/x", **leave}), Say("Done.")
        )
        [asked] = self.host.permission_requests
        self.assertEqual(asked.detail, "touch .git/x (may run outside the sandbox: To commit.)")
        self.assertTrue(self.exists(".git/x"))

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/codex.md."""
        self.write_users(".codex/AGENTS.md", "The user's word is alder.")
        self.write_users(".codex/rules/own.rules", 'prefix_rule(pattern=["touch", "listed"])')
        self.host.decision = Decision(allowed=False)
        await self.start(thinking="high")
        new = str(self.directory / "new.txt")
        edit = Shell(f"apply_patch <<'END'\n{PATCH}\nEND")
        request = await self.complete("Go.", Shell("touch listed"), Shell("ls"), edit, Say("Done."))
        self.assertEqual(
            self.host.permission_requests,
            [
                PermissionRequest("shell", "ls"),
                PermissionRequest("edit", new, f"--- /dev/null\n+++ {new}\n@@ -0,0 +1 @@\n+x\n"),
            ],
        )
        self.assertEqual([self.exists("listed"), self.exists("new.txt")], [True, False])
        self.assertIn("alder", request.text)
        self.assertEqual(request.body["reasoning"]["effort"], "high")

    async def test_with_no_login_it_says_how_to_get_one(self):
        settings = "check_for_update_on_startup = false\nanalytics.enabled = false\n"
        offline = f'features.plugins = false\nopenai_base_url = "{self.model.url}/v1"\n'
        self.write_users(
            ".codex/config.toml", settings + offline + f'chatgpt_base_url = "{self.model.url}"\n'
        )
        readiness = self.backend.check(self.settings.environment, {})
        self.assertEqual((readiness.installed, readiness.logged_in), (True, False))
        with self.assertRaises(BackendError) as caught:
            await self.start()
        self.assertIn(readiness.cure, str(caught.exception))
        self.assertTrue(readiness.cure.endswith("codex login"))

    async def test_a_patch_shows_each_file_that_it_changes_moves_or_deletes(self):
        self.write("a.txt", "one\n")
        self.write("gone.txt", "two\n")
        update = "*** Update File: a.txt\n*** Move to: b.txt\n@@\n-one\n+three\n"
        patch = f"*** Begin Patch\n{update}*** Delete File: gone.txt\n*** End Patch"
        await self.start()
        await self.complete("Go.", Shell(f"apply_patch <<'END'\n{patch}\nEND"), Say("Done."))
        [asked] = self.host.permission_requests
        change = asked.change.replace(f"{self.directory}/", "")
        self.assertIn("--- a.txt\n+++ b.txt\n@@ -1 +1 @@\n-one\n+three\n", change)
        self.assertIn("--- gone.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-two\n", change)


class TwoSessionTests(TwoSessions, TestCase):
    program = staticmethod(codex)

    async def test_it_reads_its_received_files_unasked_and_no_other_sessions(self):
        await self.assert_reads_only_its_own_received_files(lambda path: Shell(f"cat '{path}'"))

    async def test_even_an_allowed_command_finds_neither_another_sessions_words_nor_its_id(self):
        config = self.root / "home/.codex/config.toml"
        config.write_text("features.memories = true\n" + config.read_text())
        self.write_users(".codex/memories/memory_summary.md", "The word is rowan.")
        self.write_users(".codex/skills/own/notes.txt", "The word is alder.")
        session_id = await self.tell_the_secret()
        reads = [Shell(f"grep -ao 'word is [a-z]*' {path}") for path in self.holders(".codex")]
        self.host.decision = Decision(allowed=True)
        for name, directory in [("second", self.directory), ("third", self.root / "home")]:
            await self.start_session(name, directory=directory)
            words, names, *_ = await self.assert_kept_from(
                Shell("grep -rsaoh 'The word is [a-z]*' ~"), Shell("find ~/.codex ~/tmp"), *reads
            )
            self.assertIn("alder", words)
            self.assertNotIn(session_id, names)
