"""A newcomer's first task: the demo agent, with a real server, daemon, program and git."""

import json
import os
from types import SimpleNamespace
from unittest import mock

from culture.cli.up import first_agent
from culture.contracts.interfaces import Readiness
from culture.harness.work.git import Git
from culture.testing.requirements import require_extra
from tests.cli.daemons import ProcessCase
from tests.net.ports import free_ports


class DemoTaskTests(ProcessCase):
    def start_demo(self):
        """Returns its workspace."""
        require_extra("claude")
        demo = SimpleNamespace(check=lambda *_: Readiness(True, True))
        self.patch(first_agent, "installed_backends", lambda: {"demo": demo})
        self.culture("up", "--name", "spark", *self.ports)
        return self.home / "workspaces/demo"

    def state(self):
        [row] = json.loads(self.run_culture("task", "list", "--json"))
        self.assertNotIn(row["state"], ("failed", "blocked"), row)
        return row["state"]

    def test_a_task_fails_its_check_is_mended_and_is_accepted(self):
        workspace = self.start_demo()
        self.run_culture("task", "add", "--to", "demo", "Greet the world. FIXME")
        self.wait_for(lambda: self.state() == "ready")
        shown = json.loads(self.run_culture("task", "show", "1", "--json"))
        self.assertEqual((shown["attempts"], shown["evidence"]["check"]["outcome"]), (2, "passed"))
        self.assertIn("+Greet the world. Fixed", self.run_culture("task", "diff", "1"))
        self.assertFalse((workspace / "notes/task-1.md").exists())

        self.run_culture("task", "accept", "1")
        self.assertEqual((workspace / "notes/task-1.md").read_text(), "Greet the world. Fixed\n")
        self.assertEqual(Git(workspace).line("status", "--porcelain"), "")

    def link(self, home, name, port, **peer):
        server = {"name": name, "port": port, "http_port": free_ports(1)[0]}
        config = {"server": server, "sleep_start": "off", "links": peer}
        self.write(home / "server.yaml", json.dumps(config))
        secret = home / f"links/{next(iter(peer))}.secret"
        self.write(secret, "a secret that both sides hold")
        secret.chmod(0o600)

    def test_it_is_all_done_from_another_machine(self):
        far = self.root / "far"
        spark = {"trust": "own", "host": "127.0.0.1", "port": self.port}
        self.link(self.home, "spark", self.port, thor={"trust": "own"})
        self.link(far, "thor", free_ports(1)[0], spark=spark)
        workspace = self.start_demo()
        self.enterContext(mock.patch.dict(os.environ, CULTURE_HOME=str(far)))
        self.addCleanup(self.culture, "down", "--now")
        self.patch(first_agent, "installed_backends", dict)
        self.culture("up")
        self.wait_for(lambda: "spark-demo" in self.run_culture("status"))

        self.run_culture("task", "add", "--to", "spark-demo", "From afar")
        self.wait_for(lambda: self.state() == "ready")
        self.run_culture("task", "answer", "spark:1", "And more")
        self.wait_for(lambda: "+And more" in self.spawn("task", "diff", "1").communicate()[0])
        self.wait_for(lambda: self.state() == "ready")
        self.assertIn("And more", self.run_culture("task", "show", "1"))
        self.run_culture("task", "accept", "1")
        self.assertEqual((workspace / "notes/task-1.md").read_text(), "From afar\nAnd more\n")
