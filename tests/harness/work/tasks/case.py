"""A person's repository, and a workshop on it."""

import os
import shutil
import tempfile
import traceback
from dataclasses import replace
from itertools import count
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.config.home import Home
from culture.harness.work.git import Git
from culture.harness.work.tasks.records import Recipe
from culture.harness.work.tasks.workshop import Workshop
from tests.harness.work.repository import Repository, lines

_KILLED = 9


class Clone(Repository):
    """A task's checkout, as the model has it."""

    def __init__(self, root):
        self.root = root


class WorkshopCase(SynchronousTestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        clean = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.addCleanup(os.environ.update, dict(os.environ))
        self.addCleanup(os.environ.clear)
        os.environ.update(clean)
        self.person = Repository(self.folder / "my project", "-b", "main")
        self.person.commit({"a.txt": lines(), "b.txt": "b\n", ".gitignore": ".env\nbuild/\n"})
        self.home = Home(self.folder / "home")
        self.recipe = Recipe(check="test ! -e bad")
        self.runs = []
        self.workshop = self.new_workshop()

    def new_workshop(self, stopped=None, backlog="word"):
        return Workshop(self.home, self.person.root, backlog, stopped, self.runs.append)

    def configure(self, **changes):
        self.recipe = replace(self.recipe, **changes)

    def open(self, number):
        checkout = self.workshop.open_checkout(number, self.recipe)
        self.addCleanup(checkout.release)
        return checkout

    def write(self, number, files):
        """One turn of the model, and the commit. None deletes a file."""
        with self.open(number) as checkout:
            for name, content in files.items():
                if content is None:
                    (checkout.root / name).unlink()
                else:
                    Clone(checkout.root).write(name, content)
            return self.workshop.commit(number, f"Task {number}", "spark-a")

    def land(self, number, after=()):
        return self.workshop.land(number, self.recipe, after, lambda: True)

    def do(self, number, files, after=()):
        return self.write(number, files) or self.land(number, after)

    def accept(self, *numbers):
        return self.workshop.accept(numbers, self.recipe)

    def drop(self, *numbers):
        return self.workshop.withdraw(numbers, self.recipe, drop=True)

    def git(self, *arguments):
        return self.person.git(*arguments).decode().rstrip("\n")

    def subjects(self, revisions="main..culture/ready"):
        return self.git("log", "--reverse", "--format=%s", revisions).splitlines()

    def landed_files(self):
        return self.git("ls-tree", "-r", "--name-only", "culture/ready").splitlines()

    def checked(self):
        return [run.commit for run in self.runs if run.name == "check" and run.result]

    def assertOutcomes(self, outcomes, *expected):
        told = [" ".join(filter(None, (str(o.task), o.state, o.cause))) for o in outcomes]
        self.assertEqual(told, list(expected))

    def despite_kills(self, call, stride=5):
        """Kill the call ever later, just before a run of git, until it ends. Then make it again."""
        for allowed in count(1, stride):
            if not (pid := os.fork()):
                _die_after(allowed, call)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if status != _KILLED:
                break
        self.assertEqual(status, 0)
        return call()


def _die_after(allowed, call):
    run, runs = Git.run, count()

    def counted(*arguments, **options):
        if next(runs) == allowed:
            os._exit(_KILLED)
        return run(*arguments, **options)

    Git.run = counted
    try:
        call()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)
