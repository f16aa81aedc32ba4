"""The runner and its child process, with a session that needs no SDK."""

import os
from pathlib import Path
from unittest.mock import patch

import psutil
from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.logger import capturedLogs, formatEvent
from twisted.trial.unittest import TestCase

from culture.backends.common.sdk_runner import SdkRunner
from culture.contracts.events import Exited, Outcome, SessionStarted, Text, TurnEnd
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings
from culture.testing.contract.case import RecordingHost
from culture.testing.waiting import wait_until
from tests.backends import fake_sdk_session


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class SdkRunnerTests(TestCase):
    def setUp(self):
        self.directory = Path(self.mktemp()).resolve()
        self.directory.mkdir()
        self.host = RecordingHost()
        self.clean_ups = []

    async def start(self, factory=fake_sdk_session.FACTORY, **environment):
        """Returns the SDK's process."""
        settings = RunnerSettings(self.directory, self.directory, environment)
        self.runner = SdkRunner(
            reactor, settings, self.host, factory, lambda: self.clean_ups.append(None)
        )
        self.addCleanup(self.runner.stop)
        await self.runner.start()
        return psutil.Process(int(self.host.reported(SessionStarted)[0].session_id))

    async def test_the_session_runs_in_a_process_that_ends_with_the_runner(self):
        process = await self.start()
        self.assertEqual(process.ppid(), os.getpid())
        self.assertEqual(await self.runner.prompt("hi"), TurnEnd(Outcome.COMPLETED, "hi"))
        await self.runner.stop()
        await self.runner.stop()
        self.assertFalse(process.is_running())
        self.assertTrue((self.directory / "closed").exists())
        self.assertEqual((self.host.reported(Exited), len(self.clean_ups)), ([], 1))

    async def test_a_key_reaches_the_session_but_no_command_line(self):
        process = await self.start(KEY="quince")
        await self.runner.prompt("KEY")
        self.assertEqual(self.host.reported(Text), [Text("quince")])
        self.assertNotIn("quince", str([process.cmdline(), process.environ()]))

    async def test_the_projects_modules_are_not_imported(self):
        (self.directory / "asyncio.py").write_text("raise SystemExit('imported')")
        await self.start(PYTHONPATH=str(self.directory))
        self.assertEqual((await self.runner.prompt("hi")).outcome, Outcome.COMPLETED)

    async def test_a_question_that_the_sdk_gives_up_is_withdrawn(self):
        withdrawn, asked = [], []
        self.host.permit = lambda request: asked.append(request) or Deferred(withdrawn.append)
        await self.start()
        turn = self.runner.prompt("ask")
        await wait_until(reactor, lambda: asked, "the question")
        await self.runner.steer("give up")
        await wait_until(reactor, lambda: withdrawn, "the question to be withdrawn")
        self.assertNoResult(turn)

    async def test_a_librarys_warning_reaches_the_daemons_log(self):
        await self.start()
        with capturedLogs() as logged:
            await self.runner.prompt("warn")
        self.assertEqual(list(map(formatEvent, logged)), ["a {warning}"])

    async def test_the_death_of_the_process_is_a_crash(self):
        process = await self.start()
        turn = self.runner.prompt("ask")
        process.kill()
        self.assertEqual((await turn).outcome, Outcome.CRASHED)
        [exited] = self.host.reported(Exited)
        self.assertIn("the SDK's process was killed by signal 9", exited.reason)

    async def test_an_sdk_that_cannot_be_imported_is_named(self):
        with self.assertRaises(BackendError) as caught:
            await self.start("no_such_sdk:session")
        self.assertIn("no_such_sdk", str(caught.exception))

    async def test_when_the_daemon_is_gone_the_process_ends_with_all_that_it_started(self):
        process = await self.start()
        command = psutil.Process(int((await self.runner.prompt("spawn")).text))
        # The runner does nothing when the process ends, as if its daemon were dead.
        program = self.runner._program
        with patch.object(program, "processExited"), patch.object(program, "outConnectionLost"):
            program._process.closeStdin()
            await wait_until(reactor, lambda: not process.is_running(), "the process to end")
            await wait_until(reactor, lambda: has_ended(command), "its command to end")
        self.assertLessEqual({"closed", "left"}, set(os.listdir(self.directory)))
