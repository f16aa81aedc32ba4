"""The branch `culture/ready`: the base, and then one checked commit for each task."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from culture.harness.wording import clip
from culture.harness.work.tasks import files
from culture.harness.work.tasks.checks import check_from
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import Obstacle
from culture.protocol.tasks import READY_BRANCH, Check

READY_REF = f"refs/heads/{READY_BRANCH}"
_REMEMBERED_BASES = 50
# `git merge --squash` indents the messages that it gathers.
_TRAILERS = re.compile(r"^\s*Culture-Task: (\d+)\n.*\n\s*Culture-Backlog: (\S+)$", re.MULTILINE)


def message_for(backlog: str, number: int, title: str, agent: str) -> str:
    subject = clip(title.replace("\0", " "), 200) or f"Do task {number}"
    return (
        f"{subject}\n\nCulture-Task: {number}\nCulture-Agent: {agent}\nCulture-Backlog: {backlog}\n"
    )


@dataclass(frozen=True)
class Entry:
    """A task's commit on the branch, with what is needed to check it again."""

    commit: str
    backlog: str
    number: int
    after: Sequence[int]
    folder: str
    setup: str | None
    command: str | None
    check: Check

    @property
    def key(self) -> tuple[str, int]:
        return self.backlog, self.number


class Branch:
    """The branch as it was when the repository's lock was taken."""

    def __init__(self, project: Project, configured: str | None = None, usual: str = "") -> None:
        """``usual`` is the base that the task at hand began on."""
        self._project = project
        self._notes = project.folder / "branch.json"
        self._known = files.load(self._notes, {"base_branch": "", "bases": []})
        self.head = project.resolve(READY_REF)
        # The tasks on the branch hold it to their base, whatever is checked out by now.
        self.base_name: str = self._known["base_branch"]
        self._read()
        if not self.entries:
            name = configured or self._existing(usual) or self._checked_out() or self.base_name
            if name != self.base_name:
                self._known["bases"] += filter(None, [self.base])
                self.base_name = name
                self._read()
        self._configured = configured

    def _existing(self, name: str) -> str:
        return name if name and self._project.resolve(f"refs/heads/{name}") else ""

    def _checked_out(self) -> str:
        name = self._project.git.line("branch", "--show-current")
        return "" if name == READY_BRANCH else name

    def _read(self) -> None:
        self.base = self._project.resolve(self.base_ref) if self.base_name else ""
        self.entries: list[Entry] = []
        self.foreign: list[str] = []  # Commits on it that are the person's.
        if not (self.head and self.base):
            return
        # A base that has been amended or reset since is not the person's work on this branch.
        excluded = "".join(f"^{each}\n" for each in (self.base, *self._known["bases"]))
        commits = self._project.git.line(
            "rev-list", "--reverse", "--topo-order", "--ignore-missing", self.head, "--stdin",
            given=excluded.encode(),
        )  # fmt: skip
        for commit in commits.split():
            if entry := self.recorded(commit):
                self.entries.append(entry)
            else:
                self.foreign.append(commit)

    def recorded(self, commit: str) -> Entry | None:
        stored = commit and files.load(self._record(commit))
        return Entry(**{**stored, "check": check_from(stored["check"])}) if stored else None

    def _record(self, commit: str) -> Path:
        return self._project.folder / "commits" / commit

    @property
    def base_ref(self) -> str:
        return f"refs/heads/{self.base_name}"

    @cached_property
    def in_base(self) -> dict[tuple[str, int], str]:
        """The commit of each task that the base has, however it got there."""
        if not self.base:
            return {}
        log = self._project.git.fields(
            "log", "-z", "-F", "--grep=Culture-Backlog: ", "--format=%H%n%B", self.base, "--"
        )
        return {
            (backlog, int(number)): text.partition("\n")[0]
            for text in log
            for number, backlog in _TRAILERS.findall(text)
        }

    @property
    def waiting(self) -> list[Entry]:
        """The entries that have not been accepted."""
        return [entry for entry in self.entries if entry.key not in self.in_base]

    @property
    def tip(self) -> str:
        """What the next task goes on top of."""
        return self.head if self.waiting else self.base

    @property
    def foot(self) -> str:
        """What the entries are on top of. The base may have moved on from there."""
        return self._project.parent_of(self.entries[0].commit) if self.entries else self.base

    def entry(self, key: tuple[str, int]) -> Entry | None:
        return next((entry for entry in self.entries if entry.key == key), None)

    def require_usable(self) -> None:
        if not self.base_name or self.base_name == READY_BRANCH:
            raise Obstacle("There is no base branch. Check one out, or set `base_branch`.")
        if not self.base:
            raise Obstacle(
                f"The base branch {self.base_name} does not exist, or has no commit yet. "
                "Make a first commit on it, or set `base_branch`."
            )
        if self.foreign:
            raise Obstacle(
                f"{READY_BRANCH} has commits that Culture did not make, such as "
                f"{self.foreign[0][:12]}. Merge the branch into {self.base_name}, or keep them on "
                f"another and run: git branch -f {READY_BRANCH} {self.foreign[0][:12]}^"
            )

    def require_open_to_work(self) -> None:
        self.require_usable()
        self.require_movable()
        if self._configured not in (None, self.base_name):
            raise Obstacle(
                f"{READY_BRANCH} holds tasks for {self.base_name}, and this agent's `base_branch` "
                f"is {self._configured}. Accept or drop those tasks first."
            )

    def require_movable(self) -> None:
        places = self._project.worktrees_on(READY_REF)
        if places or self._project.is_being_rebased(READY_REF):
            raise Obstacle(
                f"{READY_BRANCH} is checked out in {places[0] if places else 'a rebase'}, so it "
                "cannot be moved. Switch to another branch there, or run: git switch --detach"
            )
        if self._project.resolve("refs/heads/culture"):
            raise Obstacle(
                f"Git cannot have {READY_BRANCH} beside a branch named culture. Rename that one."
            )

    def note_base(self, commit: str) -> None:
        bases = [each for each in self._known["bases"] if each != commit]
        known = {"base_branch": self.base_name, "bases": [*bases, commit][-_REMEMBERED_BASES:]}
        if known != self._known:
            files.store(self._notes, known)
            self._known = known

    def swap(self, entries: Sequence[Entry]) -> None:
        """Make these the branch, unless someone has moved it. Their records are stored first."""
        new = entries[-1].commit if entries else self.base
        self.note_base(self.base)
        for entry in entries:
            if entry not in self.entries:
                files.store(self._record(entry.commit), asdict(entry))
        if new != self.head:
            self.require_movable()
            self._project.set_ref(READY_REF, new, self.head)
        self.head, self.entries = new, list(entries)
