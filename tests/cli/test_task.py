"""``culture task``, with a real server, a real daemon and git."""

import contextlib
import json
import os
import subprocess
import sys

from tests.backends import fake_acp_agent
from tests.cli.commands import CommandCase
from tests.cli.daemons import ProcessCase
from tests.harness.work.repository import Repository

# In a task's checkout, and nowhere else, it makes a new file as it starts.
WRITER = '[ -z "$CULTURE_PORT" ] || echo new > "made-$$.txt"; exec "$@"'


class RefusalTests(CommandCase):
    """There is no server, so none of these can have added anything."""

    def setUp(self):
        super().setUp()
        self.project.mkdir(exist_ok=True)
        self.enterContext(contextlib.chdir(self.project))

    def refusal(self, *words, status=1):
        return self.culture("task", *words, status=status).err

    def make_project(self, keys=""):
        Repository(self.project, "-b", "main").commit({"x": "x\n"})
        self.write(self.project / "culture.yaml", f"suffix: a\nbackend: acp\n{keys}")
        self.culture("agent", "register")

    def test_each_thing_that_is_missing_is_named_in_turn(self):
        self.assertIn("need a git repository", self.refusal("add", "x"))
        repository = Repository(self.project, "-b", "main")
        self.assertIn("has no commit", self.refusal("add", "x"))
        repository.commit({"lib/x": "x\n"})
        self.assertIn("no agent works in", self.refusal("add", "x"))
        self.write(self.project / "culture.yaml", "suffix: a\nbackend: acp\n")
        self.culture("agent", "register")
        with contextlib.chdir("lib"):
            self.assertIn("you have no login", self.refusal("add", "x"))

    def test_a_bad_file_is_refused_before_the_server_is_asked(self):
        self.make_project()
        for content, cause in (
            (b"- one\n- " + b"x" * 20_001, "list.md:2: is over the limit"),
            (b"- one\n- caf\xe9", "list.md:2: is not UTF-8"),
            ("- one".encode("utf-16-le"), "is not UTF-8"),
            (b"Do it.", "has no list"),
            (b"- [x] one", "every item"),
        ):
            (self.project / "list.md").write_bytes(content)
            self.assertIn(cause, self.refusal("add", "--list", "list.md"))

    def test_an_agents_shell_is_refused_by_every_command(self):
        os.environ["CULTURE_NICK"] = "spark-a"
        for words in ("add x", "list", "show 1", "diff 1", "answer 1 x", "drop 1", "accept --all"):
            self.assertIn("an agent's shell may not", self.refusal(*words.split()))

    def test_mistyped_commands(self):
        for words in ("add", "add x --list f", "accept", "accept 1 --all", "drop", "show one"):
            self.refusal(*words.split(), status=2)

    def test_the_doctor_finds_a_wrong_reviewer_and_base_branch(self):
        self.make_project("reviewer: nobody\nbase_branch: trunk\n")
        found = [each for each in self.json("doctor", status=1) if each["area"] == "tasks"]
        self.assertEqual([each["level"] for each in found], ["problem", "problem"])
        self.assertIn("nobody", found[0]["text"])
        self.assertIn("trunk", found[1]["text"])


class NightTests(ProcessCase):
    def setUp(self):
        super().setUp()
        self.repository = Repository(self.project, "-b", "main")
        self.repository.commit({"lib/x.txt": "x\n"})
        self.configure(f"a: {self.project}")

    def start(self, **keys):
        command = ["sh", "-c", WRITER, "sh", sys.executable, "-S", fake_acp_agent.__file__]
        self.declare_echo(acp_command=command, **keys)
        self.run_culture("up")

    def task(self, *words, status=0):
        command = [sys.executable, "-m", "culture", "task", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.project / "lib", capture_output=True, text=True, timeout=100
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def states(self):
        return [row["state"] for row in json.loads(self.task("list", "--json").stdout)]

    def test_a_list_is_done_and_then_partly_dropped_and_partly_accepted(self):
        self.start(check="test -f lib/x.txt")
        self.write(self.root / "list.md", "- [ ] One \x1b[2J\n  - more\n- [x] Old\n- Two\n")
        added = self.task("add", "--list", self.root / "list.md")
        self.assertEqual(added.stderr, "Skipped line 3, as it is done: Old\n")
        self.assertEqual(
            json.loads(self.task("add", "Three", "--after", 2, "--json").stdout)["number"], 3
        )
        self.wait_for(lambda: self.states() == ["ready"] * 3)

        shown, digest = self.task("show", "spark:1").stdout, self.run_culture("digest")
        self.assertRegex(shown, r"(?s)- more.*1 file, \+1 -0.*passed on \w+ in .*: test -f lib/x")
        self.assertTrue(digest.startswith("Tasks that are ready:\n"), digest)
        self.assertIn("0 done", digest)
        self.assertNotIn("\x1b", added.stdout + shown + digest + self.task("list").stdout)
        patch = self.task("diff", 1).stdout
        subprocess.run(
            ["git", "apply", "--check"], input=patch.encode(), cwd=self.project, check=True
        )

        dropped = self.task("drop", 2).stdout
        self.assertRegex(dropped, r"Task 2 is dropped.*\nTask 3 is dropped")
        mine = self.project / patch.split("+++ b/")[1].split()[0]
        mine.write_text("mine\n")
        self.assertIn(mine.name, self.task("accept", "--all", status=1).stdout)
        mine.unlink()
        self.assertIn("Task 1 is accepted", self.task("accept", "--all").stdout)
        self.assertEqual(list(self.project.glob("made-*")), [mine])
        self.assertIn("no task of", self.task("accept", "--all", status=1).stderr)

    def test_with_no_check_and_then_no_agent(self):
        self.start()
        self.assertIn("has no `check`", self.task("add", "One").stderr)
        self.wait_for(lambda: self.states() == ["ready"])
        self.assertIn("unchecked", self.task("list").stdout)
        self.run_culture("stop", "a")
        self.assertIn("waits for `culture start", self.task("add", "Two").stderr)
        self.assertIn("Task 2 is failed", self.task("stop", 2).stdout)
        self.assertIn("Task 2 is queued", self.task("answer", 2, "Go on.").stdout)
        self.assertIn("done when an agent is online", self.task("accept", 1, status=3).stderr)
        self.run_culture("start", "a")
        self.wait_for(lambda: self.states() == ["accepted", "ready"])
