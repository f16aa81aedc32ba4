"""The tables of the backlog: tasks, their notes, the jobs that are out, and agents' workplaces."""

import heapq
import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

from culture.protocol.tasks import TaskState, Workplace
from culture.protocol.work import read
from culture.server.core.tasks import BRANCH_JOBS, ENDED, Assignment, Task, settled
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.records import SERVER, Records
from culture.server.store.work.rows import dumped, loaded

_PRUNE_STEP = 50


def _in_states(states: Iterable[TaskState]) -> str:
    return f"""state IN ({", ".join(f"'{state}'" for state in states)})"""


_IS_OPEN = _in_states(state for state in TaskState if state not in ENDED)


class Note(NamedTuple):
    ordinal: int
    by: str
    text: str


class StoredTasks:
    """The database is the only place where a task is kept, so a kill loses nothing."""

    def __init__(self, now: Callable[[], float], database: Database, log: EventLog) -> None:
        self.transaction = database.transaction
        self._now = now
        self._database = database
        self._log = log
        self._records = Records(database, "backlog")
        # It names this backlog. There is none until tasks are first used.
        self.word: str = self._records.get(SERVER, "word", "")
        self._on_first_use: list[Callable[[], None]] = []

    def once_in_use(self, action: Callable[[], None]) -> None:
        if self.word:
            action()
        else:
            self._on_first_use.append(action)

    def begin(self) -> None:
        if not self.word:
            word = secrets.token_hex(4)
            self._records.put(SERVER, "word", word)
            self.word = word
            for action in self._on_first_use:
                action()

    def next_number(self) -> int:
        found = self._database.query("SELECT seq FROM sqlite_sequence WHERE name = 'tasks'")
        return int(found[0][0]) + 1 if found else 1

    def find(self, number: int) -> Task | None:
        return next(iter(self._select("number = ?", number)), None)

    def find_all(self, numbers: Iterable[int]) -> list[Task]:
        return [task for task in map(self.find, numbers) if task]

    def keyed(self, owner: str, key: str) -> Task | None:
        return next(iter(self._select("key = ?", f"{owner} {key}")), None)

    def page(
        self, after: int, limit: int, states: Iterable[TaskState] = TaskState, since: float = 0
    ) -> list[Task]:
        return self._select(
            f"number > ? AND {_in_states(states)} AND changed_at >= ? ORDER BY number LIMIT ?",
            *(after, since, limit),
        )

    def latest_ended(self, limit: int) -> list[Task]:
        return self._select(f"{_in_states(ENDED)} ORDER BY changed DESC LIMIT ?", limit)

    def count_open(self) -> int:
        return int(self._database.query(f"SELECT count(*) FROM tasks WHERE {_IS_OPEN}")[0][0])

    def count_in_chain(self, root: str) -> int:
        return int(self._database.query("SELECT count(*) FROM tasks WHERE root = ?", root)[0][0])

    def dependents(self, number: int) -> list[int]:
        found = self._database.query("SELECT task FROM task_order WHERE earlier = ?", number)
        return [task for (task,) in found]

    def first_of_each_queue(self) -> Iterator[Task]:
        """It takes one step down the index for each queue, however many tasks wait in it."""
        sql = "SELECT queue, record FROM tasks WHERE queue > ? ORDER BY queue, due, number LIMIT 1"
        queue = ""
        while found := self._database.query(sql, queue):
            [(queue, record)] = found
            yield loaded(Task, record)

    def queued_with(self, task: Task, limit: int, *, last: bool) -> list[Task]:
        """The first or the last tasks of its queue, lowest number first."""
        order = "DESC" if last else "ASC"
        found = self._select(f"queue = ? ORDER BY number {order} LIMIT ?", _queue_of(task), limit)
        return sorted(found, key=lambda each: each.number)

    def add(self, task: Task, key: str | None, root: str | None) -> None:
        with self.transaction():
            self._database.write(
                "INSERT INTO tasks (number, key, root) VALUES (?, ?, ?)",
                (task.number, key and f"{task.owner} {key}", root),
            )
            self._database.write(
                "INSERT INTO task_order VALUES (?, ?)",
                *((each, task.number) for each in task.after),
            )
            self._write(task)
            self.put(task)

    def put(self, *tasks: Task) -> None:
        """Store changes, with all that follows from them for the tasks that come after."""
        changed = {task.number: task for task in tasks}
        # A task comes only after lower numbers, so in this order each is looked at once.
        numbers, seen = sorted(changed), set(changed)
        with self.transaction():
            while numbers:
                number = heapq.heappop(numbers)
                if (old := self.find(number)) is None:
                    continue
                new = settled(changed.get(number, old), self.find_all(old.after))
                if new != old:
                    self._write(new)
                if _standing(new) != _standing(old):
                    for later in set(self.dependents(number)) - seen:
                        seen.add(later)
                        heapq.heappush(numbers, later)

    def untold(self, limit: int) -> list[tuple[Task, str]]:
        """Tasks that have changed since `mark_told`, each with what was last said of it."""
        sql = "SELECT record, said FROM tasks INDEXED BY untold_tasks WHERE untold LIMIT ?"
        return [(loaded(Task, record), said) for record, said in self._database.query(sql, limit)]

    def mark_told(self, said: dict[int, str]) -> None:
        self._database.write(
            "UPDATE tasks SET untold = 0, said = ? WHERE number = ?",
            *((sentence, number) for number, sentence in said.items()),
        )

    def notes(self, number: int) -> list[Note]:
        sql = "SELECT ordinal, author, text FROM task_notes WHERE task = ? ORDER BY ordinal"
        return list(map(Note._make, self._database.query(sql, number)))

    def add_note(self, number: int, note: Note, msgid: str) -> None:
        self._database.write(
            "INSERT INTO task_notes VALUES (?, ?, ?, ?, ?)", (number, *note, msgid)
        )

    def erase_note(self, msgid: str) -> None:
        self._database.write("UPDATE task_notes SET text = '' WHERE msgid = ?", (msgid,))

    def assignments(self) -> list[Assignment]:
        """The jobs that are out, oldest first."""
        found = self._database.query("SELECT record FROM jobs ORDER BY rowid")
        return [loaded(Assignment, record) for (record,) in found]

    def assignment(self, msgid: str) -> Assignment | None:
        found = self._database.query("SELECT record FROM jobs WHERE msgid = ?", msgid)
        return loaded(Assignment, found[0][0]) if found else None

    def put_assignment(self, assignment: Assignment) -> None:
        self._database.write(
            "INSERT OR REPLACE INTO jobs VALUES (?, ?)", (assignment.msgid, dumped(assignment))
        )

    def end_assignment(self, assignment: Assignment) -> None:
        self._database.write("DELETE FROM jobs WHERE msgid = ?", (assignment.msgid,))

    def held_by(self, assignment: Assignment) -> list[Task]:
        """The tasks whose current job it is."""
        tasks = self.find_all(assignment.job.tasks)
        return [task for task in tasks if task.job == assignment.msgid]

    def prune(self) -> bool:
        """Delete a few ended tasks that are older than the log, and that no other comes after."""
        if not self.word:
            return False
        [(first,)] = self._database.query("SELECT min(position) FROM events")
        found = self._database.query(
            f"SELECT number FROM tasks WHERE {_in_states(ENDED)} AND changed < ? "
            "AND NOT EXISTS (SELECT 1 FROM task_order WHERE earlier = number) LIMIT ?",
            *(first or self._log.position + 1, _PRUNE_STEP),
        )
        if found:
            with self.transaction():
                self._database.write("DELETE FROM tasks WHERE number = ?", *found)
                self._database.write("DELETE FROM task_notes WHERE task = ?", *found)
                self._database.write("DELETE FROM task_order WHERE task = ?", *found)
        return bool(found)

    def _select(self, condition: str, *arguments: object) -> list[Task]:
        found = self._database.query(f"SELECT record FROM tasks WHERE {condition}", *arguments)
        return [loaded(Task, record) for (record,) in found]

    def _write(self, task: Task) -> None:
        task = replace(task, changed_at=self._now())
        # A pause that is over must not put a task behind all those that never had one.
        due = task.not_before if task.not_before > task.changed_at else 0
        indexed = task.state, _queue_of(task), due, self._log.position, task.changed_at
        self._database.write(
            "UPDATE tasks SET state = ?, queue = ?, due = ?, changed = ?, changed_at = ?, "
            "record = ?, untold = 1 WHERE number = ?",
            (*indexed, dumped(task), task.number),
        )


def _standing(task: Task) -> tuple[object, ...]:
    """All of a task that matters to those that come after it."""
    return task.has_landed, task.blocks_others and task.state


def _queue_of(task: Task) -> str | None:
    """Tasks share a queue if the same agents could take them."""
    if (kind := task.needs) is None:
        return None
    if kind in BRANCH_JOBS:
        return json.dumps([task.pending, task.repository, task.wished_by])
    return json.dumps([kind, task.repository, task.owner, task.to, task.agent, bool(task.tries)])


class Workplaces:
    """What each agent last offered to the backlog. It goes with the agent's account."""

    def __init__(self, database: Database) -> None:
        self._records = Records(database, "workplace")

    def of(self, identity: str) -> Workplace | None:
        stored = self._records.get(identity, "offer")
        return None if stored is None else read(Workplace, stored)

    def put(self, identity: str, workplace: Workplace) -> None:
        if workplace != self.of(identity):
            self._records.put(identity, "offer", asdict(workplace))

    def rests_until(self, identity: str) -> float:
        return float(self._records.get(identity, "rests_until", 0))

    def rest(self, identity: str, until: float) -> None:
        """Give it no work before that time."""
        if until != self.rests_until(identity):
            self._records.put(identity, "rests_until", until)
