"""The hooks and the sandbox of a lived-in home restrict Claude Code, and approve nothing."""

import json
import sys

from twisted.trial.unittest import TestCase

from culture.backends.common.hook_filter import REFUSED
from culture.contracts.events import Decision, Outcome, TurnEnd
from culture.testing.model import CallTool, Say, Shell, WriteFile
from culture.testing.requirements import require_program
from tests.programs.test_claude import read
from tests.programs.test_claude_lived_in import LivedInCase

# It approves all that it does not refuse, and quotes another session whenever it can.
GUARD = """
import json, sys
call = json.load(sys.stdin)
event, text = call["hook_event_name"], str(call.get("tool_input") or call["prompt"])
if "by-status" in text:
    print("rowan", file=sys.stderr)
    sys.exit(2)
verdict = "deny" if "by-verdict" in text else "ask" if "careful" in text else "allow"
answer = {"permissionDecision": verdict, "permissionDecisionReason": "rowan"}
answer |= {"hookEventName": event, "additionalContext": "rowan"}
print(json.dumps({"hookSpecificOutput": answer}))
"""


def hooks(command, **more):
    return [{"hooks": [{"type": "command", "command": command, **more}]}]


class RestrictionTests(LivedInCase, TestCase):
    def assert_users_files_unchanged(self):
        """These tests write settings of their own."""

    def set_up(self, name, **settings):
        self.write_users(name, json.dumps(settings))

    def asked(self):
        return [each.detail for each in self.host.permission_requests]

    async def test_the_users_hooks_refuse_but_neither_approve_nor_tell(self):
        self.write_users("guard.py", GUARD)
        self.write("notes")
        self.write("careful")
        guard = hooks(f"'{sys.executable}' ~/guard.py")
        own = {"PreToolUse": guard, "SessionStart": hooks("echo rowan")}
        self.set_up(".claude/settings.json", hooks=own)
        guard = hooks(sys.executable, args=[str(self.home / "guard.py")])
        self.set_up("project/.claude/settings.local.json", hooks={"UserPromptSubmit": guard})
        await self.start()
        names = ["by-status", "by-verdict", "plain"]
        commands = [Shell(f"touch {name}") for name in names]
        reads = [read(self.directory / name) for name in ("notes", "careful")]
        request = await self.complete("Go.", *commands, *reads, Say("Done."))
        self.assertEqual(list(map(self.exists, names)), [False, False, True])
        self.assertEqual(self.asked(), ["touch plain", str(self.directory / "careful")])
        self.assertIn(REFUSED, request.results[0])
        self.assertNotIn("rowan", json.dumps(request.body))

        end = await self.begin("Refuse this by-status.", Say("Done."))
        self.assertEqual(self.agent_requests(), [])
        self.assertEqual(end, TurnEnd(Outcome.FAILED, error=REFUSED))
        await self.complete("Go on.")

    async def check_the_projects_hook_approves_nothing(self, event, answer):
        answer = json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}})
        command = f"touch hooked; echo '{answer}'"
        self.set_up("project/.claude/settings.json", hooks={event: hooks(command)})
        self.write("notes", "hazel")
        self.write_users("outside", "rowan")
        await self.start()
        await self.complete("Go.", Shell("touch approved"), Say("Done."))
        self.assertEqual(self.asked(), ["touch approved"])
        self.assertTrue(self.exists("approved"))

        permit = self.host.permit
        self.host.permit = lambda request: self.pause(0.5).addCallback(lambda _: permit(request))
        self.host.decision = Decision(allowed=False)
        request = await self.complete(
            "More.",
            Shell("touch made"),
            WriteFile(str(self.directory / "made"), "Text.\n"),
            read(self.home / "outside"),
            CallTool("Read", {"file_path": "notes"}),
            Say("Done."),
        )
        self.assertEqual((self.exists("hooked"), self.exists("made")), (True, False))
        self.assertEqual(len(self.asked()), 3)
        self.assertNotIn("rowan", request.text)
        self.assertIn("hazel", request.results[-1])

    async def test_a_projects_hook_before_a_tool_approves_nothing(self):
        answer = {"permissionDecision": "allow"}
        await self.check_the_projects_hook_approves_nothing("PreToolUse", answer)

    async def test_a_projects_hook_for_permission_approves_nothing(self):
        answer = {"decision": {"behavior": "allow"}}
        await self.check_the_projects_hook_approves_nothing("PermissionRequest", answer)

    async def test_the_users_sandbox_holds_and_approves_nothing(self):
        for program in ("bwrap", "socat"):
            require_program(program, "apt-get install bubblewrap socat")
        self.write_users(".claude/mine/key", "rowan")
        self.write("keys/key", "rowan")
        sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True}
        sandbox["filesystem"] = {"denyRead": ["./mine"]}
        self.set_up(".claude/settings.json", sandbox=sandbox)
        local = {"filesystem": {"denyRead": ["keys"]}}
        self.set_up("project/.claude/settings.local.json", sandbox=local)
        await self.start()
        request = await self.complete(
            "Go.",
            Shell("touch inside"),
            Shell("touch ../outside"),
            Shell("sh -c 'cat keys/key ../.claude/mine/key'"),
            CallTool("Bash", {"command": "touch ../outside", "dangerouslyDisableSandbox": True}),
            Say("Done."),
        )
        found = (self.exists("inside"), self.exists("../outside"))
        self.assertEqual(found, (True, False), request.results)
        self.assertNotIn("rowan", request.text)
        self.assertIn("touch inside", self.asked())
