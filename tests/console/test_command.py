"""``culture console``."""

from contextlib import closing
from time import time
from urllib.parse import parse_qs, urlsplit

from culture.config.home import Home
from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.server.store.database import Database
from culture.server.store.tokens import Tokens
from culture.services.pidfile import DaemonFiles
from culture.testing.network import add_account
from tests.cli.commands import CommandCase


class LinkTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.write(self.home / "server.yaml", "server: {name: spark}\n")
        self.data = self.root / "data"
        self.accounts = self.enterContext(open_accounts(self.data, ServerConfig(name="spark")))
        add_account(self.accounts, "ori")
        add_account(self.accounts, "a", agent=True)

    def publish(self, host="0.0.0.0"):
        """What a running server leaves in its home."""
        files = DaemonFiles(Home.locate(), "server", "spark")
        self.addCleanup(files.release, files.claim())
        files.publish({"host": host, "http_port": 7681, "data_dir": self.data})

    def test_it_prints_just_a_link_for_the_users_account_with_the_secret_after_the_hash(self):
        self.publish()
        self.write(self.home / "login.json", '{"account": "ori", "password": "x"}')
        [line] = self.culture("console").out.splitlines()
        self.assertTrue(line.startswith("http://127.0.0.1:7681/#"), line)
        login = parse_qs(urlsplit(line).fragment)
        with closing(Database(self.data)) as database:
            account = Tokens(time, database, self.accounts).redeem(
                *login["account"], *login["token"]
            )
        self.assertEqual(account.name, "spark-ori")

    def test_an_ipv6_address_is_in_brackets(self):
        self.publish("::1")
        self.assertIn("http://[::1]:7681/#", self.culture("console", "ori").out)

    def test_each_reason_for_no_link_is_named(self):
        self.assertIn("no server is running", self.culture("console", status=1).err)
        self.publish()
        self.assertIn("you have no login", self.culture("console", status=1).err)
        for name in ("a", "nobody"):
            self.assertIn("no person's account", self.culture("console", name, status=1).err)
