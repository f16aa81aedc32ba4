"""The server as twistd runs it."""

import io
import os
import signal
import socket
import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing

from culture.config.home import Home
from culture.protocol.message import Message
from culture.services.pidfile import DaemonFiles
from tests.chaos.processes import TWISTD
from tests.cli.daemons import ProcessCase


class Blocking:
    def __init__(self, case, port, nick, *opening):
        self.socket = case.enterContext(socket.create_connection(("127.0.0.1", port), timeout=30))
        self.file = case.enterContext(self.socket.makefile("rb"))
        self.send(*opening, f"NICK {nick}", "USER u 0 * :u")

    def send(self, *lines):
        self.socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def until(self, *commands):
        lines = []
        while not lines or lines[-1].command not in commands:
            lines.append(Message.parse(self.file.readline().decode().rstrip("\r\n")))
        return lines


class ProcessTests(ProcessCase):
    def start(self, extra=""):
        self.write(
            self.home / "server.yaml", f"server: {{name: spark, port: 0, http_port: 0{extra}}}"
        )
        self.culture("server", "start")
        return self.json("server", "status")

    def test_what_was_seen_outlives_a_kill(self):
        status = self.start()
        ori, bob = (Blocking(self, status["port"], nick) for nick in ("ori", "bob"))
        for client in (ori, bob):
            client.send("JOIN #g")
            client.until("366")
        lines = [f"line {number}" for number in range(1000)]
        ori.send("TOPIC #g :kept", *(f"PRIVMSG #g :{line}" for line in lines))
        while bob.until("PRIVMSG")[-1].params[1] != lines[-1]:
            pass
        os.kill(status["pid"], signal.SIGKILL)
        self.wait_for(lambda: DaemonFiles(Home(self.home), "server", "spark").pid() is None)
        bob = Blocking(self, self.start()["port"], "bob")
        bob.send("JOIN #g", "HISTORY RECENT #g 1000")
        self.assertEqual(bob.until("332")[-1].params[-1], "kept")
        stored = [line.params[-1] for line in bob.until("HISTORYEND") if line.command == "HISTORY"]
        self.assertEqual(stored, lines)

    def test_accounts_and_backups_work_while_it_runs(self):
        port = self.start(", guests: never")["port"]
        self.patch(sys, "stdin", io.TextIOWrapper(io.BytesIO("\ufeffpässword\r\n".encode())))
        self.culture("user", "add", "ori", "--password-stdin")
        ori = Blocking(self, port, "ori", "PASS :pässword")
        ori.send("JOIN #g", "PRIVMSG #g :kept", "PING x")
        ori.until("PONG")
        self.culture("server", "backup", self.root / "copy.db")
        with closing(sqlite3.connect(self.root / "copy.db")) as copy:
            self.assertIn(("kept",), copy.execute("SELECT text FROM events").fetchall())
        self.assertEqual((self.root / "copy.db").stat().st_mode & 0o077, 0)
        self.assertIn(
            "exists", self.culture("server", "backup", self.root / "copy.db", status=1).err
        )
        self.assertEqual(
            self.json("user", "list"), [{"name": "spark-ori", "agent": False, "owner": True}]
        )
        self.culture("user", "remove", "spark-ori")
        self.assertIn("account was removed", ori.until("ERROR")[-1].params[0])

    def test_sighup_reloads_the_certificate_and_keeps_the_old_one_if_the_new_is_bad(self):
        certificate, key = self.home / "tls/certificate.pem", self.home / "tls/key.pem"
        self.culture("tls", "localhost")
        status = self.start(
            f", tls: {{port: 0, http_port: 0, certificate: {certificate}, key: {key}}}"
        )

        def served():
            return ssl.get_server_certificate(("127.0.0.1", status["tls_port"]), timeout=30)

        self.assertEqual(served(), certificate.read_text())
        self.culture("tls", "localhost", "--force")
        second = certificate.read_text()
        os.kill(status["pid"], signal.SIGHUP)
        self.wait_for(lambda: served() == second)
        key.write_text("spoiled")
        os.kill(status["pid"], signal.SIGHUP)
        self.wait_for(lambda: "old config" in self.culture("server", "logs").out)
        self.assertEqual(served(), second)

    def test_a_damaged_database_stops_it_with_a_message(self):
        self.write(self.home / "data/culture.db", b"rubbish" * 999)
        failure = self.culture("server", "start", "--port=0", "--http-port=0", status=1).err
        self.assertIn("is damaged", failure)
        for mode in ("--pidfile=", "--nodaemon"):
            twistd = [*TWISTD, mode, "culture-server", "--port=0", "--http-port=0"]
            done = subprocess.run(twistd, cwd=self.root, capture_output=True, text=True, timeout=60)
            self.assertEqual(done.returncode, 1)
            self.assertIn("is damaged", done.stdout + done.stderr)
            failure += done.stdout + done.stderr
        self.assertNotIn("Traceback", failure)
