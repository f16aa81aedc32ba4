import os
import plistlib
import shlex
import subprocess

from twisted.application.reactors import getReactorTypes

from culture.cli.service import install as service
from culture.services.launching import reactor_flags
from culture.testing.requirements import require_program
from tests.cli.commands import CommandCase


class ServiceTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.units = self.root / ".config/systemd/user"
        self.home = self.root / "a 100% $odd home"
        os.environ |= {"CULTURE_HOME": str(self.home), "SOME_API_KEY": "sk-0123456789"}
        self.write(
            self.project / "culture.yaml", "agents: [{suffix: a}, {suffix: b, archived: on}]"
        )
        self.machine(f"server: {{name: spark}}\nagents: {{a: {self.project}, b: {self.project}}}")

    def test_systemd_finds_no_fault_in_the_units_and_reads_them_as_meant(self):
        analyze = require_program("systemd-analyze", "apt-get install systemd procps")
        config = self.home / "server.yaml"
        out = self.culture("service", "install", "--config", config).out
        self.assertIn("enable --now culture-server culture@spark-a\n", out)
        verify = [analyze, "--user", "verify", "culture-server.service", "culture@spark-a.service"]
        done = subprocess.run(verify, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "", ""))

        environment = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
        dump = subprocess.run(verify, capture_output=True, text=True, env=environment).stdout
        self.assertIn(f"Environment: CULTURE_HOME={self.home}\n", dump)
        self.assertIn(f"EnvironmentFile: -{self.home}/environment\n", dump)
        commands = [line for line in dump.splitlines() if "agent start" in line]
        # systemd halves each $$ as it runs the command.
        words = shlex.split(commands[0].replace("\\$", "$").replace("$$", "$"))
        self.assertEqual(words[-2:], [f"--config={config}", "spark-a"])

    def test_print_writes_nothing_and_no_file_holds_a_secret(self):
        for manager, start in (((), "ExecStart="), (("--supervisord",), "culture-spark-a]")):
            out = self.culture("service", "install", "--print", *manager).out
            self.assertIn(start, out)
            for absent in ("sk-0123456789", "spark-b"):
                self.assertNotIn(absent, out)
        self.assertFalse(self.units.exists() or (self.home / "supervisord.conf").exists())

    def test_uninstall_removes_the_units_and_their_links_and_nothing_else(self):
        self.culture("service", "install")
        other = self.write(self.units / "culture-other.service", "")
        wants = self.units / "default.target.wants"
        wants.mkdir()
        (wants / "culture@spark-a.service").symlink_to(self.units / "culture@.service")
        (wants / other.name).symlink_to(other)
        self.assertEqual(len(self.culture("service", "uninstall", "--print").out.splitlines()), 3)
        self.culture("service", "uninstall")
        self.assertEqual({each.name for each in self.units.rglob("*.service")}, {other.name})

    def test_a_unit_of_the_users_own_is_left_alone(self):
        own = self.write(self.units / "culture-server.service", "[Unit]\n")
        for verb in ("install", "uninstall"):
            self.assertIn(str(own), self.culture("service", verb, status=1).err)
        self.assertEqual((list(self.units.iterdir()), own.read_text()), ([own], "[Unit]\n"))

    def test_a_server_on_another_machine_gets_no_unit(self):
        self.machine("server: {host: 192.0.2.1}")
        self.assertNotIn("culture-server", self.culture("service", "install", "--print").out)

    def test_what_supervisord_would_misread_is_refused(self):
        os.environ["PATH"] = "/bin:/my ;tools"
        self.assertIn(
            "cannot hold", self.culture("service", "install", "--supervisord", status=1).err
        )

    def test_a_path_that_no_file_could_hold_is_refused(self):
        for name, value in (("PATH", "/bin\r"), ("PATH", "/b\udcffn"), ("CULTURE_HOME", "a\nb")):
            os.environ |= {"PATH": "/bin", name: str(self.root / value)}
            for manager in ((), ("--supervisord",)):
                error = self.culture("service", "install", "--print", *manager, status=1).err
                self.assertIn("cannot hold", error)

    def test_an_agent_that_is_gone_or_archived_is_a_config_error_in_the_foreground(self):
        for name in ("b", "c"):
            self.culture("agent", "start", "--foreground", name, status=78)

    def on_macos(self):
        manager = service.native_manager("darwin")
        self.patch(service, "native_manager", lambda platform: manager)
        return self.root / "Library/LaunchAgents"

    def test_on_macos_a_launchd_job_runs_its_daemon_with_the_secrets_as_written(self):
        jobs = self.on_macos()
        out = self.culture("service", "install").out
        self.assertIn(f"launchctl bootstrap gui/{os.getuid()} {jobs}/culture.server.plist\n", out)
        job = plistlib.loads((jobs / "culture.agent.spark-a.plist").read_bytes())
        self.assertEqual(job["Label"], "culture.agent.spark-a")
        self.assertEqual(job["EnvironmentVariables"]["CULTURE_HOME"], str(self.home))
        self.assertNotIn("sk-0123456789", str(job))
        arguments = job["ProgramArguments"]
        self.assertEqual(arguments[-4:], ["agent", "start", "--foreground", "spark-a"])

        def environment():
            shown = subprocess.check_output([*arguments[:4], "/usr/bin/env"], env={}, text=True)
            return {line for line in shown.splitlines() if line.startswith("K")}

        self.assertEqual(environment(), set())
        secrets = "# K0=no\n\nK1=a $(b) c=d\nK bad=1\nK2=\"x y\"\nK3='z'\nK\nK4=last"
        self.write(self.home / "environment", secrets)
        self.assertEqual(environment(), {"K1=a $(b) c=d", "K2=x y", "K3=z", "K4=last"})

    def test_on_macos_only_our_own_jobs_are_removed(self):
        jobs = self.on_macos()
        other = self.write(jobs / "culture.other.plist", "")
        self.culture("service", "install")
        self.machine("server: {name: spark}")
        self.assertIn("/culture.agent.spark-a\n", self.culture("service", "install").out)
        self.assertEqual(set(jobs.iterdir()), {other, jobs / "culture.server.plist"})
        self.assertIn("launchctl bootout", self.culture("service", "uninstall").out)
        self.assertEqual(list(jobs.iterdir()), [other])

    def test_on_macos_daemons_get_a_reactor_that_twisted_has_and_that_is_not_select(self):
        modules = {f"--reactor={each.shortName}": each.moduleName for each in getReactorTypes()}
        self.assertEqual(
            list(map(modules.get, reactor_flags("darwin"))), ["twisted.internet.kqreactor"]
        )
        self.assertEqual(reactor_flags("linux"), [])
