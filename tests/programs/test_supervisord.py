"""Real supervisord, on the sections that ``culture service install`` writes."""

import contextlib
import os
import signal
from xmlrpc.client import Fault, ServerProxy

from culture.cli.daemons import processes
from culture.testing.requirements import require_extra
from tests.cli.daemons import ProcessCase

CONFIG = """\
[supervisord]
nodaemon=true
silent=true
logfile=%(here)s/supervisord.log
pidfile=%(here)s/supervisord.pid
childlogdir=%(here)s

[unix_http_server]
file=%(here)s/supervisor.sock

[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface

[include]
files=*/supervisord.conf
"""


class SupervisordTests(ProcessCase):
    def setUp(self):
        super().setUp()
        require_extra("dev")
        from supervisor.xmlrpc import SupervisorTransport

        self.home = self.root / "an odd, $pecial home"
        os.environ["CULTURE_HOME"] = str(self.home)
        self.declare_echo()
        self.configure(f"a: {self.project}")
        self.culture("service", "install", "--supervisord")
        config = self.write(self.root / "supervisord.ini", CONFIG)
        self.supervisord = self.spawn("-c", config, module="supervisor.supervisord")
        self.addCleanup(self.shut_down)
        socket = self.root / "supervisor.sock"
        self.wait_for(socket.exists)
        transport = SupervisorTransport(serverurl=f"unix://{socket}")
        self.addCleanup(transport.close)
        self.control = ServerProxy("http://localhost", transport).supervisor

    def shut_down(self):
        self.supervisord.terminate()
        self.supervisord.communicate(timeout=120)

    def process(self):
        return self.control.getProcessInfo("culture-spark-a")

    def wait_until_up(self, other_than=None):
        def is_up():
            (agent,) = self.json("status")["agents"]
            return agent["connected"] and agent["pid"] != other_than

        self.wait_for(is_up)
        self.wait_for(lambda: self.process()["statename"] == "RUNNING")
        return self.process()["pid"]

    def starts(self):
        return (self.root / "supervisord.log").read_text().count("spawned: 'culture-spark-a'")

    def test_a_crash_is_restarted_a_failed_start_is_paused_after_and_a_stop_is_final(self):
        first = self.wait_until_up()
        os.kill(first, signal.SIGKILL)
        second = self.wait_until_up(other_than=first)
        self.assertEqual(self.json("status", "a")["pid"], second)
        self.assertIn("model answered", self.run_culture("doctor", "--deep"))

        self.declare_echo(max_hops="many")
        os.kill(second, signal.SIGKILL)
        # On a slow machine it outlasts startsecs, and its status then tells supervisord to stop.
        self.wait_for(
            lambda: self.starts() > 2 and self.process()["statename"] in ("BACKOFF", "EXITED")
        )

        self.declare_echo()
        with contextlib.suppress(Fault):  # It is being tried again already.
            self.control.startProcess("culture-spark-a")
        self.wait_until_up()
        starts = self.starts()
        self.culture("stop", "a")
        self.wait_for(lambda: self.process()["statename"] == "EXITED")
        for _ in processes.polling(3):  # It looks over its processes once a second.
            self.assertEqual((self.process()["exitstatus"], self.starts()), (0, starts))
