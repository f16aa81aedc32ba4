"""What people see when a daemon that `culture up` started is killed."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil

from tests.cli.test_keeper import KeeperCase
from tests.processes import is_alive


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *words):
        pass


class CrashTests(KeeperCase):
    def read(self, channel):
        return self.spawn("channel", "read", channel).communicate()[0]

    def test_a_turn_that_is_killed_leaves_no_program_and_its_asker_is_told(self):
        script = self.write(self.root / "script", json.dumps({"session/prompt": [{"wait": 600}]}))
        self.declare_echo(env={"FAKE_ACP_SCRIPT": str(script)})
        self.culture("up")
        self.run_culture("channel", "message", "#general", "@spark-a work")
        self.wait_for(lambda: self.json("status", "a")["current"])
        programs = psutil.Process(self.agent.pid()).children(recursive=True)
        self.assertTrue(programs)
        self.crash_and_return(self.agent)
        self.assertFalse(any(map(is_alive, programs)))
        self.wait_for(lambda: "interrupted" in self.read("#general"))

    def test_a_crash_loop_is_told_in_the_channel_and_to_the_webhook(self):
        receiver = self.enterContext(HTTPServer(("127.0.0.1", 0), Receiver))
        receiver.posts = []
        threading.Thread(target=receiver.serve_forever).start()
        self.addCleanup(receiver.shutdown)
        with (self.home / "server.yaml").open("a") as file:
            file.write(f"webhooks: {{url: 'http://127.0.0.1:{receiver.server_port}/'}}\n")
        self.culture("up")
        for _ in range(4):
            self.crash_and_return(self.agent)
        self.kill(self.agent)
        self.wait_for(lambda: receiver.posts)
        [post] = receiver.posts
        self.assertEqual((post["event"], post["agent"]), ("agent_error", "spark-a"))
        self.run_culture("channel", "join", "#alerts")
        self.wait_for(lambda: "spark-a: has crashed 5 times" in self.read("#alerts"))
        self.assertIn("spark-keeper", self.read("#alerts"))

    def test_where_no_guest_is_let_in_the_alert_comes_from_the_user(self):
        self.configure(f"a: {self.project}", guests="never")
        self.culture("up")
        self.declare_echo(max_hops="many")
        self.kill(self.agent)
        self.wait_for(lambda: "spark-a: cannot start again" in self.read("#alerts"))
