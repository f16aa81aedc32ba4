import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
from twisted.internet import reactor
from twisted.trial.unittest import TestCase

from culture.backends.common import process_tree
from culture.backends.common.process_tree import ProcessTree
from culture.contracts.interfaces import BackendError
from tests.processes import is_alive

START_SLEEPER = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.{on_term})
print(subprocess.Popen(["/bin/sleep", "300"], {how}).pid, flush=True)
time.sleep({linger})
"""


class ProcessTreeTests(TestCase):
    def setUp(self):
        self.state = Path(self.mktemp()).absolute()

    async def begin(self):
        tree = ProcessTree(reactor, self.state)
        await tree.begin()
        self.addCleanup(tree.end)
        return tree

    def run_program(self, environment, how="", linger=300, on_term="SIG_DFL"):
        """Start a program that starts a command, and return both."""
        source = START_SLEEPER.format(how=how, linger=linger, on_term=on_term)
        program = subprocess.Popen(
            [sys.executable, "-S", "-c", source],
            env=environment,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        with program.stdout:
            command = psutil.Process(int(program.stdout.readline()))
        self.addCleanup(program.wait)
        self.addCleanup(program.kill)
        self.addCleanup(lambda: is_alive(command) and command.kill())
        return program, command

    async def test_an_orphan_in_its_own_session_is_ended(self):
        tree = await self.begin()
        program, command = self.run_program(tree.environment, "start_new_session=True", linger=0)
        program.wait()
        await tree.end()
        self.assertFalse(is_alive(command))

    async def test_a_command_with_an_empty_environment_is_ended(self):
        tree = await self.begin()
        _, command = self.run_program(tree.environment, "env={}, start_new_session=True")
        await tree.end()
        self.assertFalse(is_alive(command))

    async def test_an_unmarked_orphan_in_the_programs_session_is_ended(self):
        tree = await self.begin()
        program, command = self.run_program({})
        tree.adopt(program.pid)
        program.kill()
        program.wait()
        await tree.end()
        self.assertFalse(is_alive(command))

    async def test_what_ignores_sigterm_is_killed(self):
        self.patch(process_tree, "GRACE_SECONDS", 0.1)
        tree = await self.begin()
        program, command = self.run_program(tree.environment, on_term="SIG_IGN")
        await tree.end()
        self.assertEqual(program.wait(30), -9)
        self.assertFalse(is_alive(command))

    async def test_a_live_run_in_the_same_directory_is_left_alone(self):
        _, command = self.run_program((await self.begin()).environment)
        await (await self.begin()).end()
        self.assertTrue(is_alive(command))

    async def test_a_copy_of_a_live_runs_folder_ends_nothing(self):
        _, command = self.run_program((await self.begin()).environment)
        self.state = Path(shutil.copytree(self.state, self.mktemp())).absolute()
        await (await self.begin()).end()
        self.assertEqual((is_alive(command), os.listdir(self.state / "runs")), (True, []))

    async def test_leftovers_of_a_killed_daemon_are_ended_and_strangers_are_not(self):
        (self.state / "runs").mkdir(parents=True)
        (self.state / "runs" / "abandoned").touch()
        _, leftover = self.run_program({process_tree.MARK_VARIABLE: "abandoned"})
        _, stranger = self.run_program({process_tree.MARK_VARIABLE: "other"})
        tree = await self.begin()
        self.assertEqual((is_alive(leftover), is_alive(stranger)), (False, True))
        await tree.end()
        self.assertEqual(os.listdir(self.state / "runs"), [])

    async def test_an_unusable_state_directory_is_named(self):
        self.state.touch()
        with self.assertRaisesRegex(BackendError, "cannot write in"):
            await self.begin()
