"""The commands that start and stop things, with real processes."""

import contextlib
import io
import json
import os
import re
import secrets
import signal
import socket
import stat
import subprocess
import sys
from types import SimpleNamespace

import psutil

from culture.cli.account.login import ensure_account
from culture.cli.daemons import processes
from culture.cli.up import first_agent
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.contracts.interfaces import Readiness
from culture.harness.work.git import Git
from culture.services.pidfile import DaemonFiles
from culture.testing.requirements import require_extra
from tests.cli.daemons import ProcessCase
from tests.processes import is_alive


class ServerTests(ProcessCase):
    def test_start_status_logs_and_stop(self):
        data = self.root / "elsewhere"
        self.culture("server", "start", "--name", "spark", "--data-dir", data, *self.ports)
        status = self.json("server", "status")
        self.assertEqual((status["state"], status["port"]), ("running", self.port))
        self.assertEqual((self.home / "pids/server-spark.pid").read_text(), f"{status['pid']}\n")
        self.assertEqual((self.home / "pids/default_server").read_text(), "spark\n")
        self.assertEqual(load_machine().server.data_dir, data)
        self.assertIn("already running", self.culture("server", "start").out)
        self.assertEqual(len(self.culture("server", "logs", "-n", 1).out.splitlines()), 1)

        self.write(self.home / "server.yaml", "server: [broken")
        self.assertIn("Stopped", self.culture("server", "stop").out)
        self.assertEqual(self.json("server", "status", status=3)["state"], "stopped")

    def test_a_taken_port_is_named_with_its_cure(self):
        with socket.create_server(("127.0.0.1", self.http_port)):
            error = self.culture("up", *self.ports, status=1).err
        self.assertIn(f"port {self.http_port} is taken", error)
        self.assertIn("--http-port", error)

    def test_a_daemon_that_cannot_start_is_quoted(self):
        self.configure()
        self.write(self.home / "data", "a file, not a folder")
        error = self.culture("server", "start", status=1).err
        self.assertIn(str(self.home / "data"), error)
        self.assertNotIn("Traceback", error)

    def test_in_the_foreground_the_command_is_the_server(self):
        self.configure()
        process = self.spawn("server", "start", "--foreground")
        self.wait_for(DaemonFiles(Home.locate(), "server", "spark").facts)
        self.assertEqual(self.json("server", "status")["pid"], process.pid)
        process.terminate()
        self.assertIn("SIGTERM", process.communicate(timeout=60)[0])
        self.assertEqual(process.returncode, 0)

    def test_plain_twistd_exits_78_on_a_config_error(self):
        self.write(self.home / "server.yaml", "buffer_size: lots\n")
        twistd = [sys.executable, "-c", "from twisted.scripts.twistd import run; run()"]
        for words in (["culture-server"], ["culture-agent", "a"]):
            done = subprocess.run([*twistd, *words], cwd=self.root, capture_output=True, text=True)
            self.assertEqual(done.returncode, 78, done.stderr)
            self.assertIn("server.yaml:1: buffer_size", done.stderr)


class StopTests(ProcessCase):
    def sleeper(self, code=""):
        script = f"{code}\nprint(flush=True)\nimport time; time.sleep(300)"
        process = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE)
        self.enterContext(process)
        self.addCleanup(process.kill)
        process.stdout.readline()
        return process

    def test_a_stale_pid_file_signals_nobody(self):
        self.configure(f"a: {self.project}")
        stranger = self.sleeper()
        for name in ("server-spark", "agent-spark-a"):
            self.write(self.home / "pids" / f"{name}.pid", f"{stranger.pid}\n")
        for words in (["server", "stop"], ["stop", "a"], ["down"]):
            self.assertIn("running", self.culture(*words).out)
        self.assertRaises(subprocess.TimeoutExpired, stranger.wait, 0.2)

    def test_a_daemon_that_will_not_stop_is_killed(self):
        stubborn = self.sleeper(
            "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            "from culture.services.pidfile import DaemonFiles, Home\n"
            "held = DaemonFiles(Home.locate(), 'agent', 'spark-a').claim()"
        )
        self.assertEqual(self.json("status", "spark-a")["state"], "unresponsive")
        with contextlib.redirect_stdout(io.StringIO()) as out:
            processes.stop([DaemonFiles(Home.locate(), "agent", "spark-a")], patience=0.2)
        self.assertEqual(stubborn.wait(60), -signal.SIGKILL)
        self.assertIn("Killed", out.getvalue())

    def test_what_a_killed_agent_left_running_is_ended(self):
        self.configure(f"a: {self.project}")
        for words in (["stop", "a"], ["stop", "--all"], ["down"]):
            mark = os.environ["CULTURE_RUN_MARK"] = secrets.token_hex(16)
            stray = self.sleeper()
            del os.environ["CULTURE_RUN_MARK"]
            self.write(self.home / "agents/spark-a/acp/runs" / mark, "")
            self.culture(*words)
            self.assertEqual(stray.wait(60), -signal.SIGTERM)

    def test_following_a_log_goes_on_after_it_is_rotated(self):
        self.configure()
        log = self.write(self.home / "logs/server-spark.log", "old\n")
        follower = self.spawn("server", "logs", "--follow")
        self.assertEqual(follower.stdout.readline(), "old\n")
        with log.open("a") as file:
            file.write("last\n")
        log.rename(f"{log}.1")
        self.write(log, "new\n")
        self.assertEqual([follower.stdout.readline() for _ in range(2)], ["last\n", "new\n"])


class AgentTests(ProcessCase):
    def test_each_agent_that_is_not_up_says_why(self):
        text = """\
            agents:
              - {suffix: a, max_hops: many}
              - {suffix: b, backend: acp, acp_command: /no/such/program}
        """
        self.write(self.project / "culture.yaml", text)
        self.configure(f"a: {self.project}, b: {self.project}")
        self.culture("server", "start")
        self.assertIn("--all", self.culture("start", status=2).err)
        error = self.culture("start", "--all", status=78).err
        self.assertIn("culture.yaml:2: max_hops", error)
        self.assertIn("spark-b is not up", error)
        self.assertIn("/no/such/program", error)
        self.assertIn("/no/such/program", self.json("status", "b")["problem"])
        self.assertIn("Stopped the agent spark-b", self.culture("agent", "archive", "b").out)


class UpTests(ProcessCase):
    def backends(self, **readiness):
        found = {
            name: SimpleNamespace(name=name, check=lambda *_, answer=answer: answer)
            for name, answer in readiness.items()
        }
        self.patch(first_agent, "installed_backends", lambda: found)

    def ensure_agent(self):
        with contextlib.redirect_stdout(io.StringIO()):
            return first_agent.ensure_agent(load_machine())

    def test_from_nothing_to_a_demo_agent_and_down_again(self):
        require_extra("claude")
        self.backends(claude=Readiness(True, False, "log in"), demo=Readiness(True, True))
        self.addCleanup(os.umask, os.umask(0o022))
        os.environ["CULTURE_RUN_MARK"] = "from an agent's shell"
        out = self.culture("up", "--name", "spark", *self.ports).out
        login = json.loads((self.home / "login.json").read_text())
        self.assertEqual(stat.S_IMODE((self.home / "login.json").stat().st_mode), 0o600)
        self.assertIn(f"-sasl_username=spark-ori -sasl_password={login['password']}", out)
        self.assertIn("claude: log in", out)
        self.assertNotIn("`culture ", out)  # It is not on this PATH.
        self.assertIsNone(load_machine().sleep_start)

        (agent,) = self.json("status")["agents"]
        self.assertEqual((agent["nick"], agent["connected"]), ("spark-demo", True))
        daemon = psutil.Process(agent["pid"])
        self.assertNotIn("CULTURE_RUN_MARK", daemon.environ())
        family = [daemon, *daemon.children(recursive=True)]
        self.assertIn("spark-demo", self.spawn("channel", "who", "#general").communicate()[0])

        self.assertIn(login["password"], self.culture("up").out)
        self.assertEqual(self.json("status", "demo")["pid"], daemon.pid)
        self.assertIn("culture down", self.culture("up", "--name", "thor", status=1).err)

        self.culture("down")
        self.wait_for(lambda: not any(map(is_alive, family)))
        self.assertEqual(self.json("status")["server"]["state"], "stopped")

    def test_every_hint_runs_as_printed_and_a_sleeping_agent_is_named(self):
        self.declare_echo()
        self.configure(f"a: {self.project}")
        config = (self.home / "server.yaml").rename(self.root / "my server.yaml")
        self.assertNotIn("asleep", self.culture("up", "--config", config).out)
        self.culture("agent", "sleep", "a", "--config", config)

        out = self.culture("up", "--config", config).out
        self.assertIn("It is asleep until woken", out)
        self.assertIn("spark-a is asleep", out)
        printed = ""
        for hint in dict.fromkeys(re.findall(r"`(.+?)`", out)):
            printed += subprocess.check_output(
                hint, shell=True, text=True, stderr=subprocess.STDOUT
            )
        for result in ("#account=spark-ori", "AGENT", "Stopped the server spark."):
            self.assertIn(result, printed)
        self.assertNotIn("sleeping", printed)

    def test_the_hint_in_an_error_runs_as_printed(self):
        self.configure()
        self.culture("server", "start")
        [hint] = re.findall(r"`(.+?)`", self.culture("up", "--name", "thor", status=1).err)
        self.assertIn(b"Stopped the server spark.", subprocess.check_output(hint, shell=True))

    def test_a_real_backend_takes_the_place_of_the_demo(self):
        self.configure()
        self.backends(acp=Readiness(True, None), demo=Readiness(True, True))
        self.assertIn("scripted", self.ensure_agent())
        self.assertEqual(list(load_machine().agents), ["demo"])
        ready = Readiness(True, True)
        self.backends(acp=ready, claude=Readiness(False, False), codex=ready, demo=ready)
        self.assertIsNone(self.ensure_agent())
        self.assertEqual(dict(load_machine().agents), {"codex": self.home / "workspaces/codex"})

    def test_without_git_the_demo_is_made_and_gets_its_repository_later(self):
        self.configure()
        self.backends(demo=Readiness(True, True))
        workspace, path = self.home / "workspaces/demo", os.environ["PATH"]
        os.environ["PATH"] = str(self.root / "nothing")
        try:
            self.assertIn("scripted", self.ensure_agent())
        finally:
            os.environ["PATH"] = path
        self.assertEqual(os.listdir(workspace), ["culture.yaml"])
        self.write(workspace / "README.md", "Mine.")
        self.ensure_agent()
        self.ensure_agent()
        self.assertEqual(Git(workspace).line("rev-list", "--count", "main"), "1")
        self.assertEqual(Git(workspace).line("show", "main:README.md"), "Mine.")
        self.assertEqual(Git(workspace).line("status", "--porcelain"), "")

    def test_with_no_backend_at_all_the_cures_are_listed(self):
        self.configure()
        self.backends(claude=Readiness(False, False, "install it"), demo=Readiness(False, False))
        self.assertIn("claude: install it", self.ensure_agent())
        self.assertEqual(dict(load_machine().agents), {})

    def test_an_account_that_exists_is_not_taken_over(self):
        self.configure()
        with contextlib.redirect_stdout(io.StringIO()):
            first = ensure_account(load_machine(), self.home / "data")
            (self.home / "login.json").unlink()
            second = ensure_account(load_machine(), self.home / "data")
        self.assertEqual((first["account"], second["account"]), ("ori", "ori2"))
