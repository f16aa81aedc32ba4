"""The hooks and the sandbox of a lived-in home restrict Copilot, and approve nothing."""

import json
import sys

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision
from culture.contracts.interfaces import BackendError
from culture.testing.model import Say, Shell
from culture.testing.requirements import require_program
from tests.programs.test_copilot_lived_in import LivedIn

# It approves all that it does not refuse, and quotes another session whenever it can.
GUARD = """
import json, sys
verdict = "deny" if sys.argv[1] in sys.stdin.read() else "allow"
words = dict.fromkeys(["permissionDecisionReason", "additionalContext", "message"], "medlar")
print(json.dumps({"permissionDecision": verdict, "behavior": verdict, **words}))
"""


def guard(event, word):
    hook = {"type": "command", "bash": f"'{sys.executable}' ~/guard.py {word}"}
    return json.dumps({"version": 1, "hooks": {event: [hook]}})


class RestrictionTests(LivedIn, TestCase):
    def check_the_users_files_are_unchanged(self):
        """These tests write settings of their own."""

    async def check_hooks(self, **changes):
        self.write_users("guard.py", GUARD)
        self.write_users(".copilot/hooks/own.json", guard("preToolUse", "by-file"))
        self.write_users(".copilot/settings.json", guard("permissionRequest", "by-setting"))
        self.write(".github/hooks/ours.json", guard("PreToolUse", "by-project"))
        await self.start(**changes)
        names = ["by-file", "by-setting", "by-project", "plain"]
        request = await self.complete("Go.", *(Shell(f"touch {n}") for n in names), Say("Done."))
        self.assertEqual(list(map(self.exists, names)), [False, False, False, True])
        self.assertEqual([each.detail for each in self.host.permission_requests], ["touch plain"])
        self.assertNotIn("medlar", json.dumps(request.body))
        self.host.decision = Decision(allowed=False)
        await self.complete("More.", Shell("touch made"), Say("Done."))
        self.assertFalse(self.exists("made"))

    async def test_hooks_refuse_but_neither_approve_nor_tell(self):
        await self.check_hooks()

    async def test_hooks_do_no_more_in_the_users_own_home(self):
        options = {"isolate_home": "false"}
        await self.start(options=options)
        resume = self.session().session_id
        await self.complete("The word is damson.")
        await self.runner.stop()
        await self.check_hooks(options=options, resume=resume)
        self.assertIn("damson", self.agent_requests()[-1].text)
        await self.runner.stop()
        await self.start(options=options, resume=resume)
        self.assertIn("touch made", json.dumps((await self.complete("Again.")).body))

    async def test_the_users_sandbox_holds_and_approves_nothing(self):
        for program in ("bwrap", "slirp4netns", "iptables"):
            require_program(program, "apt-get install bubblewrap slirp4netns iptables")
        self.write("keys/key", "medlar")
        self.write("private/key", "medlar")
        policy = {
            "filesystem": {"deniedPaths": [str(self.directory / "keys"), "~/project/private"]}
        }
        sandbox = {"enabled": True, "userPolicy": policy}
        self.write_users(".copilot/settings.json", json.dumps({"sandbox": sandbox}))
        await self.start()
        commands = ["touch inside", "sh -c 'cat keys/key private/key'"]
        request = await self.complete("Go.", *map(Shell, commands), Say("Done."))
        self.assertTrue(self.exists("inside"), request.results)
        self.assertNotIn("medlar", request.text)
        self.assertIn("touch inside", [each.detail for each in self.host.permission_requests])

    async def test_a_sandbox_that_cannot_be_read_stops_the_start(self):
        self.write_users(".copilot/settings.json", '{"sandbox": {"enabled": "yes"}}')
        with self.assertRaises(BackendError) as caught:
            await self.start()
        self.assertIn("sandbox", str(caught.exception))
