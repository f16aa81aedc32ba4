"""A row of ``TASKS`` in words, the same in chat as on the command line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from culture.harness.wording import clip, duration
from culture.protocol.names import fold
from culture.protocol.tasks import READY_BRANCH, Cause, Check, CheckOutcome, Evidence, TaskState
from culture.protocol.work import Spending, read

Row = dict[str, Any]

# The actions that need an agent's job, and the state in which each leaves its tasks.
GOALS = {"drop": TaskState.DROPPED, "accept": TaskState.ACCEPTED}
CLOSED = (TaskState.ACCEPTED, TaskState.DROPPED)
OPEN = tuple(state for state in TaskState if state not in CLOSED)
_STUCK = (TaskState.BLOCKED, TaskState.FAILED)
_WITH_RESULT = (TaskState.READY, TaskState.ACCEPTED, TaskState.IN_REVIEW)
_PENDING = {"drop": "being dropped", "accept": "being accepted", "reopen": "being reopened"}
_FOR_AN_ANSWER = (Cause.QUESTION, Cause.APPROVAL, Cause.NEEDS_PERSON)
_CAUSES: dict[str, str] = {
    Cause.AFTER: "it waits for an earlier task",
    Cause.NO_AGENT: "no agent can take it now",
    Cause.CHECK_FAILED: "the check failed",
    Cause.CONFLICT: "it conflicts with the branch",
    Cause.CHANGES_ASKED: "its reviewer asked for changes",
    Cause.CRASHED: "a crash cut it off",
    Cause.TIMED_OUT: "it ran out of time",
    Cause.ERROR: "there was an error",
    Cause.HANDED_OVER: "it goes to another agent",
    Cause.REOPENED: "it was reopened",
    Cause.QUESTION: "the agent has a question",
    Cause.APPROVAL: "an approval was not given",
    Cause.NEEDS_PERSON: "the agent needs a person",
    Cause.DEPENDENCY: "a task that it comes after is not done",
    Cause.BASE_FAILS: "the check already fails without it",
    Cause.SETUP_FAILS: "`setup` failed",
    Cause.REPOSITORY: "the repository cannot be used",
    Cause.STOPPED: "it was stopped",
    Cause.IN_THE_WAY: "it could not be accepted",
}
_SHOWN_OUTPUT_LINES = 15
_NAME = re.compile(r"(?:([\w.-]{1,64}):)?(?:#|task-)?([0-9]{1,9}),?", re.ASCII)


class TaskName(NamedTuple):
    """A task as a person names it: ``N`` or ``SERVER:N``."""

    server: str | None
    number: int

    @classmethod
    def parse(cls, text: str) -> "TaskName":
        """Raises `ValueError`."""
        if not (match := _NAME.fullmatch(text)):
            raise ValueError(f"{text[:40]!r} is not a task; give its number, as 3 or SERVER:3")
        return cls(match[1], int(match[2]))

    def __str__(self) -> str:
        return f"{self.server}:{self.number}" if self.server else str(self.number)


def key_of(row: Row) -> tuple[str, int]:
    return row["server"], row["number"]


def state_of(row: Row) -> str:
    state = str(row["state"]).replace("_", " ")
    return f"{state}, {_PENDING.get(row['pending'], row['pending'])}" if row["pending"] else state


def project_of(row: Row) -> str:
    return PurePosixPath(row["repository"]).name


def needs_person(row: Row) -> bool:
    # A task that is ready has a cause if it changed nothing, or could not be accepted.
    is_refused = row["state"] == TaskState.READY and row["cause"] not in ("", Cause.NO_CHANGE)
    return (is_refused or row["state"] in _STUCK) and not row["pending"]


def facts(row: Row) -> str:
    """In one line: the evidence for a finished task, and for any other why it is where it is."""
    evidence = _evidence(row)
    if evidence is None or row["state"] not in _WITH_RESULT or needs_person(row):
        return clip(_why(row), 200)
    if not evidence.commit:
        return "no change"
    parts = [
        str(evidence.changes),
        _verdict(evidence.check),
        _counted(evidence.tests_deleted, "test", "deleted"),
        _counted(evidence.tests_skipped, "test", "skipped"),
        _counted(evidence.config_changed, "config file", "changed"),
        _review(row),
    ]
    return "; ".join(filter(None, parts))


def why_no_diff(row: Row) -> str:
    if (evidence := _evidence(row)) is None:
        return "no work on it has been committed"
    if not evidence.commit:
        return "it changed no file"
    return f"it is not on this server; on the project's machine, try `git show {evidence.commit}`"


def changed_by(
    asked: Sequence[Row], before: Iterable[Row], after: Sequence[Row]
) -> tuple[list[Row], list[Row]]:
    """
    After a drop or an accept: the tasks that were ``asked`` for as they are now, and the others
    that it has closed or taken off the branch.
    """
    named = set(map(key_of, asked))
    projects = {(row["server"], row["repository"]) for row in asked}
    states = {key_of(row): row["state"] for row in before if key_of(row) not in named}
    return [row for row in after if key_of(row) in named], [
        row
        for row in after
        if (row["server"], row["repository"]) in projects
        and (was := states.get(key_of(row), row["state"])) != row["state"]
        and (was == TaskState.READY or row["state"] in CLOSED)
    ]


@dataclass(frozen=True)
class TaskWording:
    """The words that depend on where they are read."""

    server: str  # Its tasks are named by their number alone.
    in_chat: bool

    def name(self, row: Row) -> str:
        return str(row["number"]) if self._is_here(row) else f"{row['server']}:{row['number']}"

    def meant_by(self, name: TaskName, matches: Sequence[Row]) -> Row:
        """A bare number is this server's task, or else the only one. Raises `ValueError`."""
        rows = list(filter(self._is_here, matches)) or matches
        if len(rows) > 1:
            names = " or ".join(sorted(map(self.name, rows)))
            raise ValueError(f"task {name} could be {names}; say which")
        if not rows:
            raise ValueError(f"there is no task {name}; `{self._command} list` shows them")
        return rows[0]

    def to_accept(self, ready: Iterable[Row], repository: str | None) -> list[Row]:
        """What "all" means in a repository of this machine or, with None, outside any."""
        return [
            row
            for row in ready
            if row["pending"] in (None, "accept")
            and (repository is None or (self._is_here(row) and row["repository"] == repository))
        ]

    def in_order(self, rows: Iterable[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: (not self._is_here(row), row["server"], row["number"]))

    def line(self, row: Row, with_project: bool = False) -> str:
        told = "; ".join(filter(None, [_state_with_base(row), facts(row)]))
        project = f" in {project_of(row)}" if with_project else ""
        return f'{self.name(row)} "{clip(row["title"], 80)}"{project}: {told}'

    def outcome(self, row: Row) -> str:
        """What a command has made of a task."""
        why = "" if row["pending"] else clip(_why(row), 600)
        return f"Task {self.name(row)} is {_state_with_base(row)}{f': {why}' if why else '.'}"

    def details(self, row: Row, notes: Sequence[Row] = ()) -> Iterator[str]:
        yield f"Task {self.name(row)} is {_state_with_base(row)}: {row['title']}"
        for label, text in (*self._fields(row, notes), ("Next", "\n".join(self.next_steps(row)))):
            for index, line in enumerate(text.splitlines()):
                yield f"  {'' if index else f'{label}:':<16}{line}".rstrip()

    def next_steps(self, row: Row) -> list[str]:
        name, command = self.name(row), self._command
        answer = f"write in the thread {row['thread']} of {row['channel']}"
        answer = answer if self.in_chat else f"{command} answer {name} TEXT"
        if row["pending"] or row["state"] == TaskState.ACCEPTED:
            return []
        if row["state"] == TaskState.READY:
            has_diff = row["diff"] and row["cause"] != Cause.NO_CHANGE
            read_it = [f"To read it: {command} diff {name}"] if has_diff else []
            decide = f"To take it: {command} accept {name}   (or drop)"
            return [*read_it, decide, f"To have it changed: {answer}"]
        if row["state"] == TaskState.BLOCKED and row["cause"] in _FOR_AN_ANSWER:
            return [f"To answer: {answer}"]
        if row["state"] in _STUCK:
            return [
                f"To try again: {command} retry {name}   (or drop)",
                f"To give a hint: {answer}",
            ]
        if row["state"] == TaskState.DROPPED:
            return [f"To bring it back: {command} retry {name}"]
        if row["cause"] == Cause.NO_AGENT:
            return [f"It waits until an agent can take it. To end it: {command} stop {name}"]
        return [f"Nothing is needed. To end it: {command} stop {name}"]

    def digest(self, rows: Iterable[Row], most: int | None) -> Iterator[str]:
        """The tasks that need a person, then those that are ready, and then the counts."""
        rows = self.in_order(rows)
        command = self._command
        has_several = len(set(map(project_of, rows))) > 1
        stuck = list(filter(needs_person, rows))
        ready = [row for row in rows if row["state"] == TaskState.READY and not needs_person(row)]
        for heading, chosen in (("Tasks that need you:", stuck), ("Tasks that are ready:", ready)):
            yield from [heading] * bool(chosen)
            for row in chosen[:most]:
                yield f"  {self.line(row, has_several)}"
                if chosen is stuck:
                    steps = self.next_steps(row)
                    yield f"    {steps[-2] if row['state'] == TaskState.READY else steps[0]}"
            if more := len(chosen) - len(chosen[:most]):
                yield f"  And {more} more: {command} list"
        if ready:
            everything = "all" if self.in_chat else "--all"
            yield f"  {command} show N, diff N, drop N; then {command} accept {everything}"
        if counts := Counter(row["state"] for row in rows):
            parts = (f"{counts[s]} {s.replace('_', ' ')}" for s in TaskState if counts[s])
            yield f"Tasks: {', '.join(parts)}."

    @property
    def _command(self) -> str:
        return "!tasks" if self.in_chat else "culture task"

    def _is_here(self, row: Row) -> bool:
        return fold(row["server"]) == fold(self.server)

    def _fields(self, row: Row, notes: Sequence[Row]) -> Iterator[tuple[str, str]]:
        yield "Why", _why(row)
        for index, note in enumerate(notes):
            if index:
                yield "Note", f"{note['by']}: {note['text']}"
            elif note["text"] != row["title"]:
                yield "Text", note["text"]
        yield "Project", row["repository"]
        yield "After", ", ".join(self.name(row | {"number": each}) for each in row["after"])
        if evidence := _evidence(row):
            yield from _evidence_fields(evidence, row["state"] == TaskState.READY)
        if row["review"]:
            yield "Review", ": ".join(filter(None, [_review(row), row["review"]["comment"]]))
        yield "Attempts", str(row["attempts"])
        yield "Agents", ", ".join(row["agents"]) or "none yet"
        yield "Spent", str(read(Spending, row["spent"] or {}))
        yield "Thread", f"{row['thread']} in {row['channel']}"
        if (request := row["request"]) and request["number"]:
            yield "Latest steps", f"culture agent show {request['agent']} {request['number']}"


def _state_with_base(row: Row) -> str:
    word = {TaskState.READY: "for", TaskState.ACCEPTED: "into"}.get(row["state"])
    evidence = _evidence(row)
    if word and evidence and evidence.base and not row["pending"]:
        return f"{state_of(row)} {word} {clip(evidence.base, 80)}"
    return state_of(row)


def _evidence(row: Row) -> Evidence | None:
    return read(Evidence, row["evidence"]) if row["evidence"] else None


def _evidence_fields(evidence: Evidence, is_on_branch: bool) -> Iterator[tuple[str, str]]:
    if evidence.commit:
        yield "Commit", evidence.commit[:12] + f", on {READY_BRANCH}" * is_on_branch
        yield "Changes", str(evidence.changes)
    elif evidence.check is None or evidence.check.outcome is CheckOutcome.UNCHECKED or is_on_branch:
        yield "Changes", "no change, so there is no commit"
        return
    check = evidence.check
    if check is None or check.outcome is CheckOutcome.UNCHECKED:
        yield "Check", "unchecked" + ": no `check` is configured" * bool(check)
    else:
        status = f", with exit status {check.exit_code}" if check.exit_code else ""
        result = f"{check.outcome.replace('_', ' ')} on {check.commit[:12]}"
        yield "Check", f"{result} in {duration(check.seconds)}{status}: {check.command}"
        if check.outcome is not CheckOutcome.PASSED:
            lines = check.output.splitlines()[-_SHOWN_OUTPUT_LINES:]
            yield "Its output", "\n".join(f"| {line}" for line in lines)
    yield "Tests deleted", "\n".join(evidence.tests_deleted)
    yield "Tests skipped", "\n".join(evidence.tests_skipped)
    yield "Config changed", "\n".join(evidence.config_changed)


def _verdict(check: Check | None) -> str:
    if check is None or check.outcome is CheckOutcome.UNCHECKED:
        return "unchecked"
    return f"check {check.outcome.replace('_', ' ')}"


def _review(row: Row) -> str:
    if not (review := row["review"]):
        return ""
    verdict = "approved" if review["verdict"] == "accepted" else "sent back"
    return f"{verdict} by {review['by']}"


def _why(row: Row) -> str:
    cause = _CAUSES.get(row["cause"], "")
    # For these the detail is a model's words. Any other says the cause itself.
    if row["detail"] and row["cause"] in (*_FOR_AN_ANSWER, Cause.CHANGES_ASKED):
        return f"{cause}: {row['detail']}"
    return str(row["detail"] or cause)


def _counted(names: Sequence[str], noun: str, verb: str) -> str:
    return f"{len(names)} {noun}{'s' * (len(names) != 1)} {verb}" if names else ""
