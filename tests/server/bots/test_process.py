"""Bots in a real server process, which is stopped or killed."""

import json
import os
import signal
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from culture.config.home import Home
from culture.services.pidfile import DaemonFiles
from tests.cli.daemons import ProcessCase
from tests.server.bots.test_inbox import SIGNED, signature
from tests.server.test_process import Blocking

ECHO = "trigger: {type: event, filter: \"type == 'message' and channel == null\"}\n"
# It blocks until the test makes a file.
WAIT = """
import os, time

def wait():
    open(__file__ + ".waiting", "w").close()
    while not os.path.exists(__file__ + ".go"):
        time.sleep(0.02)
"""
BLOCKS = WAIT + "def handle(fields):\n    wait()\n    return 'done'\n"
IMPORTS_SLOWLY = WAIT + "wait()\ndef handle(fields):\n    return 'done'\n"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = 503 if self.path in self.server.down else 200
        self.server.posts.append((self.path, status, body["message"]))
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class ProcessTests(ProcessCase):
    def bot(self, name, definition, handler=None):
        self.write(self.home / "bots" / name / "bot.yaml", definition)
        if handler:
            self.write(self.home / "bots" / name / "handler.py", handler)

    def start(self):
        self.culture("server", "start")
        return Blocking(self, self.port, "ori")

    def kill(self):
        os.kill(self.json("server", "status")["pid"], signal.SIGKILL)
        self.wait_for(lambda: DaemonFiles(Home(self.home), "server", "spark").pid() is None)

    def flag(self, name, which):
        return self.home / "bots" / name / f"handler.py.{which}"

    def receiver(self, *down):
        server = HTTPServer(("127.0.0.1", 0), Receiver)
        server.down, server.posts = set(down), []
        Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server, f"http://127.0.0.1:{server.server_port}"

    def test_handlers_that_block_delay_only_their_bots_and_resume_after_a_stop(self):
        self.configure()
        output = "output: {channels: builds}"
        self.bot("run", ECHO + output, BLOCKS)
        self.bot("load", ECHO + output, IMPORTS_SLOWLY)
        self.bot("quick", ECHO, "def handle(fields): return 'quick'")
        ori = self.start()
        ori.send("PRIVMSG run :x", "PRIVMSG load :x")
        self.wait_for(lambda: all(self.flag(name, "waiting").exists() for name in ("run", "load")))
        ori.send("PRIVMSG quick :x")
        self.assertEqual(ori.until("PRIVMSG")[-1].params[1], "quick")
        self.culture("server", "stop")

        ori = self.start()
        ori.send("JOIN #builds")
        ori.until("366")
        for name in ("run", "load"):
            self.flag(name, "go").touch()
            line = ori.until("PRIVMSG")[-1]
            self.assertEqual((line.source, line.params[1]), (f"spark-{name}!bot@spark", "done"))

    def test_a_signed_delivery_that_was_answered_outlives_a_kill(self):
        self.configure()
        self.bot("ci", SIGNED, BLOCKS)
        self.start()
        caller = HTTPConnection("127.0.0.1", self.http_port, timeout=10)
        self.addCleanup(caller.close)
        caller.request("POST", "/ci", b"{}", signature(b"{}"))
        self.assertEqual(caller.getresponse().status, 202)
        self.kill()

        ori = self.start()
        ori.send("JOIN #builds")
        ori.until("366")
        self.flag("ci", "go").touch()
        self.assertEqual(ori.until("PRIVMSG")[-1].params[1], "done")
        self.kill()
        ori = self.start()
        ori.send("JOIN #builds", "HISTORY SEARCH #builds :done")
        found = [line for line in ori.until("HISTORYEND") if line.command == "HISTORY"]
        self.assertEqual(len(found), 1)

    def test_a_refused_post_outlives_a_kill_and_holds_up_no_other(self):
        self.configure()
        receiver, url = self.receiver("/a")
        for name in "ab":
            self.bot(name, f"{ECHO}output: {{webhook: '{url}/{name}', template: hi}}")
        sleep = "trigger: {type: event, filter: \"type == 'server.sleep'\"}\n"
        self.bot("c", f"{sleep}output: {{webhook: '{url}/c', template: bye}}")
        self.start().send("PRIVMSG a :x", "PRIVMSG b :x")
        self.wait_for(lambda: {("/a", 503, "hi"), ("/b", 200, "hi")} <= set(receiver.posts))
        self.kill()
        receiver.down.clear()
        self.start()
        self.wait_for(lambda: ("/a", 200, "hi") in receiver.posts)
        self.culture("server", "stop")
        self.assertEqual(receiver.posts[-1], ("/c", 200, "bye"))
