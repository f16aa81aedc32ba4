"""Reloading and stopping real daemons."""

import json
import os
import signal
import socket

from tests.cli.daemons import ProcessCase


class SignalTests(ProcessCase):
    def converse(self, *lines):
        """All that the server says to a guest."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            lines = ("NICK g", "USER g 0 * :g", *lines, "QUIT")
            connection.sendall("".join(f"{line}\r\n" for line in lines).encode())
            with connection.makefile() as replies:
                return replies.read()

    def start_a_turn(self, steps, **keys):
        script = self.write(self.root / "script", json.dumps({"session/prompt": steps}))
        self.declare_echo(env={"FAKE_ACP_SCRIPT": str(script)}, **keys)
        self.configure(f"a: {self.project}")
        self.culture("up")
        self.converse("JOIN #general", "PRIVMSG #general :@a work")
        self.wait_for(lambda: self.json("status", "a")["current"])

    def history(self):
        return self.converse("JOIN #general", "HISTORY RECENT #general 20")

    def test_the_server_takes_up_what_it_can_and_names_the_rest(self):
        self.configure(motd="old news")
        self.culture("server", "start")
        self.configure(motd="new news", opers={"root": "opensesame"}, nick_policy="strict")
        out = self.culture("reload").out
        self.assertIn("took up server.motd, server.opers.", out)
        self.assertIn("restart for server.nick_policy.", out)
        said = self.converse("OPER root opensesame")
        self.assertIn("new news", said)
        self.assertIn(" 381 ", said)

        self.configure(guests="never")
        self.culture("reload")
        for bad in ("server: {name: spark, guests: always, port: many}", ""):
            self.write(self.home / "server.yaml", bad)
            self.assertIn("server.yaml", self.culture("reload", status=78).err)
            self.assertIn("ACCOUNT_REQUIRED", self.converse())

    def test_an_agent_takes_up_a_good_config_and_outlives_a_bad_one(self):
        self.declare_echo()
        self.configure(f"a: {self.project}")
        self.culture("up")
        pid = self.json("status", "a")["pid"]
        self.configure(f"a: {self.project}", motd="not its business")
        self.assertIn("none of its settings", self.culture("reload", "a").out)

        def channels():
            return self.json("status", "spark-a")["channels"]

        self.declare_echo(channels=["#ops"], backend="nonesuch")
        self.assertIn("nonesuch is not installed", self.culture("reload", "a", status=78).err)
        self.declare_echo(channels=["#ops"], acp_command="./slip")
        self.assertIn("./slip was not found", self.culture("reload", "a", status=78).err)
        self.assertEqual(channels(), ["#general"])
        self.declare_echo(channels=["#ops"])
        os.kill(pid, signal.SIGHUP)
        self.wait_for(lambda: channels() == ["#ops"] and self.json("status", "a")["connected"])
        self.assertEqual(self.json("status", "a")["pid"], pid)

    def test_a_stop_lets_the_turn_finish(self):
        gate = self.root / "gate"
        self.start_a_turn([{"until": str(gate)}, {"say": "finished"}], stop_grace_seconds=200)
        stop = self.spawn("stop", "a")
        self.assertIn("up to 200 seconds", stop.stdout.readline())
        self.wait_for(lambda: "SIGTERM" in self.culture("agent", "logs", "a").out)
        gate.touch()
        self.assertIn("Stopped", stop.communicate(timeout=120)[0])
        self.assertIn("finished", self.history())

    def test_a_stop_now_interrupts_it(self):
        self.start_a_turn([{"wait": 600}], stop_grace_seconds=600)
        self.assertIn("Stopped", self.culture("stop", "a", "--now").out)
        self.assertIn("interrupted", self.history())
