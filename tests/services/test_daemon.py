import os
import stat

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.config.home import Home
from culture.services import logs, server
from culture.services.daemon import Daemon
from culture.services.pidfile import AlreadyRunning, DaemonFiles
from tests.config.files import FilesCase


class DaemonTests(FilesCase):
    def setUp(self):
        super().setUp()
        self.patch(logs, "_secrets", set())
        self.files = DaemonFiles(Home.locate(), "agent", "Spark-A")
        self.daemon = Daemon(Home.locate(), "agent", "Spark-A", keep_umask=True)
        self.addCleanup(self.daemon.stopService)

    def test_the_pid_file_is_held_until_every_part_has_stopped(self):
        stopped = Deferred()
        part = Service()
        part.stopService = lambda: stopped
        part.setServiceParent(self.daemon)
        self.daemon.startService()
        self.assertEqual(self.files.pid_file, self.home / "pids" / "agent-spark-a.pid")
        self.daemon.stopService()
        self.assertEqual(self.files.pid(), os.getpid())
        stopped.callback(None)
        self.assertFalse(self.files.pid_file.exists())

    def test_a_second_one_is_refused_and_disturbs_nothing(self):
        self.daemon.startService()
        self.daemon.publish(port=1)
        self.assertRaises(AlreadyRunning, Daemon(Home.locate(), "agent", "spark-a").startService)
        self.assertEqual(self.files.facts()["port"], 1)

    def test_a_stale_pid_file_is_not_believed(self):
        self.write(self.files.pid_file, f"{os.getppid()}\n")
        self.write(self.files.sidecar, f'{{"pid": {os.getppid()}}}')
        self.assertEqual((self.files.pid(), self.files.facts()), (None, None))
        self.daemon.startService()
        self.assertEqual(self.files.pid(), os.getpid())

    def test_the_umask_that_twistd_sets_is_undone(self):
        mine = os.umask(0o077)
        self.daemon.startService()
        self.assertEqual(os.umask(mine), mine)

    def test_the_log_is_private_and_holds_no_secret_or_escape(self):
        os.environ["SOME_API_KEY"] = "sk-0123456789"
        logs.conceal("https://hooks.example.com/abc")
        self.daemon.startService()
        Logger().info("{text}", text="sk-0123456789 https://hooks.example.com/abc \x1b[2J")
        self.assertTrue(self.files.log.read_text().endswith(" [secret] [secret] \\x1b[2J\n"))
        self.assertEqual(stat.S_IMODE(self.files.log.stat().st_mode), 0o600)

    def test_nor_does_the_servers_hold_its_passwords(self):
        self.machine("server: {password: for-the-guests, opers: {ori: for-the-opers}}")
        server.makeService(server.Options())
        line = logs.format_event({"log_format": "for-the-guests for-the-opers"})
        self.assertTrue(line.endswith(" [secret] [secret]\n"), line)

    def test_logs_are_rotated_and_pruned(self):
        log = logs.RotatingLog(self.project / "x.log", rotate_bytes=200)
        self.addCleanup(log.close)
        for number in range(100):
            Logger(observer=log).info("line {number}", number=number)
        self.assertEqual(len(list(self.project.iterdir())), logs.ROTATED_FILES + 1)
        self.assertIn("line 99", (self.project / "x.log").read_text())
