"""Each real program offers the model the skill that ``culture skills install`` wrote."""

import subprocess
import sys

from twisted.trial.unittest import TestCase

from culture.testing import programs, rpc_programs
from culture.testing.contract.case import RunnerCase


class FindsTheSkill(RunnerCase):
    in_project = False

    async def test_the_model_is_told_of_the_skill(self):
        where = ["--project", str(self.directory)] * self.in_project
        command = [sys.executable, "-m", "culture", "skills", "install", self.setup.backend, *where]
        subprocess.run(command, env=self.setup.environment, check=True, capture_output=True)
        await self.start()
        request = await self.complete("Hello")
        self.assertIn("Culture IRC network", str(request.body))


class ClaudeTests(FindsTheSkill, TestCase):
    program = staticmethod(programs.claude)
    in_project = True


class CodexTests(FindsTheSkill, TestCase):
    program = staticmethod(rpc_programs.codex)


class CopilotTests(FindsTheSkill, TestCase):
    program = staticmethod(programs.copilot)


class OpenCodeTests(FindsTheSkill, TestCase):
    program = staticmethod(rpc_programs.opencode)


class GeminiTests(FindsTheSkill, TestCase):
    program = staticmethod(rpc_programs.gemini)
