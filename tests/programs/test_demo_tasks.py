"""A newcomer's first task: the demo agent, with a real server, daemon, program and git."""

import json
from types import SimpleNamespace

from culture.cli import first_run
from culture.contracts.interfaces import Readiness
from culture.harness.work.git import Git
from culture.testing.requirements import require_extra
from tests.cli.daemons import ProcessCase


class DemoTaskTests(ProcessCase):
    def state(self):
        [row] = json.loads(self.run_culture("task", "list", "--json"))
        self.assertNotIn(row["state"], ("failed", "blocked"), row)
        return row["state"]

    def test_a_task_fails_its_check_is_mended_and_is_accepted(self):
        require_extra("claude")
        demo = SimpleNamespace(check=lambda *_: Readiness(True, True))
        self.patch(first_run, "installed_backends", lambda: {"demo": demo})
        self.culture("up", "--name", "spark", *self.ports)
        workspace = self.home / "workspaces/demo"

        self.run_culture("task", "add", "--to", "demo", "Greet the world. FIXME")
        self.wait_for(lambda: self.state() == "ready")
        shown = json.loads(self.run_culture("task", "show", "1", "--json"))
        self.assertEqual((shown["attempts"], shown["evidence"]["check"]["outcome"]), (2, "passed"))
        self.assertIn("+Greet the world. Fixed", self.run_culture("task", "diff", "1"))
        self.assertFalse((workspace / "notes/task-1.md").exists())

        self.run_culture("task", "accept", "1")
        self.assertEqual((workspace / "notes/task-1.md").read_text(), "Greet the world. Fixed\n")
        self.assertEqual(Git(workspace).line("status", "--porcelain"), "")
