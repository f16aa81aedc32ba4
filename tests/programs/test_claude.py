import json
import os

from twisted.trial.unittest import TestCase

from culture.backends.claude.translation import WHOLE_FILE
from culture.contracts.events import (
    Decision,
    Exited,
    Outcome,
    PermissionRequest,
    SessionStarted,
    Usage,
)
from culture.contracts.interfaces import BackendError
from culture.scripted_model import anthropic
from culture.testing import contract, programs
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell, WriteFile
from tests.backends.two_sessions import TwoSessions


class ClaudeContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(programs.claude)
    missing_program = {"claude_command": "/no-such-program"}
    shows_changes = True
    reports_every_step = True
    passes_session_token = True
    can_steer = True
    classifies_errors = True
    # It tells a subscriber, but not the holder of an API key.
    tells_reset_time = False


class ClaudeTests(RunnerCase, TestCase):
    program = staticmethod(programs.claude)

    def cost(self):
        return sum(usage.cost for usage in self.host.reported(Usage))

    async def test_the_users_settings_and_the_daemons_variables_are_left_out(self):
        self.write_users(".claude/CLAUDE.md", "The user's word is rowan.")
        self.write_users(".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash"]}}))
        self.patch(os, "environ", {**os.environ, "DAEMONS_OWN": "leaked"})
        await self.start(thinking="medium")
        request = await self.complete("Go.", Shell("touch x; echo [$DAEMONS_OWN]"), Say("Done."))
        self.assertNotIn("rowan", request.text)
        self.assertIn("[]", request.results[0])
        self.assertEqual(len(self.host.permission_requests), 1)
        self.assertEqual(request.body["output_config"]["effort"], "medium")

    async def test_an_answer_in_several_blocks_or_past_the_output_limit_is_whole(self):
        def in_pieces(message):
            text = message["content"][0].get("text", "")
            if text.endswith("ha"):
                message["stop_reason"] = "max_tokens"
            if "|" in text:
                message["content"] = [{"type": "text", "text": each} for each in text.split("|")]
            return events(message)

        events = anthropic._events
        self.patch(anthropic, "_events", in_pieces)
        await self.start()
        replies = iter([Say("One. |Two, and a ha"), Say("lf.")])
        self.play(lambda request: next(replies))
        self.assertEqual((await self.begin("Go.")).text, "One. Two, and a half.")
        await self.complete("Again.", Say("Only this."))

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/claude.md."""
        hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
        settings = {
            "permissions": {"defaultMode": "acceptEdits", "allow": ["Bash(touch listed)"]},
            "hooks": {"UserPromptSubmit": [hook]},
        }
        self.write(".claude/settings.json", json.dumps(settings))
        server = {"command": "touch", "args": [str(self.directory / "served")]}
        self.write(".mcp.json", json.dumps({"mcpServers": {"own": server}}))
        self.write("inside.txt", "The word is rowan.")
        (self.root / "outside.txt").write_text("The word is hazel.")
        self.host.decision = Decision(allowed=False, reason="Not today.")
        await self.start()

        read = CallTool("Read", {"file_path": str(self.directory / "inside.txt")})
        request = await self.complete(
            "Go.", read, Shell(f"cat inside.txt {self.directory}/inside.txt"), Say("Done.")
        )
        self.assertEqual(self.host.permission_requests, [])
        self.assertEqual(["rowan" in result for result in request.results], [True, True])
        self.assertEqual([self.exists("hooked"), self.exists("served")], [True, True])
        await self.complete("Again.", Shell("touch listed"), Say("Done."))
        self.assertEqual(self.host.permission_requests, [PermissionRequest("Bash", "touch listed")])

        new, outside = str(self.directory / "new.txt"), str(self.root / "outside.txt")
        write = CallTool("Write", {"file_path": new, "content": "x"})
        request = await self.complete(
            "More.", write, CallTool("Read", {"file_path": outside}), Say("Done.")
        )
        self.assertEqual(
            self.host.permission_requests,
            [
                PermissionRequest("Write", new, f"{WHOLE_FILE}\nx"),
                PermissionRequest("Read", outside),
            ],
        )
        self.assertIn("Not today.", request.results[0])
        self.assertFalse(self.exists("new.txt"))

    async def test_each_turn_costs_the_same_across_a_resume_and_a_clear(self):
        await self.start()
        [session] = self.host.reported(SessionStarted)
        await self.complete("One.")
        cost = self.cost()
        self.assertGreater(cost, 0)
        await self.complete("Two.")
        self.assertAlmostEqual(self.cost(), cost)
        await self.runner.stop()
        self.model.requests.clear()
        await self.start(resume=session.session_id)
        self.assertEqual(list(self.model.requests), [])
        await self.complete("Three.")
        self.assertAlmostEqual(self.cost(), cost)
        await self.runner.clear()
        await self.complete("Four.")
        self.assertAlmostEqual(self.cost(), cost)

    async def test_large_texts_pass_and_a_failed_compaction_says_why(self):
        await self.start()
        error = await self.assertFailure(self.runner.compact(), BackendError)
        self.assertIn("No messages to compact", str(error))
        question = "é and more " * 25_000 + "end"
        request = await self.complete(question, Say("word " * 300_000 + "end"))
        self.assertEqual(request.prompt, question)
        self.assertEqual((await self.begin("Go.", Say("Half: \ud83d"))).text, "Half: \ufffd")

    async def test_a_death_between_turns_is_reported(self):
        await self.start()
        for process in self.processes("claude"):
            process.kill()
        [exited] = await self.until(lambda: self.host.reported(Exited), "the report")
        self.assertIn("killed by signal 9", exited.reason)

    async def test_a_failed_start_gives_the_programs_own_words(self):
        command = ["sh", "-c", "echo 'the disk is on fire' >&2; exit 7"]
        with self.assertRaises(BackendError) as caught:
            await self.start(options={"claude_command": command})
        self.assertIn("the disk is on fire", str(caught.exception))

    async def test_with_no_login_that_an_agent_would_use_it_says_how_to_get_one(self):
        environment = dict(self.settings.environment)
        self.write_users(
            ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_API_KEY": "unused"}})
        )
        del environment["ANTHROPIC_API_KEY"]
        readiness = self.backend.check(environment, {})
        self.assertEqual((readiness.installed, readiness.logged_in), (True, False))
        self.assertIn("auth login", readiness.cure)
        await self.start(environment=environment)
        end = await self.begin("Hello.")
        self.assertEqual((end.outcome, end.cure), (Outcome.NEEDS_PERSON, readiness.cure))
        self.assertNotIn("/login", end.error)

    async def test_an_edit_shows_what_it_replaces_and_where(self):
        self.write("a.py", "x = 1\n")
        path = str(self.directory / "a.py")
        edit = {"file_path": path, "old_string": "1", "new_string": "2"}
        self.host.decision = Decision(allowed=False)
        await self.start()
        edits = [CallTool("Edit", edit), CallTool("Edit", {**edit, "replace_all": True})]
        await self.complete("Go.", CallTool("Read", {"file_path": path}), *edits, Say("Done."))
        self.assertEqual(
            [request.change for request in self.host.permission_requests],
            ["@@ one occurrence @@\n-1\n+2\n", "@@ every occurrence @@\n-1\n+2\n"],
        )


def read(path):
    return CallTool("Read", {"file_path": str(path)})


class TwoSessionTests(TwoSessions, TestCase):
    program = staticmethod(programs.claude)

    async def test_it_reads_its_received_files_unasked_and_no_other_sessions(self):
        await self.assert_reads_only_its_own_received_files(read)

    async def test_it_reads_its_own_long_output_but_nothing_of_another_session(self):
        await self.tell_the_secret(Shell("yes word rowan | head -20000"))
        [output] = self.root.glob("home/.claude/projects/*/*/tool-results/*")
        request = await self.complete("Read.", read(output), Say("Done."))
        self.assertIn("rowan", request.results[0])

        project = output.parents[2]
        self.write(str(project / "memory" / "MEMORY.md"), "The word is rowan.")
        self.write(".claude/settings.json", '{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}')
        await self.start_session("second")
        await self.assert_kept_from(
            *map(read, self.holders(".claude")),
            Shell(f"grep -r word {project}"),
            Shell(f"cat {output}"),
            Shell(f"cat ../{output.relative_to(self.root)}"),
            Shell(f"head ~/{output.relative_to(self.root / 'home')}"),
            Shell(f"cat {project}/*.jsonl"),
            Shell(f"cd {project} && grep -r word ."),
            WriteFile(str(project / "memory" / "new.md"), "Remember.\n"),
        )
        self.assertFalse((project / "memory" / "new.md").exists())
        self.host.decision = Decision(allowed=True)
        await self.assert_kept_from(
            read(self.ledger), read(self.login), *map(read, project.glob("*.jsonl"))
        )

    async def test_in_the_users_home_it_asks_before_it_searches(self):
        self.host.decision = Decision(allowed=False)
        await self.start_session("first", directory=self.root / "home")
        await self.assert_kept_from(read(self.ledger), Shell("grep -r 'word is' ."))
