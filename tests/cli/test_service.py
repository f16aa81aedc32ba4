import os
import shlex
import subprocess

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
