import socket
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from culture.cli.doctor import backends, exposure, files
from culture.config.server import ServerConfig
from culture.contracts.interfaces import Readiness
from culture.net.certificates import self_signed
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.cli.daemons import ProcessCase


class DoctorCase(ProcessCase):
    def setUp(self):
        super().setUp()
        self.home.mkdir(0o700)
        self.declare_echo()
        self.configure(f"a: {self.project}")

    def assertFinding(self, findings, area, level, text, cure=""):
        self.assertTrue(all(each["cure"] for each in findings if each["level"] != "ok"), findings)
        alike = [each for each in findings if (each["area"], each["level"]) == (area, level)]
        found = any(text in each["text"] and cure in (each["cure"] or "") for each in alike)
        self.assertTrue(found, findings)


class AtRestTests(DoctorCase):
    def setUp(self):
        super().setUp()
        self.patch(exposure, "other_users", list)

    def check(self, *expected):
        self.assertFinding(self.json("doctor", status=1), *expected)

    def test_a_sound_setup_lacks_only_its_daemons(self):
        findings = self.json("doctor", status=1)
        wrong = [each["text"] for each in findings if each["level"] != "ok"]
        self.assertEqual(wrong, ["spark is not running", "spark-a is not running"])
        out = self.culture("doctor", status=1).out
        self.assertRegex(out, r"problem +server +spark is not running\n +cure +run `culture up`")
        self.assertTrue(out.endswith("\n2 problems.\n"))

    def test_config_errors_and_slips_have_their_lines(self):
        self.write(self.project / "culture.yaml", "suffix: a\nchanels: ops\nmax_hops: many\n")
        self.check("config", "problem", "culture.yaml:3: max_hops")
        self.check("config", "warning", "culture.yaml:2: ")
        self.write(self.home / "server.yaml", "buffer_size: lots\n")
        self.check("config", "problem", "server.yaml:1: buffer_size")

    def test_files_that_the_config_names_are_read(self):
        with (self.home / "server.yaml").open("a") as file:
            file.write("links: {thor: {}}\n")
        self.declare_echo(password_file="/no/such/file")
        findings = self.json("doctor", status=1)
        for text in ("the link to thor", "/no/such/file"):
            self.assertFinding(findings, "config", "problem", text)

    def test_a_slip_in_a_bots_file(self):
        self.write(self.home / "bots/b/bot.yaml", "trigger: {secrets: s}\noutput: {channels: c}")
        self.check("bots", "warning", "bot.yaml:1: unknown key", "did you mean secret")
        self.write(self.home / "bots/b/bot.yaml", "[")
        self.check("bots", "problem", "bot.yaml:1: is not valid YAML")

    def test_a_bot_with_no_secret_on_a_shared_machine(self):
        self.write(self.home / "bots/b/bot.yaml", "output: {channels: c}")
        self.check("bots", "ok", "b")
        self.patch(exposure, "other_users", lambda: ["eve"])
        self.check("bots", "warning", "(eve) can post as the bot b", "trigger.secret")

    def test_a_folder_that_cannot_be_read_hides_no_other_finding(self):
        self.write(self.home / "bots", "a file, not a folder")
        findings = self.json("doctor", status=1)
        self.assertFinding(findings, "bots", "problem", str(self.home / "bots"))
        self.assertFinding(findings, "server", "problem", "not running")

    def test_a_certificate_near_or_past_its_end(self):
        for days, level, text in ((45, "warning", "expires on"), (20, "problem", "expired on")):
            pem = b"".join(self_signed(["localhost"], datetime.now(UTC) - timedelta(40), days))
            path = self.write(self.home / "both.pem", pem)
            self.configure(tls={"certificate": str(path), "port": 0})
            self.check("config", level, text, "culture reload")

    def test_a_taken_port(self):
        with socket.create_server(("127.0.0.1", self.port)):
            self.check("server", "problem", f"port {self.port} is taken", "server.port")
        self.configure(http_port=self.port)
        self.check("server", "problem", "is server.port too", "server.http_port")

    def test_secrets_that_others_can_reach(self):
        self.declare_echo(env={"SOME_API_KEY": "sk-0123456789"})
        declaration = self.project / "culture.yaml"
        declaration.chmod(0o646)
        self.check("files", "ok", "private")  # The folder above is closed.
        for folder in (self.root, self.project, self.home):
            folder.chmod(0o755)
        if not all(folder.stat().st_mode & 0o001 for folder in self.root.parents):
            self.skipTest("the folder for temporary files is private")
        findings = self.json("doctor", status=1)
        self.assertFinding(findings, "files", "problem", "a secret", f"chmod 600 {declaration}")
        self.assertFinding(findings, "files", "problem", "can change", f"chmod o-w {declaration}")
        self.assertFinding(findings, "files", "problem", "can look", f"chmod 700 {self.home}")

    def test_a_nearly_full_disk(self):
        self.patch(files, "LOW_DISK_BYTES", 10**18)
        self.check("files", "warning", "MB free")

    def test_a_public_listener(self):
        open_to_all = {"enabled": True, "before_connect": True}
        self.configure(host="0.0.0.0", guests="always", registration=open_to_all)
        findings = self.json("doctor", status=1)
        self.assertFinding(findings, "exposure", "problem", "IRC port", "culture tls")
        self.assertFinding(findings, "exposure", "warning", "console", "http_host")
        self.assertFinding(findings, "exposure", "problem", "can read its", "server.guests")
        self.assertFinding(findings, "exposure", "problem", "make an account", "registration")

    def test_a_proxy(self):
        self.configure(trusted_proxies=["0.0.0.0/0"], guests="always")
        findings = self.json("doctor", status=1)
        self.assertFinding(findings, "exposure", "problem", "every machine", "trusted_proxies")
        self.assertFinding(findings, "exposure", "warning", "through the proxy", "public_url")
        self.assertFinding(findings, "exposure", "problem", "can read its", "server.guests")

    def test_guests_on_a_shared_machine(self):
        self.patch(exposure, "other_users", lambda: ["eve"])
        self.declare_echo(permissions="allow", allow_from=["*"])
        self.check("exposure", "ok", "")
        self.configure(f"a: {self.project}", guests="loopback")
        self.check("exposure", "warning", "(eve)", "server.guests to self")
        self.check("exposure", "problem", "spark-a runs any stranger's commands", "allow_from")
        self.declare_echo(allow_from=["*"])
        self.check("exposure", "warning", "have spark-a read its files", "allow_from")

    def test_sign_up_that_turns_a_stranger_into_an_account(self):
        self.patch(exposure, "other_users", lambda: ["eve"])
        self.configure(registration={"enabled": True})
        self.check("exposure", "ok", "")
        self.configure(registration={"enabled": True}, guests="loopback")
        self.check("exposure", "warning", "(eve) can make an account", "registration")

    def test_agents_that_no_owner_here_can_command(self):
        with open_accounts(self.home / "data", ServerConfig(name="spark")) as accounts:
            add_account(accounts, "bob")
            self.check("owners", "warning", "no owner", "culture user grant")
            add_account(accounts, "ori", owner=True)
        self.check("owners", "ok", "spark-ori")
        self.declare_echo(owners=["thor-ori", "bob"])
        self.check("owners", "warning", "leave out every owner", "add spark-ori")
        self.declare_echo(owners=["thor-ori", "Ori"])
        self.check("owners", "ok", "spark-ori")

    def test_a_webhook_in_clear_is_named_without_its_secret(self):
        self.write(self.home / "server.yaml", "webhooks: {url: 'http://hooks.example/t0ps3cret'}")
        self.check("alerts", "warning", "hooks.example in clear", "https")
        self.assertNotIn("t0ps3cret", self.culture("doctor", status=1).out)

    def test_a_program_is_looked_for_where_the_agent_would(self):
        self.declare_echo(acp_command="./program")
        self.check("backends", "problem", "not installed", "./program")
        self.write(self.project / "program", "#!/bin/sh\n").chmod(0o755)
        self.check("backends", "ok", "is installed")

    def test_an_mcp_server_that_cannot_start_is_named(self):
        for command in ("no-such-program", "/bin/sh server.sh", "./server"):
            self.declare_echo(mcp_servers={"orchard": {"command": command}})
            self.check("backends", "problem", f"has no program {command}", "args")
        self.write(self.project / "server", "#!/bin/sh\n").chmod(0o755)
        self.assertNotIn("orchard", self.culture("doctor", status=1).out)

    def test_the_credential_in_use_is_named(self):
        backend = SimpleNamespace(check=lambda *_: Readiness(True, True, credential="SOME_KEY"))
        self.patch(backends, "find_backend", lambda name: backend)
        self.check("backends", "ok", "logged in with SOME_KEY")

    def test_a_program_that_is_logged_out_or_whose_check_breaks(self):
        backend = SimpleNamespace(check=lambda *_: Readiness(True, False, "run: x login"))
        self.patch(backends, "find_backend", lambda name: backend)
        self.check("backends", "problem", "not logged in", "x login")
        backend.check = lambda *_: 1 / 0
        self.check("backends", "problem", "division by zero")
