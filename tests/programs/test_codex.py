import socket
import sys
from dataclasses import replace

from twisted.trial.unittest import TestCase

from culture.contracts.events import Decision, SessionStarted
from culture.contracts.interfaces import BackendError
from culture.testing import contract
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from culture.testing.rpc_programs import codex


def codex_on_its_default_model(url, home):
    """That model calls its tools from JavaScript."""
    return replace(codex(url, home), model="gpt-6.1-sol")


class CodexContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(codex)
    missing_program = {"codex_command": "/no-such-program"}
    can_steer = True


class DefaultModelContractTests(CodexContractTests):
    program = staticmethod(codex_on_its_default_model)


class CodexTests(RunnerCase, TestCase):
    program = staticmethod(codex)

    async def test_an_allowed_command_stays_in_the_sandbox_even_after_a_resume(self):
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(str(self.root / "socket"))
        listener.listen()
        connect = f"import socket as s; s.socket(s.AF_UNIX).connect('{self.root}/socket')"
        await self.start()
        [session] = self.host.reported(SessionStarted)
        for name in ["first", "resumed"]:
            command = f'touch {name}; {sys.executable} -S -c "{connect}" || true'
            request = await self.complete("Go.", Shell(command), Say("Done."))
            self.assertEqual(len(self.host.permission_requests), 1)
            self.assertTrue(self.exists(name))
            self.assertIn("PermissionError", request.results[0])
            await self.runner.stop()
            await self.start(resume=session.session_id)

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/codex.md."""
        self.write("inside.txt", "The word is rowan.")
        self.write_users("outside.txt", "The word is hazel.")
        self.write_users(".codex/AGENTS.md", "The user's word is alder.")
        self.write_users(".codex/rules/own.rules", 'prefix_rule(pattern=["touch", "listed"])')
        self.host.decision = Decision(allowed=False)
        await self.start(thinking="high")
        patch = "*** Begin Patch\n*** Add File: new.txt\n+x\n*** End Patch"
        leave = {"cmd": "touch out", "sandbox_permissions": "require_escalated"}
        request = await self.complete(
            "Go.",
            Shell("touch listed"),
            Shell("cat inside.txt"),
            Shell("cat ~/outside.txt"),
            Shell(f"apply_patch <<'END'\n{patch}\nEND"),
            CallTool("exec_command", leave),
            Say("Done."),
        )
        print(self.host.permission_requests, request.results)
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
