"""Real supervisord, on the sections that ``culture service install`` writes."""

import os
import signal
from xmlrpc.client import ServerProxy

from culture.cli import processes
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
        return self.process()["pid"]

    def assertStaysExited(self, status, starts):
        self.wait_for(lambda: self.process()["statename"] == "EXITED")
        for _ in processes.polling(3):  # It looks over its processes once a second.
            process = self.process()
            self.assertEqual((process["statename"], process["exitstatus"]), ("EXITED", status))
        log = (self.root / "supervisord.log").read_text()
        self.assertEqual(log.count("spawned: 'culture-spark-a'"), starts)

    def test_a_crash_is_restarted_and_neither_a_config_error_nor_a_stop_is(self):
        first = self.wait_until_up()
        os.kill(first, signal.SIGKILL)
        second = self.wait_until_up(other_than=first)
        self.assertEqual(self.json("status", "a")["pid"], second)
        self.assertIn("model answered", self.run_culture("doctor", "--deep"))

        self.declare_echo(max_hops="many")
        os.kill(second, signal.SIGKILL)
        self.wait_for(lambda: self.process()["exitstatus"] == os.EX_CONFIG)
        self.assertStaysExited(os.EX_CONFIG, starts=3)

        self.declare_echo()
        self.control.startProcess("culture-spark-a")
        self.wait_until_up()
        self.culture("stop", "a")
        self.assertStaysExited(0, starts=4)
