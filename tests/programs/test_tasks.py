"""A night's backlog on a small Python project, done by the real Claude and Codex."""

import json
import re
import shlex
import subprocess
import sys

from twisted.internet import reactor
from twisted.internet.task import deferLater

from culture.client import work
from culture.testing.model import Hang, Say, Shell, UsageLimit, steps
from culture.testing.programs import claude
from culture.testing.rpc_programs import codex
from culture.testing.waiting import wait_until
from tests.programs.deployment import DeploymentCase

CHECK = f"{shlex.quote(sys.executable)} -m unittest -v"
TEST = """\
import unittest

from {module} import *


class Tests(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, {result})
"""
DONE = Say("Done.")


def a_test(name, module, call, result):
    return {f"test_{name}.py": TEST.format(name=name, module=module, call=call, result=result)}


def units(**more):
    """All are on one line, so two tasks that each add one conflict."""
    return {"units.py": f"METRES = { ({'m': 1} | more) }\n"}


def function(name, body, imports=""):
    return {f"{name}.py": f"{imports}def {name}(values):\n    return {body}\n"}


def writing(files):
    commands = (f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())
    return Shell(" && ".join(commands))


PROJECT = {".gitignore": "__pycache__/\n"} | units() | a_test("metre", "units", "METRES['m']", 1)
KILOMETRE = units(km=1000) | a_test("kilometre", "units", "METRES['km']", 1000)
MILE = units(mile=1609) | a_test("mile", "units", "METRES['mile']", 1609)
WRONG_SPREAD = function("spread", "max(values)") | a_test("spread", "spread", "spread([2, 7])", 5)
SPREAD = function("spread", "max(values) - min(values)")
IMPOSSIBLE = a_test("impossible", "units", "METRES['m']", 2)
MEAN = function("mean", "sum(values) / len(values)")
MEAN_TEST = a_test("mean", "mean", "mean([1, 3])", 2)
CENTRED = function("centred", "[each - mean(values) for each in values]", "from mean import *\n")
CENTRED_TEST = a_test("centred", "centred", "centred([1, 3])", [-1, 1])


class BacklogTests(DeploymentCase):
    timeout = 600

    def setUp(self):
        super().setUp()
        self.project = self.spark.root / "project"
        # These hold Codex in a task, so that the order of events is always the same.
        self.in_mile, self.in_impossible = Hang(), Hang()
        for suffix, program in (("claude", claude), ("codex", codex)):
            self.spark.add_agent(suffix, program, self.script, self.project, check=CHECK)
        for name, text in PROJECT.items():
            (self.project / name).write_text(text)
        self.git("init", "-q", "--initial-branch=main")
        self.git("add", ".")
        self.git("-c", "user.name=Ori", "-c", "user.email=ori@example.com", "commit", "-qm", "Add")

    def script(self, request):
        """The model puts a thing right only if its prompt tells it what is wrong."""
        told = request.prompt
        match re.search(r"\[Task \d+\] <spark-ori> Add (\w+)", request.text)[1]:
            case "kilometres":
                replies = [writing(KILOMETRE), DONE]
            case "miles" if "conflict markers in: units.py" in told:
                replies = [Shell("cat units.py"), writing(units(km=1000, mile=1609)), DONE]
            case "miles":
                replies = [writing(MILE), self.in_mile]
            case "spread":
                replies = [writing(SPREAD if "7 != 5" in told else WRONG_SPREAD), DONE]
            case "nonsense":
                replies = [writing(IMPOSSIBLE), self.in_impossible]
            case "mean" if "spark-claude has worked on this task" in told:
                replies = [writing(MEAN_TEST), DONE]
            case "mean":
                replies = [writing(MEAN), UsageLimit()]
            case "centred":
                replies = [Shell("cat mean.py"), writing(CENTRED | CENTRED_TEST), DONE]
        return steps(*replies)(request)

    async def test_six_tasks_end_as_one_checked_branch_that_the_person_accepts(self):
        await self.spark.up()
        base = self.git("rev-parse", "main")
        await self.work_through_the_night()

        rows = await self.listed()
        self.assertEqual(
            {number: (row["state"], row["agent"], row["attempts"]) for number, row in rows.items()},
            {
                1: ("ready", "spark-codex", 2),
                2: ("ready", "spark-claude", 1),
                3: ("ready", "spark-claude", 2),
                4: ("failed", "spark-codex", 3),
                5: ("ready", "spark-codex", 1),
                6: ("ready", "spark-codex", 1),
            },
        )
        self.assertEqual(rows[5]["agents"], ["spark-claude", "spark-codex"])
        self.assertEqual(rows[4]["cause"], "check_failed")
        self.assertIn("1 != 2", await self.task("show", "4"))
        self.assertIn("+def mean(values):", await self.task("diff", "5"))
        seen_by_codex = [
            text for each in self.spark.models["codex"].requests for text in each.results
        ]
        for words in ("<<<<<<<", "sum(values) / len(values)"):
            self.assertTrue(any(words in text for text in seen_by_codex), words)
        self.check_commits(f"{base}..culture/ready", [2, 1, 3, 5, 6], rows)
        self.assertEqual((self.git("rev-parse", "main"), self.git("status", "-s")), (base, ""))

        await self.task("drop", "3")
        await self.task("accept", "--all")

        rows = await self.listed()
        self.assertEqual(
            [rows[number]["state"] for number in sorted(rows)],
            ["accepted", "accepted", "dropped", "failed", "accepted", "accepted"],
        )
        self.check_commits(f"{base}..main", [2, 1, 5, 6], rows)
        self.assertEqual(self.git("status", "-s"), "")
        self.assertEqual(
            re.findall(r"^test_(\w+) .* ok$", self.output_of("sh", "-c", CHECK), re.MULTILINE),
            ["centred", "kilometre", "mean", "metre", "mile"],
        )

    async def work_through_the_night(self):
        await self.task("add", "Add miles.", "--to", "codex")
        await wait_until(reactor, lambda: self.in_mile.reached, "Codex to add miles", 150)
        await self.task("add", "Add kilometres.")
        await self.until(2, "ready")
        self.in_mile.release(DONE)
        await self.until(1, "ready")

        await self.task("add", "Add spread.", "--to", "claude")
        await self.task("add", "Add nonsense.", "--to", "codex")
        await wait_until(reactor, lambda: self.in_impossible.reached, "Codex to begin", 150)
        await self.until(3, "ready")
        await self.task("add", "Add mean.")
        await self.task("add", "Add centred values.", "--after", "5")
        await self.until(5, "working")
        self.in_impossible.release(DONE)
        await self.until(4, "failed")
        await self.until(6, "ready")

    def check_commits(self, span, numbers, rows):
        """The commits are those tasks', in that order, and each is the one that was checked."""
        commits = self.git("rev-list", "--reverse", span).split()
        for commit, number in zip(commits, numbers, strict=True):
            evidence, message = (
                rows[number]["evidence"],
                self.git("log", "-1", "--format=%B", commit),
            )
            check = evidence["check"]
            self.assertEqual(
                (evidence["commit"], check["commit"], check["outcome"]), (commit, commit, "passed")
            )
            self.assertIn(
                f"Culture-Task: {number}\nCulture-Agent: {rows[number]['agent']}", message
            )

    async def until(self, number, state):
        deadline = reactor.seconds() + 150
        while True:
            [row], _ = await work.page(self.spark.ori, "TASKS", number=number)
            if row["state"] == state:
                return
            if row["state"] in ("failed", "blocked") or reactor.seconds() > deadline:
                self.fail(f"waited for task {number} to be {state}: {row}\n{self.spark.logs()}")
            await deferLater(reactor, 0.1)

    async def listed(self):
        return {row["number"]: row for row in json.loads(await self.task("list", "--json"))}

    def task(self, *words):
        return self.spark.culture("task", *words, directory=self.project)

    def git(self, *words):
        return self.output_of("git", *words).strip()

    def output_of(self, *command):
        where = {"cwd": self.project, "env": self.spark.environment}
        return subprocess.check_output(
            command, stderr=subprocess.STDOUT, text=True, timeout=60, **where
        )
