"""Putting tasks on the branch, taking them off, and accepting them."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from culture.harness.work.tasks import files
from culture.harness.work.tasks.branch import Branch, Entry
from culture.harness.work.tasks.checkouts import conflict_in
from culture.harness.work.tasks.checks import GOOD, Checker, described, shortened
from culture.harness.work.tasks.evidence import evidence_of
from culture.harness.work.tasks.fast_forward import FastForward, FilesInTheWay, InTheWay
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import Obstacle, Outcome, Recipe
from culture.harness.work.tasks.task_folder import TaskFolder
from culture.protocol.tasks import READY_BRANCH, Cause, Check, CheckOutcome, Evidence, TaskState


class _Setback(Exception):
    """A task's commit cannot go on the branch."""

    def __init__(
        self, cause: Cause, detail: str, output: str = "", evidence: Evidence | None = None
    ) -> None:
        self.cause, self.detail, self.output, self.evidence = cause, detail, output, evidence


class Landing:
    """One backlog's work on the branch, by the holder of the repository's lock."""

    def __init__(self, project: Project, backlog: str, branch: Branch, checker: Checker) -> None:
        self._project = project
        self._backlog = backlog
        self.branch = branch
        self.checker = checker

    def _task(self, number: int, backlog: str = "") -> TaskFolder:
        return self._project.task(backlog or self._backlog, number)

    def _is_accepted(self, key: tuple[str, int]) -> bool:
        return key in self.branch.in_base or self._task(key[1], key[0]).read().is_accepted

    def landed(self, number: int) -> Outcome | None:
        key, task = (self._backlog, number), self._task(number)
        entry = self.branch.entry(key)
        if self._is_accepted(key):
            if not task.read().is_accepted:
                task.update(is_accepted=True, finished_at=time.time())
            entry = self.branch.recorded(self.branch.in_base.get(key, "")) or entry
            evidence = self._evidence(entry) if entry else None
            return Outcome(number, TaskState.ACCEPTED, evidence=evidence)
        return Outcome(number, TaskState.READY, evidence=self._evidence(entry)) if entry else None

    def _evidence(self, entry: Entry) -> Evidence:
        found = evidence_of(self._project.git, entry.commit, entry.check, entry.folder)
        return replace(found, base=self.branch.base_name)

    def land(
        self, number: int, recipe: Recipe, after: Sequence[int], may_land: Callable[[], bool] | None
    ) -> Outcome | None:
        if outcome := self.landed(number):
            return outcome
        self.branch.require_open_to_work()
        task = self._task(number)
        if not (commit := self._project.resolve(task.commit_ref)):
            return Outcome(number, TaskState.QUEUED, Cause.ERROR, "It has no commit to land.")
        below = self.branch.entries if self.branch.waiting else []
        unchecked = Check(CheckOutcome.UNCHECKED)
        wanted = Entry(commit, self._backlog, number, list(after), "", None, None, unchecked)
        try:
            entry = self._stack(wanted, below, self.branch.base, recipe)
        except _Setback as setback:
            self._send_back(task, setback)
            return Outcome(
                number, TaskState.QUEUED, setback.cause, setback.detail, setback.evidence
            )
        task.update(stacked=entry.commit if entry else "", cause="", detail="", failure="")
        if entry and not may_land:
            return Outcome(number, TaskState.IN_REVIEW, evidence=self._evidence(entry))
        if may_land and not may_land():
            return None
        if not entry:
            task.update(is_empty=True)
            return _no_change(number)
        self.branch.swap([*below, entry])
        return self.landed(number)

    def _stack(
        self, entry: Entry, below: Sequence[Entry], foot: str, recipe: Recipe
    ) -> Entry | None:
        """The entry on top of the others, checked. None if it would change nothing there."""
        if missing := self._missing(entry, below):
            raise _Setback(Cause.AFTER, f"It comes after task {missing}, which has not landed.")
        tip = below[-1].commit if below else foot
        tree, conflicts = self._project.replay(entry.commit, tip)
        if conflicts:
            raise _Setback(Cause.CONFLICT, conflict_in(conflicts))
        if tree == self._project.tree_of(tip):
            return None
        commit = self._project.commit_like(entry.commit, tree, tip)
        name, result = self.checker.check(commit, recipe)
        stacked = replace(
            entry,
            commit=commit,
            folder=str(recipe.folder),
            setup=recipe.setup,
            command=recipe.check,
            check=shortened(result),
        )
        if result.outcome not in GOOD:
            detail = described(name, result)
            raise _Setback(Cause.CHECK_FAILED, detail, result.output, self._evidence(stacked))
        return stacked

    def _missing(self, entry: Entry, below: Iterable[Entry]) -> int | None:
        """A task that the entry must come after, and would not."""
        present = {each.key for each in below}
        for number in entry.after:
            key, standing = (entry.backlog, number), self._task(number, entry.backlog).read()
            if not (key in present or standing.is_empty or self._is_accepted(key)):
                return number
        return None

    def _send_back(self, task: TaskFolder, setback: _Setback) -> None:
        failure = f"{setback.detail}\n{setback.output}".strip()
        task.update(cause=setback.cause, detail=setback.detail, failure=failure, stacked="")

    def _rebuild(
        self, entries: Iterable[Entry], foot: str, recipe: Recipe
    ) -> tuple[list[Entry], dict[tuple[str, int], _Setback]]:
        """Those that can go on ``foot``, in this order, and why the others cannot."""
        built: list[Entry] = []
        setbacks = {}
        for entry in entries:
            own = recipe
            if Path(entry.folder) != recipe.folder:
                own = replace(
                    recipe, folder=Path(entry.folder), setup=entry.setup, check=entry.command
                )
            tip = built[-1].commit if built else foot
            if self._project.parent_of(entry.commit) == tip and not self._missing(entry, built):
                built.append(entry)
                continue
            try:
                if stacked := self._stack(entry, built, foot, own):
                    built.append(stacked)
                else:
                    self._note_empty(entry)
            except _Setback as setback:
                if setback.cause == Cause.CHECK_FAILED and foot != self.branch.foot:
                    # It is not the task's fault if the person's own commits broke the check.
                    self.checker.require_sound(foot, self.branch.base_name, own)
                setbacks[entry.key] = setback
        return built, setbacks

    def _note_empty(self, entry: Entry) -> None:
        """Its change is there already: from the person's own hand, or from another task."""
        task, base = self._task(entry.number, entry.backlog), self.branch.base
        if self._project.replay(entry.commit, base) == (self._project.tree_of(base), []):
            task.update(is_accepted=True, finished_at=time.time())
        else:
            task.update(is_empty=True, stacked="")

    def _swap(self, built: list[Entry], setbacks: dict[tuple[str, int], _Setback]) -> None:
        for (backlog, number), setback in setbacks.items():
            self._send_back(self._task(number, backlog), setback)
        self.branch.swap(built)
        for entry in built:
            if (task := self._task(entry.number, entry.backlog)).read().stacked != entry.commit:
                task.update(stacked=entry.commit, cause="", detail="", failure="")

    @contextmanager
    def _reporting(self, call: str, notes: str = "moving.json") -> Iterator[dict[str, str]]:
        """
        The tasks to report on, each with the commit that the server knows it by.

        They are stored before anything moves, so that a call that is made again after a kill
        still reports on the tasks that the first one moved.
        """
        path = self._project.folder / self._backlog / notes
        last = files.load(path, {"call": "", "commits": {}})
        own = (entry for entry in self.branch.entries if entry.backlog == self._backlog)
        commits = {str(entry.number): entry.commit for entry in own}
        if last["call"] == call or not last.get("is_over"):
            commits |= last["commits"]
        files.store(path, {"call": call, "commits": commits})
        yield commits
        files.store(path, {"call": call, "commits": commits, "is_over": True})

    def _others(self, commits: dict[str, str], numbers: Collection[int]) -> Iterator[Outcome]:
        for number in sorted({*map(int, commits)} - {*numbers}):
            commit = commits[str(number)]
            entry = self.branch.entry((self._backlog, number))
            if entry and entry.commit == commit and not self._is_accepted(entry.key):
                continue
            if outcome := self._present(number):
                yield outcome

    def _present(self, number: int) -> Outcome | None:
        standing = self._task(number).read()
        if outcome := self.landed(number):
            return outcome
        if standing.is_empty:
            return _no_change(number)
        if standing.cause:
            return Outcome(number, TaskState.QUEUED, standing.cause, standing.detail)
        return None

    def restack(self, number: int, recipe: Recipe) -> list[Outcome]:
        branch = self.branch
        if not branch.head:
            return []
        # It has its own notes, since it may run between a killed `accept` and the next.
        with self._reporting(f"restack {number}", "restacking.json") as commits:
            if branch.waiting and branch.foot != branch.base:
                branch.require_open_to_work()
                built, setbacks = self._rebuild(branch.waiting, branch.base, recipe)
                if not built:  # No check has passed on the new base yet.
                    self.checker.require_sound(branch.base, branch.base_name, recipe)
                self._swap(built, setbacks)
            return list(self._others(commits, [number]))

    def withdraw(self, numbers: Sequence[int], recipe: Recipe, drop: bool) -> list[Outcome]:
        keys = {(self._backlog, number) for number in numbers}
        with self._reporting(f"withdraw {sorted(numbers)}") as commits:
            for number in numbers:
                self._task(number).update(is_empty=False)
            if any(entry.key in keys for entry in self.branch.waiting):
                self.branch.require_usable()
                self.branch.require_movable()
                rest = [entry for entry in self.branch.entries if entry.key not in keys]
                self._swap(*self._rebuild(rest, self.branch.foot, recipe))
            own = [self.landed(number) or self._withdrawn(number, drop) for number in numbers]
            return [*own, *self._others(commits, numbers)]

    def _withdrawn(self, number: int, drop: bool) -> Outcome:
        if not drop:
            return Outcome(number, TaskState.QUEUED, Cause.REOPENED)
        self._task(number).update(finished_at=time.time(), cause="")
        return Outcome(number, TaskState.DROPPED)

    def accept(self, numbers: Sequence[int], recipe: Recipe) -> list[Outcome]:
        self.branch.require_usable()
        with self._reporting(f"accept {sorted(numbers)}") as commits:
            chosen, refusals = self._choose(numbers)
            if chosen:
                try:
                    self._fast_forward(chosen, recipe)
                except InTheWay as reason:
                    refusals |= {entry.number: str(reason) for entry in chosen}
            own = [self._after_accept(number, refusals.get(number)) for number in numbers]
            outcomes = [*own, *self._others(commits, numbers)]
            self.follow_base()
            return outcomes

    def refuse(self, numbers: Sequence[int], reason: str) -> list[Outcome]:
        """The outcomes of an `accept` that could not begin, or go on."""
        if self.branch.base:
            return [self._after_accept(number, reason) for number in numbers]
        return [Outcome(number, TaskState.READY, Cause.IN_THE_WAY, reason) for number in numbers]

    def _choose(self, numbers: Collection[int]) -> tuple[list[Entry], dict[int, str]]:
        chosen: list[Entry] = []
        refusals = {}
        for entry in self.branch.waiting:
            if entry.backlog != self._backlog or entry.number not in numbers:
                continue
            if missing := self._missing(entry, chosen):
                refusals[entry.number] = f"It comes after task {missing}. Accept that one too."
            else:
                chosen.append(entry)
        return chosen, refusals

    def _fast_forward(self, chosen: list[Entry], recipe: Recipe) -> None:
        branch = self.branch
        rest = [entry for entry in branch.waiting if entry not in chosen]
        built, setbacks = self._rebuild([*chosen, *rest], branch.base, recipe)
        keys = {entry.key for entry in chosen}
        if not (accepted := [entry for entry in built if entry.key in keys]):
            self._swap(built, setbacks)
            return
        move = FastForward(self._project, branch.base_ref, branch.base, accepted[-1].commit)
        try:
            move.require_possible()
            self._swap(built, setbacks)
            move.run()
        except FilesInTheWay as mine:
            tasks = [entry.number for entry in accepted if mine.concerns(self._changed_by(entry))]
            raise InTheWay(mine.sentence(sorted(tasks))) from None
        self.branch = Branch(self._project, branch.base_name)
        self.branch.note_base(self.branch.base)

    def _changed_by(self, entry: Entry) -> list[str]:
        return self._project.git.fields(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", f"{entry.commit}^", entry.commit
        )

    def _after_accept(self, number: int, refusal: str | None) -> Outcome:
        gone = f"It is no longer on {READY_BRANCH}."
        outcome = self._present(number) or Outcome(number, TaskState.QUEUED, Cause.REOPENED, gone)
        if outcome.cause == Cause.NO_CHANGE:
            self._task(number).update(is_accepted=True, finished_at=time.time())
            return replace(outcome, state=TaskState.ACCEPTED)
        if refusal and outcome.state == TaskState.READY:
            return replace(outcome, cause=Cause.IN_THE_WAY, detail=refusal)
        return outcome

    def follow_base(self) -> None:
        """With no task waiting on it, the branch is the base."""
        branch = self.branch
        if branch.head and branch.base and not (branch.waiting or branch.foreign):
            with suppress(Obstacle):  # It is checked out, and can follow later.
                branch.swap([])


def _no_change(number: int) -> Outcome:
    return Outcome(number, TaskState.READY, Cause.NO_CHANGE, "It changed nothing.", Evidence())
