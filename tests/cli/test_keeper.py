"""Daemons that are kept alive, with real processes."""

import os
import secrets
import signal
import subprocess
import sys
from argparse import Namespace

import psutil

from culture.cli.daemons import keeper
from culture.cli.doctor.daemons import check_agents, check_server
from culture.cli.doctor.setup import Setup
from culture.config.home import Home
from culture.services.launching import Invocation, keeper_files
from culture.services.pidfile import DaemonFiles
from tests.cli.daemons import ProcessCase
from tests.processes import is_alive


class KeeperCase(ProcessCase):
    def setUp(self):
        super().setUp()
        self.declare_echo()
        self.configure(f"a: {self.project}")
        self.server = DaemonFiles(Home.locate(), "server", "spark")
        self.agent = DaemonFiles(Home.locate(), "agent", "spark-a")
        self.keeper = keeper_files(Home.locate())

    def kill(self, files, number=signal.SIGKILL):
        process = psutil.Process(files.pid())
        process.send_signal(number)
        self.wait_for(lambda: files.pid() != process.pid)

    def unkept(self):
        setup = Setup.read(Namespace(config=None))
        return [
            each for each in (*check_server(setup), *check_agents(setup)) if "unkept" in each.text
        ]

    def crash_and_return(self, files):
        self.kill(files)
        self.wait_for(files.facts)
        return psutil.Process(files.pid())


class RestartTests(KeeperCase):
    def test_each_daemon_returns_in_its_own_environment_and_down_leaves_nothing(self):
        os.environ["SOME_API_KEY"] = servers = secrets.token_hex(16)
        self.culture("server", "start")
        os.environ["SOME_API_KEY"] = agents = secrets.token_hex(16)
        self.culture("start", "a")
        self.assertEqual(self.agent.history(), {"restarts": 0, "last_exit": None, "kept": True})

        server, agent = map(self.crash_and_return, (self.server, self.agent))
        self.assertEqual(server.environ()["SOME_API_KEY"], servers)
        self.assertEqual(agent.environ()["SOME_API_KEY"], agents)
        self.assertEqual(server.ppid(), agent.ppid())
        self.assertEqual(
            self.agent.history(),
            {"restarts": 1, "last_exit": "it was killed by SIGKILL", "kept": True},
        )
        stored = b"".join(path.read_bytes() for path in self.root.rglob("*") if path.is_file())
        self.assertEqual([key for key in (servers, agents) if key.encode() in stored], [])

        family = [agent.parent(), *agent.parent().children(recursive=True)]
        self.culture("down")
        self.assertIsNone(self.keeper.pid())
        self.wait_for(lambda: not any(map(is_alive, family)))

    def test_leftovers_are_ended_even_if_the_agent_cannot_return(self):
        self.culture("up")
        mark = secrets.token_hex(16)
        stray = subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(300)"], env={"CULTURE_RUN_MARK": mark}
        )
        self.enterContext(stray)
        self.addCleanup(stray.kill)
        self.write(self.home / "agents/spark-a/acp/runs" / mark, "")
        self.declare_echo(max_hops="many")
        self.kill(self.agent)
        self.assertEqual(stray.wait(60), -signal.SIGTERM)
        self.wait_for(lambda: not self.agent.is_wanted())
        self.assertIn("max_hops", self.agent.history()["last_exit"])
        self.assertEqual(self.agent.history()["restarts"], 1)

    def test_a_stop_between_two_runs_is_final(self):
        self.culture("server", "start")
        keeper = psutil.Process(self.keeper.pid())
        self.kill(self.server)
        self.assertIn("Stopped", self.culture("down").out)
        self.wait_for(lambda: not is_alive(keeper))
        self.assertFalse(self.server.is_wanted())

    def test_sigterm_is_a_stop_and_not_a_crash(self):
        self.culture("server", "start")
        self.kill(self.server, signal.SIGTERM)
        self.wait_for(lambda: self.keeper.pid() is None)
        self.assertEqual(self.server.history(), {"restarts": 0, "last_exit": None, "kept": False})

    def test_the_keepers_death_stops_nothing_and_the_next_start_keeps_what_runs(self):
        os.environ["SOME_API_KEY"] = "the first"
        self.culture("up")
        pids = self.server.pid(), self.agent.pid()
        os.environ["SOME_API_KEY"] = "another"
        for number in (signal.SIGTERM, signal.SIGKILL):
            self.kill(self.keeper, number)
            self.assertFalse(self.agent.history()["kept"])
            self.assertEqual(len(self.unkept()), 2)
            self.culture("start", "a")
            self.assertEqual(self.unkept(), [])
            self.assertEqual((self.server.pid(), self.agent.pid()), pids)
            self.assertTrue(self.server.history()["kept"])
        self.assertEqual(self.crash_and_return(self.agent).environ()["SOME_API_KEY"], "the first")
        self.kill(self.server, signal.SIGTERM)
        self.wait_for(lambda: not self.server.is_wanted())

    def test_status_tells_of_a_dead_keeper_and_of_a_crash_that_it_did_not_see(self):
        self.culture("up")
        self.crash_and_return(self.agent)
        self.assertNotIn("keeper", self.culture("status").out)
        self.kill(self.keeper)
        self.assertIn("nothing would restart spark, spark-a.", self.culture("status").out)
        self.kill(self.agent)
        self.kill(self.server)
        printed = self.culture("status").out
        self.assertRegex(printed, "(?s)it has crashed.*spark-a +crashed.*while nothing kept it")
        self.assertNotIn("SIGKILL", printed)
        self.culture("stop", "a")
        self.assertRegex(self.culture("status").out, "spark-a +stopped")

    def test_a_daemon_in_the_foreground_is_left_to_its_own_manager(self):
        self.spawn("server", "start", "--foreground")
        self.wait_for(self.server.facts)
        self.assertIsNone(self.keeper.pid())
        self.culture("start", "a")
        self.assertEqual([each.history()["kept"] for each in (self.server, self.agent)], [0, 1])
        self.assertEqual(self.unkept(), [])

    def test_a_crash_does_not_carry_out_a_rename(self):
        self.culture("server", "start")
        self.configure(name="thor")
        self.crash_and_return(self.server)
        self.assertEqual(self.server.facts()["name"], "spark")

    def test_a_daemon_that_stands_down_stays_down_and_says_why(self):
        code = """if True:
            from twisted.internet import reactor
            from culture.services.daemon import Daemon, Home, exit_for_good
            daemon = Daemon(Home.locate(), "agent", "spark-a")
            daemon.startService()
            daemon.publish()
            reactor.addSystemEventTrigger("before", "shutdown", daemon.stopService)
            reactor.callLater(0.5, exit_for_good, reactor, "it has a twin")
            reactor.run()
        """
        self.assertEqual(self.spawn(code=code).wait(60), os.EX_CONFIG)
        self.assertFalse(self.agent.pid_file.exists())
        invocation = Invocation([sys.executable, "-c", code], dict(os.environ), str(self.root))
        keeper.start(self.agent, invocation)
        self.wait_for(lambda: self.keeper.pid() is None)
        self.assertEqual(
            self.agent.history(), {"restarts": 0, "last_exit": "it has a twin", "kept": False}
        )


class HangupTests(KeeperCase):
    def hang_up_until_started(self, process, files):
        """From the moment that the process has taken the signal in hand."""

        def is_guarded():
            with open(f"/proc/{process.pid}/status") as status:
                masks = [line.split()[1] for line in status if line[:6] in ("SigBlk", "SigCgt")]
            return any(int(mask, 16) & 1 for mask in masks)

        if not os.path.exists("/proc/self/status"):
            self.skipTest("there is no /proc to read signal masks from")
        while not is_guarded():
            pass
        self.assertIsNone(files.pid())
        self.wait_for(lambda: process.send_signal(signal.SIGHUP) or process.poll() or files.facts())
        self.assertIsNone(process.poll())
        self.wait_for(lambda: files.facts()["reload"])

    def test_sighup_during_start_up_is_a_reload(self):
        # Another test may have left it blocked, by running a command in this process.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})
        self.hang_up_until_started(self.spawn("server", "start", "--foreground"), self.server)
        twistd = "from twisted.scripts.twistd import run; run()"
        agent = self.spawn("-n", "--pidfile=", "culture-agent", "a", code=twistd)
        self.hang_up_until_started(agent, self.agent)

    def test_reload_names_a_key_that_is_ignored(self):
        self.declare_echo(mcp_server={})
        self.assertIn("mcp_servers?", self.culture("reload").err)

    def test_a_kept_daemon_takes_sighup_and_reload_as_it_starts_again(self):
        self.culture("server", "start")
        keeper = psutil.Process(self.keeper.pid())
        keeper.send_signal(signal.SIGHUP)
        self.kill(self.server)
        self.wait_for(lambda: any(map(is_alive, keeper.children())))
        keeper.children()[0].send_signal(signal.SIGHUP)
        self.assertIn("The server spark", self.culture("reload").out)
        self.assertEqual(self.server.history()["restarts"], 1)
