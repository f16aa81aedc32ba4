"""Renaming and removing an agent that has a request to run."""

import json

from culture.cli.agent.open_requests import open_requests
from tests.cli.daemons import ProcessCase


class OpenRequestTests(ProcessCase):
    def setUp(self):
        super().setUp()
        self.declare_echo()
        self.configure(f"a: {self.project}")
        self.culture("up")
        self.culture("agent", "sleep", "a")
        self.run_culture("channel", "message", "#general", "@spark-a work")
        self.wait_for(lambda: open_requests("spark-a"))

    def refused(self, *words):
        error = self.culture(*words, status=1).err
        self.assertIn("spark-a has 1 open request (1)", error)
        self.assertIn(" agent cancel spark-a all`", error)

    def test_each_change_is_refused_until_the_request_has_an_outcome(self):
        self.refused("agent", "unregister", "a")
        self.refused("agent", "archive", "a")
        self.culture("down")
        before = (self.home / "server.yaml").read_text()
        self.refused("up", "--name", "thor")
        self.assertEqual((self.home / "server.yaml").read_text(), before)
        self.configure(f"a: {self.project}", name="thor")
        self.refused("up")
        self.assertIn("no longer names it", json.dumps(self.json("doctor", status=1)))

        self.configure(f"a: {self.project}")
        self.culture("up")
        self.culture("agent", "cancel", "spark-a", "all")
        self.culture("down")
        self.assertIn("thor-a is up", self.culture("up", "--name", "thor").out)

    def test_a_renamed_agent_starts_once_the_old_requests_are_given_up(self):
        self.culture("stop", "a")
        self.declare_echo(suffix="b")
        self.configure(f"b: {self.project}")
        self.refused("start", "b")
        out = self.culture("agent", "unregister", "spark-a", "--force").out
        self.assertIn("leaves 1 open request", out)
        self.assertNotIn("spark-a", self.culture("start", "b").err)
