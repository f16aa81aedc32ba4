"""Real IRC clients log in over verified TLS, and chat."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from twisted.internet import reactor
from twisted.trial.unittest import TestCase

from culture.config.server import ServerConfig, Tls
from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer
from culture.testing.requirements import require_program
from culture.testing.waiting import wait_until
from tests.net import certificates


class ClientCase:
    """A subclass starts a client that logs in as ori, joins #general and logs to ``self.log``."""

    timeout = 180

    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, self.home)
        self.certificate, key = certificates.make(self, "localhost")
        config = ServerConfig(
            name="spark", guests="never", tls=Tls(None, 0, 0, self.certificate, key)
        )
        self.server = LocalServer(reactor, self.home, config)
        self.addCleanup(self.server.stop)
        self.environment = {"HOME": str(self.home), "PATH": os.defpath, "LANG": "C.UTF-8"}

    def launch(self, *command, **options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = {"stdin": subprocess.DEVNULL, **quiet, **options}
        process = self.enterContext(subprocess.Popen(command, env=self.environment, **options))
        self.addCleanup(process.kill)

    def shows(self, text):
        def logged():
            return any(text in log.read_text() for log in self.home.rglob("*general*log"))

        return wait_until(reactor, logged, f"the client to show {text!r}")

    async def test_gets_what_it_missed_and_chats(self):
        earlier = await self.server.client("ori", account=True, join="#general")
        bob = await self.server.client("bob", True, ["account-tag"], join="#general")
        earlier.send("QUIT")
        await bob.expect("QUIT")
        await bob.ask("PRIVMSG #general :while you were out")
        self.start()
        await bob.expect("JOIN")
        await self.shows("while you were out")
        bob.send("PRIVMSG #general :    indented 漢字")
        await self.shows("    indented 漢字")
        self.say("hello from a real client")
        said = await bob.expect("PRIVMSG", "hello from a real client")
        self.assertEqual((said.nick, said.tags["account"]), ("spark-ori", "spark-ori"))


class WeeChatTests(ClientCase, TestCase):
    def start(self):
        program = require_program("weechat-headless", "apt-get install weechat-{headless,plugins}")
        version = subprocess.check_output([program, "--version"], text=True)
        tls = "ssl" if version.startswith("3.") else "tls"
        setup = [
            "/set logger.file.flush_delay 0",
            f"/set weechat.network.gnutls_ca_user {self.certificate}",
            f"/server add c localhost/{self.server.tls_port} -{tls}",
            "/set irc.server.c.sasl_mechanism scram-sha-256",
            "/set irc.server.c.sasl_username ori",
            f"/set irc.server.c.sasl_password {PASSWORD}",
            "/connect c",
        ]
        self.launch(program, "--dir", self.home / "weechat", "--run-command", ";".join(setup))

    def say(self, text):
        [fifo] = (self.home / "weechat").glob("weechat_fifo*")
        fifo.write_text(f"irc.c.#general *{text}\n")


class IrssiTests(ClientCase, TestCase):
    def start(self):
        program = require_program("irssi")
        (self.home / ".irssi").mkdir()
        (self.home / ".irssi/config").write_text(
            f"""
            chatnets = {{ c = {{ type = "IRC"; sasl_mechanism = "PLAIN";
                sasl_username = "ori"; sasl_password = "{PASSWORD}"; }}; }};
            servers = ({{ address = "localhost"; port = "{self.server.tls_port}"; chatnet = "c";
                use_tls = "yes"; tls_verify = "yes"; tls_cafile = "{self.certificate}";
                autoconnect = "yes"; }});
            settings = {{ "fe-common/core" = {{ autolog = "yes"; }}; }};
            """
        )
        self.keyboard, terminal = os.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, terminal)
        self.environment["TERM"] = "xterm"
        self.launch(program, stdin=terminal)

    def say(self, text):
        os.write(self.keyboard, f"/msg #general {text}\r".encode())
