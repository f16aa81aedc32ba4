"""All that a daemon does with git for the tasks of one backlog."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from culture.config.home import Home
from culture.harness.work.diffs import Diff, diff_between, named, summary_between
from culture.harness.work.tasks import files
from culture.harness.work.tasks.branch import Branch, message_for
from culture.harness.work.tasks.checkouts import TaskCheckout
from culture.harness.work.tasks.checks import Checker
from culture.harness.work.tasks.clean_up import clean_up, make_room
from culture.harness.work.tasks.commands import Shell, end_abandoned_commands, variables_for
from culture.harness.work.tasks.fast_forward import remove_locks_of_killed_accept
from culture.harness.work.tasks.landing import Landing
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import Checkout, CommandRun, Obstacle, Outcome, Recipe
from culture.harness.work.tasks.task_folder import TaskFolder
from culture.harness.work.tasks.working_tree import TooLarge, WorkingTree
from culture.protocol.steps import Changes
from culture.protocol.tasks import READY_BRANCH, Cause, TaskState


class Workshop:
    """
    One backlog's checkouts, checks and commits in one repository. Make one for each job.

    Every method blocks, and may raise `Obstacle`, `GitError` or `OSError`. Setting ``stopped``
    ends a call and its processes. ``on_run`` is called in the caller's thread.
    """

    def __init__(
        self,
        home: Home,
        repository: Path,
        backlog: str,
        stopped: threading.Event | None = None,
        on_run: Callable[[CommandRun], None] = lambda run: None,
    ) -> None:
        self._home = home
        self._repository = Path(repository)
        self._backlog = backlog
        self._stopped = stopped or threading.Event()
        self._on_run = on_run
        self._locks: dict[int, BinaryIO] = {}

    @cached_property
    def _project(self) -> Project:
        if not re.fullmatch(r"[\w-]+", self._backlog, re.ASCII):
            raise Obstacle(f"{self._backlog!r} cannot be the name of a backlog.")
        return Project.find(self._home, self._repository, self._stopped)

    def _task(self, number: int) -> TaskFolder:
        return self._project.task(self._backlog, number)

    def _relative(self, recipe: Recipe) -> Recipe:
        folder = self._project.root / recipe.folder
        if not folder.resolve().is_relative_to(self._project.root):
            raise Obstacle(f"{folder} is not in the repository {self._project.root}.")
        return replace(recipe, folder=folder.resolve().relative_to(self._project.root))

    @contextmanager
    def _landing(
        self, configured: str | None = None, number: int = 0, afresh: bool = True
    ) -> Iterator[Landing]:
        with self._project.locked() as project:
            remove_locks_of_killed_accept(project)
            branch = Branch(project, configured, self._task(number).read().base_branch)
            yield Landing(project, self._backlog, branch, Checker(project, self._on_run, afresh))

    def landed(self, number: int) -> Outcome | None:
        """READY if the task is on the branch, and ACCEPTED if it is in the base."""
        with self._landing(number=number) as landing:
            return landing.landed(number)

    def restack(self, number: int, recipe: Recipe, afresh: bool = False) -> list[Outcome]:
        """
        Before work on a task, put those that wait on top of a base that has moved.

        The outcomes are of those that moved or went back. If the base fails, nothing moves.
        """
        with self._landing(recipe.base_branch, number, afresh) as landing:
            return landing.restack(number, self._relative(recipe))

    def check_base(self, recipe: Recipe, afresh: bool = False) -> None:
        """Raise `Obstacle` unless a task could land, and what it would start from passes."""
        with self._landing(recipe.base_branch, afresh=afresh) as landing:
            branch = landing.branch
            branch.require_open_to_work()
            name = READY_BRANCH if branch.waiting else branch.base_name
            landing.checker.require_sound(branch.tip, name, self._relative(recipe))

    def open_checkout(self, number: int, recipe: Recipe) -> Checkout:
        """The task's work so far, on top of the branch. It waits for any earlier holder."""
        recipe, task = self._relative(recipe), self._task(number)
        with ExitStack() as held:
            lock = self._locks[number] = held.enter_context(files.lock(task.lock, self._stopped))
            end_abandoned_commands(self._project)
            with self._landing(recipe.base_branch, number) as landing:
                landing.branch.require_usable()
                landing.follow_base()
                tip, base_name = landing.branch.tip, landing.branch.base_name
            checkout = TaskCheckout(self._project.holding(lock.fileno()), task)
            if not checkout.exists:
                make_room(self._project)
            task.update(
                base_branch=base_name, used_at=time.time(), finished_at=0, is_empty=False,
                cause="", stacked="",
            )  # fmt: skip
            complaint = ""
            with suppress(TooLarge):  # It stays where it is, for the model to put that right.
                complaint = checkout.move_to(tip, recipe, self._on_run)
            checkout.note_use()
            standing = task.read()
            work = checkout.latest_tree()
            opened = self._opened(task.checkout, recipe, standing.start, work, lock.close)
            held.pop_all()
            return replace(
                opened,
                failure="\n".join(filter(None, (standing.failure, complaint))),
                conflicts=tuple(standing.conflicts),
            )

    def _opened(
        self, root: Path, recipe: Recipe, start: str, work: str, release: Callable[[], None]
    ) -> Checkout:
        (root / recipe.folder).mkdir(parents=True, exist_ok=True)
        variables = variables_for(self._project, root, recipe)
        summary = summary_between(self._project.git, start, work).text
        return Checkout(root / recipe.folder, root, variables, release, start, work_so_far=summary)

    def commit(self, number: int, title: str, agent: str) -> Outcome | None:
        """Make one commit of all that is in the open checkout. An outcome says why not."""
        project, task = self._project, self._task(number)
        if (lock := self._locks.get(number)) and not lock.closed:
            project = project.holding(lock.fileno())
        checkout = TaskCheckout(project, task)
        if not checkout.exists:
            return self._sent_back(task, Cause.ERROR, "The task's checkout has been removed.")
        try:
            work = checkout.save()
        except TooLarge as error:
            return self._sent_back(task, Cause.ERROR, f"{error} Remove or ignore some.")
        checkout.note_use()
        marked = checkout.with_markers(work, task.read().conflicts)
        task.update(conflicts=marked, stacked="")
        if marked:
            detail = f"Conflict markers are left in {named(marked)}."
            return self._sent_back(task, Cause.CONFLICT, detail)
        message = message_for(self._backlog, number, title, agent)
        commit = project.commit(project.tree_of(work), project.parent_of(work), message)
        project.set_ref(task.commit_ref, commit)
        return None

    def _sent_back(self, task: TaskFolder, cause: Cause, detail: str) -> Outcome:
        task.update(failure=detail)
        return Outcome(task.number, TaskState.QUEUED, cause, detail)

    def land(
        self,
        number: int,
        recipe: Recipe,
        after: Sequence[int] = (),
        may_land: Callable[[], bool] | None = None,
    ) -> Outcome | None:
        """
        Put the task's commit on top of the branch, check it there, and move the branch to it.

        It returns None if ``may_land`` says no. Without ``may_land`` the branch stays as it is, and
        a commit that passes is IN_REVIEW.
        """
        with self._landing(recipe.base_branch, number) as landing:
            return landing.land(number, self._relative(recipe), after, may_land)

    def open_review(self, number: int, recipe: Recipe) -> Checkout:
        """A checkout of the task's commit. Nothing that is done in it reaches the task."""
        recipe, task = self._relative(recipe), self._task(number)
        if not (commit := self._latest(task)):
            raise Obstacle(f"Task {number} has no commit to review.")
        with ExitStack() as held:
            lock = held.enter_context(files.lock(task.path / "review.lock", self._stopped))
            tree = WorkingTree(self._project.holding(lock.fileno()), task.path / "review")
            tree.remove()
            make_room(self._project)
            tree.fill(commit, commit, [f"review-{number}"])
            tree.copy_included()
            if recipe.setup:
                shell = Shell(self._project, tree.root, recipe, self._on_run)
                shell.run("setup", recipe.setup, commit)
            start = self._project.parent_of(commit)
            checkout = self._opened(tree.root, recipe, start, commit, lock.close)
            held.pop_all()
            return checkout

    def _latest(self, task: TaskFolder) -> str:
        stacked = task.read().stacked
        names = (f"{stacked}^{{commit}}" if stacked else "", task.work_ref)
        return next(filter(None, (self._project.resolve(name) for name in names if name)), "")

    def patch(self, number: int, secrets: Sequence[str] = ()) -> Diff:
        """The task's whole change, as it was last committed."""
        if not (commit := self._latest(self._task(number))):
            return Diff(Changes(), "")
        return diff_between(self._project.git, f"{commit}^", commit, secrets)

    def withdraw(self, numbers: Sequence[int], recipe: Recipe, drop: bool) -> list[Outcome]:
        """Take tasks off the branch. The outcomes are theirs, then those of others that moved."""
        with self._landing(recipe.base_branch) as landing:
            return landing.withdraw(numbers, self._relative(recipe), drop)

    def accept(self, numbers: Sequence[int], recipe: Recipe) -> list[Outcome]:
        """Fast-forward the base to tasks. The outcomes are as for `withdraw`."""
        with self._landing(recipe.base_branch, numbers[0] if numbers else 0) as landing:
            try:
                return landing.accept(numbers, self._relative(recipe))
            except Obstacle as obstacle:
                return landing.refuse(numbers, str(obstacle))

    def clean_up(self) -> None:
        """Remove the checkouts of tasks that are over, once their work is saved."""
        clean_up(self._project)
