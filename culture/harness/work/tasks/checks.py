"""The owner's check, on exactly one commit, and the memory of its results."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from culture.harness.wording import clip, duration
from culture.harness.work.tasks import files
from culture.harness.work.tasks.commands import Shell, end_abandoned_commands
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import CommandRun, Obstacle, Recipe
from culture.harness.work.tasks.working_tree import WorkingTree
from culture.protocol.tasks import Cause, Check, CheckOutcome

FAILED_BASE_SECONDS = 60
REPORTED_CHARACTERS = 600
GOOD = (CheckOutcome.PASSED, CheckOutcome.UNCHECKED)


class Checker:
    """For whoever holds the repository's lock."""

    def __init__(
        self, project: Project, on_run: Callable[[CommandRun], None], afresh: bool = False
    ) -> None:
        """With ``afresh``, a base that has just failed is checked again."""
        self._afresh = afresh
        self._project = project
        self._on_run = on_run

    def check(self, commit: str, recipe: Recipe, failure_seconds: float = 0) -> tuple[str, Check]:
        """The name and the result of the last command run, which is `setup` if that failed."""
        if not recipe.check:
            return "check", Check(CheckOutcome.UNCHECKED, commit=commit)
        path = self._path(commit, recipe)
        if known := files.load(path):
            result = check_from(known["result"])
            if result.outcome in GOOD or 0 <= time.time() - known["at"] < failure_seconds:
                return known["name"], result
        name, result = self._run(commit, recipe, recipe.check)
        files.store(path, {"name": name, "result": asdict(result), "at": time.time()})
        return name, result

    def require_sound(self, commit: str, branch: str, recipe: Recipe) -> None:
        name, result = self.check(commit, recipe, 0 if self._afresh else FAILED_BASE_SECONDS)
        if name == "setup":
            raise setup_obstacle(result)
        if result.outcome not in GOOD:
            said = f"{described(name, result)} That is on {branch}, before any work."
            raise Obstacle(f"{said} {_last_line(result)}", Cause.BASE_FAILS, shortened(result))

    def _path(self, commit: str, recipe: Recipe) -> Path:
        key = ascii((str(recipe.folder), recipe.setup, recipe.check)).encode()
        return self._project.folder / "checks" / f"{commit}-{hashlib.sha256(key).hexdigest()[:16]}"

    def _run(self, commit: str, recipe: Recipe, check: str) -> tuple[str, Check]:
        end_abandoned_commands(self._project)
        # It is as deep as a task's checkout, so no search for those finds the project's files.
        tree = WorkingTree(self._project, self._project.folder / "checking/on/commit")
        tree.remove()
        try:
            tree.fill(commit, commit)
            tree.copy_included()
            shell = Shell(self._project, tree.root, recipe, self._on_run)
            if recipe.setup:
                result = shell.run("setup", recipe.setup, commit)
                if result.outcome not in GOOD:
                    return "setup", result
            return "check", shell.run("check", check, commit)
        finally:
            tree.remove()


def check_from(stored: dict[str, Any]) -> Check:
    return Check(**{**stored, "outcome": CheckOutcome(stored["outcome"])})


def shortened(result: Check) -> Check:
    """With as much of the output as fits in a report."""
    if len(result.output) <= REPORTED_CHARACTERS:
        return result
    # The first word may be cut, and half a secret could not be masked.
    words = f"x{result.output[-REPORTED_CHARACTERS:]}".split(maxsplit=1)
    return replace(result, output="".join(words[1:]))


def described(name: str, result: Check) -> str:
    command = f"The {name} `{clip(result.command, 200)}`"
    if result.outcome == CheckOutcome.TIMED_OUT:
        return f"{command} was ended after {duration(result.seconds)}."
    return f"{command} failed with exit status {result.exit_code}."


def setup_obstacle(result: Check) -> Obstacle:
    detail = f"{described('setup', result)} {_last_line(result)}"
    return Obstacle(detail, Cause.SETUP_FAILS, shortened(result))


def _last_line(result: Check) -> str:
    return shortened(result).output.strip().rpartition("\n")[2]
