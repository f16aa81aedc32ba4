import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.trial.unittest import TestCase

from culture.backends.common import process_tree
from culture.backends.common.process_tree import ProcessTree
from culture.contracts.interfaces import BackendError
from culture.net import processes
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
        self.patch(processes, "GRACE_SECONDS", 0.1)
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
        _, leftover = self.run_program({processes.MARK_VARIABLE: "abandoned"})
        _, stranger = self.run_program({processes.MARK_VARIABLE: "other"})
        tree = await self.begin()
        self.assertEqual((is_alive(leftover), is_alive(stranger)), (False, True))
        await tree.end()
        self.assertEqual(os.listdir(self.state / "runs"), [])

    async def test_an_unusable_state_directory_is_named(self):
        self.state.touch()
        with self.assertRaisesRegex(BackendError, "cannot write in"):
            await self.begin()

    async def orphan_counted_on_macos(self):
        """It has no mark, no parent and a session of its own, so only the census knows it."""
        clock = Clock()
        tree = ProcessTree(clock, self.state, "darwin")
        await tree.begin()
        program, command = self.run_program({}, "start_new_session=True")
        tree.adopt(program.pid)
        clock.advance(process_tree.CENSUS_SECONDS)
        program.kill()
        program.wait()
        clock.advance(process_tree.CENSUS_SECONDS)
        return tree, clock, command

    def finish(self, tree, clock):
        ending = Deferred.fromCoroutine(tree.end())
        while not ending.called:
            time.sleep(processes.POLL_SECONDS)
            clock.advance(processes.POLL_SECONDS)
        self.assertEqual(clock.getDelayedCalls(), [])

    async def test_on_macos_an_orphan_is_ended_with_no_help_from_its_environment(self):
        tree, clock, command = await self.orphan_counted_on_macos()
        self.finish(tree, clock)
        self.assertFalse(is_alive(command))

    async def test_on_macos_a_killed_daemons_census_ends_its_orphan_but_not_a_reused_id(self):
        tree, clock, command = await self.orphan_counted_on_macos()
        self.addCleanup(self.finish, tree, clock)
        _, stranger = self.run_program({})
        [record] = (self.state / "runs").iterdir()
        abandoned = record.read_bytes() + f"\0{stranger.pid} 1.0".encode()
        record.with_name("abandoned").write_bytes(abandoned)
        await self.begin()
        self.assertEqual((is_alive(command), is_alive(stranger)), (False, True))
