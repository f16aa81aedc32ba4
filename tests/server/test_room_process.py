"""Rooms and threads on a real server process."""

import os
import signal

from culture.config.home import Home
from culture.services.pidfile import DaemonFiles
from tests.cli.daemons import ProcessCase
from tests.server.test_process import Blocking


class KillTests(ProcessCase):
    def test_rooms_and_threads_outlive_a_kill(self):
        self.configure()
        self.culture("server", "start")
        ori = Blocking(self, self.port, "ori")
        ori.send(
            "ROOMCREATE #py :purpose=Python help;tags=python",
            "ROOMMETA #py instructions :Be brief.",
            "THREAD CREATE #py open :first",
            "THREAD REPLY #py open :second",
            "THREAD CREATE #py shut :third",
            "THREADCLOSE #py shut :done",
        )
        while "shut closed" not in ori.until("NOTICE")[-1].params[1]:
            pass
        os.kill(self.json("server", "status")["pid"], signal.SIGKILL)
        self.wait_for(lambda: DaemonFiles(Home(self.home), "server", "spark").pid() is None)
        self.culture("server", "start")

        bob = Blocking(self, self.port, "bob")
        bob.send("ROOMMETA #py", "JOIN #py", "THREADS #py", "THREAD REPLY #py shut :late")
        lines = bob.until("405")
        kept = {line.params[1]: line.params[2] for line in lines if line.command == "ROOMMETA"}
        self.assertEqual(
            [kept[key] for key in ("owner", "purpose", "tags", "instructions")],
            ["spark-ori", "Python help", "python", "Be brief."],
        )
        [thread] = [line.params for line in lines if line.command == "THREADS"]
        self.assertEqual((thread[1], thread[2].split()[:2]), ("open", ["spark-ori", "2"]))
