"""``culture console``."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from time import time
from urllib.parse import parse_qs, urlsplit

import segno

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

    def publish(self, local="http://127.0.0.1:7681", public=None):
        """What a running server leaves in its home."""
        files = DaemonFiles(Home.locate(), "server", "spark")
        self.addCleanup(files.release, files.claim())
        files.publish({"local_url": local, "public_url": public or local, "data_dir": self.data})

    def test_it_prints_just_a_link_for_the_users_account_with_the_secret_after_the_hash(self):
        self.publish()
        self.write(self.home / "login.json", '{"account": "ori", "password": "x"}')
        [line] = self.culture("console").out.splitlines()
        self.assertTrue(line.startswith("http://127.0.0.1:7681/#"), line)
        login = parse_qs(urlsplit(line).fragment)
        with contextlib.closing(Database(self.data)) as database:
            account = Tokens(time, database, self.accounts).redeem(
                *login["account"], *login["token"]
            )
        self.assertEqual(account.name, "spark-ori")

    def test_it_is_for_other_devices_unless_asked(self):
        self.publish(public="https://spark.example:7643")
        public, local = (self.culture("console", "ori", *flag) for flag in ([], ["--local"]))
        self.assertTrue(public.out.startswith("https://spark.example:7643/#"), public.out)
        self.assertTrue(local.out.startswith("http://127.0.0.1:7681/#"), local.out)
        self.assertNotIn("Only this machine", public.err + local.err)

    def test_it_says_when_no_other_device_can_open_it(self):
        self.publish()
        self.assertIn("Only this machine", self.culture("console", "ori").err)

    def test_a_terminal_also_gets_the_link_as_a_qr_code(self):
        self.publish(public="https://spark.example:7643")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        command = [sys.executable, "-X", "utf8", "-m", "culture", "console", "ori"]
        shown = b""
        with subprocess.Popen(command, stdout=theirs, stderr=subprocess.DEVNULL):
            os.close(theirs)
            with contextlib.suppress(OSError):  # That is how Linux ends a terminal's output.
                while chunk := os.read(ours, 4096):
                    shown += chunk
        *drawing, link = re.sub(r"\x1b\[[0-9;]*m", "", shown.decode()).splitlines()
        # Each character is two squares, one above the other, and a block is a light one.
        dark = [[each not in half for each in row] for row in drawing for half in ("█▀", "█▄")]
        squares = segno.make_qr(link, error="L").matrix_iter()
        self.assertEqual(dark[:-1], [list(map(bool, row)) for row in squares])

    def test_each_reason_for_no_link_is_named(self):
        self.assertIn("no server is running", self.culture("console", status=1).err)
        self.publish()
        self.assertIn("you have no login", self.culture("console", status=1).err)
        for name in ("a", "nobody"):
            self.assertIn("no person's account", self.culture("console", name, status=1).err)
