"""A task's own checkout: bringing it up to date, and saving what is in it."""

import re
import time
from collections.abc import Callable, Iterable

from culture.harness.work.diffs import named
from culture.harness.work.tasks import files
from culture.harness.work.tasks.checks import described, setup_obstacle
from culture.harness.work.tasks.commands import Shell
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import CommandRun, Recipe
from culture.harness.work.tasks.task_folder import TaskFolder
from culture.harness.work.tasks.working_tree import WorkingTree
from culture.protocol.tasks import CheckOutcome

_MARKER = re.compile(rb"^(?:<{7,}|>{7,})(?: |\r?$)", re.MULTILINE)


class TaskCheckout:
    """For whoever holds the task's lock."""

    def __init__(self, project: Project, task: TaskFolder) -> None:
        self._project = project
        self._task = task
        self._files = WorkingTree(project, task.checkout)

    @property
    def exists(self) -> bool:
        return bool(self._task.read().tree) and self._task.checkout.is_dir()

    def save(self) -> str:
        """Put the work under its ref, as one commit on its start. Nothing if there is none yet."""
        standing = self._task.read()
        if not (self.exists and standing.is_prepared):
            return self._project.resolve(self._task.work_ref)
        self._task.update(conflicts=sorted({*standing.conflicts, *self._files.unmerged()}))
        tree = self._files.snapshot(standing.tree, standing.start)
        work = self._project.commit(tree, standing.start, f"Save task {self._task.number}\n")
        self._project.set_ref(self._task.work_ref, work)
        return work

    def remove(self) -> None:
        self.save()
        self._task.update(tree="", is_prepared=False, size=0)
        self._files.remove()

    def move_to(self, tip: str, recipe: Recipe, on_run: Callable[[CommandRun], None]) -> str:
        """Put the work so far on top of ``tip``. Returns what the model must know of `setup`."""
        work, standing = self.save(), self._task.read()
        if self.exists and standing.is_prepared and standing.start == tip:
            return ""
        if not (self.exists and standing.is_prepared):
            self.remove()  # It may be half made, and all the work is under the ref.
            previous = ""
        else:
            previous = work
        clean = self._project.tree_of(tip)
        tree, conflicts = self._project.replay(work, tip) if work else (clean, [])
        conflicts = sorted({*conflicts, *self.with_markers(work, standing.conflicts)})
        given = self._project.commit(tree, tip, f"Open task {self._task.number}\n")
        self._project.set_ref(self._task.given_ref, given)
        self._task.update(start=tip, tree=tree, is_prepared=False, conflicts=conflicts)
        # A model that branches off the base must not thereby undo the tasks that have landed.
        self._files.fill(tree, tip, [f"task-{self._task.number}", standing.base_branch], previous)
        self._files.begin_providing()
        self._files.copy_included()
        complaint = ""
        if recipe.setup:
            shell = Shell(self._project, self._files.root, recipe, on_run)
            result = shell.run("setup", recipe.setup, tip)
            if result.outcome != CheckOutcome.PASSED:
                if tree == clean:
                    raise setup_obstacle(result)
                # The work may be the reason, and then only the model can mend it.
                complaint = f"{described('setup', result)}\n{result.output}"
        self._files.end_providing()
        self._task.update(is_prepared=True)
        return complaint

    def latest_tree(self) -> str:
        """The work as it was last seen, on top of the checkout's start."""
        standing, work = self._task.read(), self._project.resolve(self._task.work_ref)
        is_current = work and self._project.parent_of(work) == standing.start
        return work if is_current else standing.tree

    def note_use(self) -> None:
        self._task.update(used_at=time.time(), size=files.size_of(self._task.checkout))

    def with_markers(self, work: str, names: Iterable[str]) -> list[str]:
        """Those of the files to which the work adds conflict markers."""

        def count(commit: str, name: str) -> int:
            data = self._project.git.run("cat-file", "blob", f"{commit}:{name}", accept=(0, 128))
            return len(_MARKER.findall(data))

        return [name for name in names if work and count(work, name) > count(f"{work}^", name)]


def conflict_in(names: list[str]) -> str:
    return f"It conflicts with what has landed since, in {named(names)}."
