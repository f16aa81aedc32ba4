"""What chat is told when an agent's program fails, with real processes."""

import json
import resource

import psutil
from twisted.trial.unittest import SkipTest, SynchronousTestCase

from culture.harness.sessions.faults import cause_of_crash, without_traceback
from tests.cli.daemons import ProcessCase

TRACEBACK = """\
Traceback (most recent call last):
  File "/opt/agent.py", line 3, in <module>
    think(deeply)
    ^^^^^^^^^^^^^
KeyError: 'model'
"""


class WordingTests(SynchronousTestCase):
    def test_of_a_traceback_only_the_exception_is_told(self):
        chained = f"{TRACEBACK.replace('KeyError', 'OSError')}\nDuring handling:\n\n{TRACEBACK}"
        for quoted in (TRACEBACK, TRACEBACK[20:], chained, f"Loading\n{TRACEBACK}Goodbye\n"):
            told = without_traceback(f"agent exited with status 1: {quoted}")
            self.assertEqual(told, "agent exited with status 1: KeyError: 'model'")
        self.assertEqual(without_traceback(TRACEBACK), "KeyError: 'model'")

    def test_other_errors_are_told_whole(self):
        for error in ("not logged in:\nrun login", "[Errno 23] Too many open files in system"):
            self.assertEqual(cause_of_crash(error), error)

    def test_a_child_that_ran_out_of_descriptors_gets_the_cure(self):
        python = TRACEBACK.replace("KeyError: 'model'", "OSError: [Errno 24] Too many open files")
        for error in (python, "Error: EMFILE: too many open files, open 'x'"):
            self.assertIn("ulimit -n", cause_of_crash(error))


class FaultTests(ProcessCase):
    def start(self, **keys):
        self.configure(f"a: {self.project}")
        self.declare_echo(**keys)
        self.culture("up")
        return psutil.Process(self.json("status", "a")["pid"])

    def ask(self, text):
        self.run_culture("channel", "message", "#general", text)

    def hear(self, words):
        """The channel, once it holds these words."""
        self.wait_for(lambda: words in self.run_culture("channel", "read", "#general"))
        return self.run_culture("channel", "read", "#general")

    def test_a_traceback_goes_to_the_log_and_its_last_line_to_chat(self):
        steps = {"session/prompt": [{"stderr": TRACEBACK}, {"exit": 1}]}
        script = self.write(self.root / "script", json.dumps(steps))
        self.start(env={"FAKE_ACP_SCRIPT": str(script)})
        self.ask("@a go")
        self.assertNotIn("agent.py", self.hear("exited with status 1: KeyError: 'model'"))
        self.assertIn("think(deeply)", (self.home / "logs/agent-spark-a.log").read_text())

    def test_an_agent_out_of_descriptors_says_the_cure_and_recovers(self):
        if not hasattr(resource, "prlimit"):
            raise SkipTest("the limit of another process can be set only on Linux")
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
        daemon = self.start(rest_after_seconds=0.1)
        limits = daemon.rlimit(resource.RLIMIT_NOFILE)
        self.assertEqual(limits, (min(1024, hard), hard))
        self.wait_for(lambda: not daemon.children())

        # Enough for the pipes, but not for the child to take them up.
        daemon.rlimit(resource.RLIMIT_NOFILE, (daemon.num_fds() + 8, hard))
        self.ask("@a go")
        said = self.hear("acp cannot start")
        self.assertIn("it ran out of file descriptors, so raise the limit (`ulimit -n`", said)
        daemon.rlimit(resource.RLIMIT_NOFILE, limits)
        self.run_culture("agent", "message", "a", "!reset")  # In case it has failed three times.
        self.assertNotIn("Traceback", self.hear("echo: "))
