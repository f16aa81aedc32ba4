"""When a daemon is started again, on a fake clock."""

import signal
from pathlib import Path

from twisted.internet.error import ProcessTerminated
from twisted.internet.task import Clock
from twisted.python.failure import Failure
from twisted.trial.unittest import SynchronousTestCase

from culture.config.home import Home
from culture.services.kept_daemon import STEADY_SECONDS, KeptDaemon
from culture.services.launching import Invocation
from culture.services.pidfile import DaemonFiles


class Spawner(Clock):
    def __init__(self):
        super().__init__()
        self.children = []

    def spawnProcess(self, protocol, *words, **options):
        self.children.append(protocol)


class BackoffTests(SynchronousTestCase):
    def setUp(self):
        home = Home(Path(self.mktemp()).absolute())
        home.create(home.pids)
        self.clock, self.alerts = Spawner(), []
        self.files = DaemonFiles(home, "server", "spark")
        self.daemon = KeptDaemon(
            self.clock,
            self.files,
            Invocation(["daemon"], {"A_TOKEN": "hush-hush-hush"}, "/"),
            lambda files, invocation, text: self.alerts.append(text),
            lambda daemon: None,
        )
        self.daemon.startService()
        held = self.files.claim()
        self.files.publish({})
        self.assertTrue(self.successResultOf(self.daemon.until_up()))
        self.files.release(held)

    def tearDown(self):
        if self.clock.children:
            self.assertIsNone(self.end(exitCode=0))

    def end(self, **how):
        """Returns the seconds until the next start, if there is one."""
        self.clock.children.pop().processEnded(Failure(ProcessTerminated(**how)))
        for call in self.clock.getDelayedCalls():
            wait = call.getTime() - self.clock.seconds()
            self.clock.advance(wait)
            self.assertEqual(len(self.clock.children), 1)
            return wait
        return None

    def test_the_wait_grows_to_a_bound_and_a_good_run_ends_it(self):
        waits = [self.end(signal=signal.SIGKILL) for _ in range(1000)]
        self.assertEqual(waits, [1, 2, 4, 8, 16] + [30] * 995)
        self.clock.advance(20)
        self.assertEqual([self.end(exitCode=1), self.end(exitCode=1)], [0, 1])
        self.assertEqual(self.files.history()["restarts"], 1002)

    def test_each_crash_loop_raises_one_alert(self):
        for loops in (0, 1):
            for _ in range(4):
                self.end(exitCode=1)
            self.assertEqual(len(self.alerts), loops)
            for _ in range(20):
                self.end(exitCode=1)
            self.assertEqual(len(self.alerts), loops + 1)
            self.clock.advance(STEADY_SECONDS)

    def test_a_config_error_is_told_without_secrets_and_not_retried(self):
        self.clock.children[0].childDataReceived(2, b"bad: hush-hush-hush\n")
        self.assertIsNone(self.end(exitCode=78))
        self.assertEqual(self.alerts, ["cannot start again: bad: [secret]"])
        self.assertEqual(
            self.files.history(), {"restarts": 0, "last_exit": "bad: [secret]", "kept": False}
        )
