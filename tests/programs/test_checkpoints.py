"""Checkpoints in a real daemon, with git in its threads."""

import json
import os
import signal
import socket

from tests.cli.daemons import ProcessCase
from tests.harness.work.repository import Repository


class CheckpointTests(ProcessCase):
    def converse(self, *lines):
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            lines = ("NICK g", "USER g 0 * :g", "JOIN #general", *lines, "QUIT")
            connection.sendall("".join(f"{line}\r\n" for line in lines).encode())
            with connection.makefile() as replies:
                return replies.read()

    def setUp(self):
        super().setUp()
        calls = self.write(self.root / "calls", "")
        script = self.write(self.root / "script", json.dumps({"session/prompt": [{"wait": 600}]}))
        self.declare_echo(env={"FAKE_ACP_SCRIPT": str(script), "FAKE_ACP_CALLS": str(calls)})
        self.repository = Repository(self.project)
        self.repository.commit({"a": "1\n", "b": "1\n"})
        self.repository.write("mine", "not committed")
        self.files = self.repository.files()
        self.configure(f"a: {self.project}")
        self.culture("up")
        self.converse("PRIVMSG #general :@a work")
        self.wait_for(lambda: "session/prompt" in calls.read_text())
        self.repository.write("a", "2\n")
        (self.project / "b").unlink()

    def assertUndone(self):
        self.wait_for(lambda: "2 files, +1 -2" in self.converse("HISTORY RECENT #general 20"))
        self.assertIn("Undid request 1", self.culture("agent", "undo", "a").out)
        self.assertEqual(self.repository.files(), self.files)

    def test_a_turn_that_was_killed_can_be_undone(self):
        os.kill(self.json("status", "a")["pid"], signal.SIGKILL)
        self.assertUndone()

    def test_a_turn_that_a_stop_interrupted_can_be_undone(self):
        self.culture("stop", "a", "--now")
        self.assertIn("2 files, +1 -2", self.converse("HISTORY RECENT #general 20"))
        self.culture("up")
        self.assertUndone()
