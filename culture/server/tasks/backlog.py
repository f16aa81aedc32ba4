"""What owners do with this server's tasks, from here or from a linked server."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from culture.protocol.addressing import is_command, spoken
from culture.protocol.extensions import AGENT, RESTRICTED
from culture.protocol.names import fold
from culture.protocol.splitting import as_text
from culture.protocol.tasks import MAX_TEXT_CHARACTERS, TaskState
from culture.protocol.threads import unmarked
from culture.server.core.events import Notice, Privmsg, TextMessage
from culture.server.core.members import Member
from culture.server.core.tasks import ACTIONS, ENDED, Task, TaskError, Wish
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.tasks import Note, StoredTasks
from culture.server.store.work.requests import Requests
from culture.server.tasks.authority import Authority, Chain, NotAllowed, commands
from culture.server.tasks.channel import TasksChannel, task_of
from culture.server.tasks.dispatch import Dispatcher
from culture.server.tasks.files import WAIT_SECONDS, TaskFiles
from culture.server.tasks.rows import Row, task_row
from culture.server.tasks.wording import title_of
from culture.server.tasks.workforce import WorkerPresence, Workforce

MAX_OPEN_TASKS = 2000
MAX_AFTER = 20
MAX_TASKS_IN_A_CHAIN = 50
MAX_HOPS = 12
# For each task, its own text included.
MAX_NOTES = 200
MAX_NOTE_CHARACTERS = 100_000
_NEEDS_GIT = "Tasks need one with a first commit: run `git init` there, commit, and restart it."


class LimitReached(TaskError):
    """There is as much of something as there may be."""


@dataclass(frozen=True)
class Backlog:
    """
    `add`, `act`, `answer` and `notes` take the identity of the owner who asks.

    They raise `TaskError` or `StorageFault`, with nothing changed. Call none of them from a
    listener to the log.
    """

    server: str
    now: Callable[[], float]
    log: EventLog
    directory: Directory
    requests: Requests
    store: StoredTasks
    presence: WorkerPresence
    authority: Authority
    channel: TasksChannel
    dispatcher: Dispatcher
    files: TaskFiles

    def add(
        self,
        identity: str,
        text: str,
        *,
        to: str | None = None,
        repository: str | None = None,
        after: Sequence[int] = (),
        key: str | None = None,
        chain: Chain | None = None,
    ) -> Row:
        owner = self.authority.account(identity)
        if key and (earlier := self.store.keyed(owner, key)):
            return self._rows_of([earlier.number])[0]
        text, number = _checked(text), self.store.next_number()
        to, repository = self._destination(owner, to, repository)
        self._check_room(1)
        self._check_chain(chain)
        task = Task(
            number,
            title_of(text),
            repository,
            owner,
            to,
            self._earlier(number, repository, after),
            f"{chain.hops},{owner},{chain.root}" if chain and chain.hops else "",
            added_at=self.now(),
            not_before=self.now() + WAIT_SECONDS if self.files.lacks_any(text) else 0,
        )
        self.store.begin()
        self.dispatcher.keep_channel()
        line = self.channel.line(Notice, number, f"Task {number}, from {owner}: {text}")

        def store(stamped: list[Notice]) -> None:
            self.store.add(task, key or None, chain.root if chain else None)
            self.store.add_note(number, Note(1, owner, text), stamped[0].msgid)

        self.log.commit_all([line], store)
        self.dispatcher.run()
        return self._rows_of([number])[0]

    def act(
        self, identity: str, action: str, numbers: Sequence[int], *, repository: str | None = None
    ) -> list[Row]:
        """Returns the rows of all the tasks that it concerns."""
        account, workforce = self.authority.account(identity), self.presence.workforce()
        if action not in ACTIONS:
            raise TaskError(f"The action must be one of {', '.join(ACTIONS)}.")
        tasks = [self._find(number) for number in sorted(set(numbers))]
        if action == "drop":
            tasks = self._with_dependents(tasks)
        elif action == "accept" and not tasks:
            tasks = self._acceptable(account, repository, workforce)
        if not tasks:
            raise TaskError(
                "No task is ready." if action == "accept" else f"Say which task to {action}."
            )
        for task in tasks:
            _check_right(account, task, workforce)
        changed = [ACTIONS[action](task, account) for task in tasks]
        if action == "accept":
            self._check_accepted_together(changed)
        elif action == "retry":
            self._check_room(sum(task.state in ENDED for task in tasks))
        self.store.put(*changed)
        self.dispatcher.run()
        return self._rows_of(task.number for task in tasks)

    def answer(self, identity: str, number: int, text: str) -> None:
        """Say a note in the task's thread, in the owner's name."""
        self.authority.account(identity)
        account, text = self.authority.owners()[identity], _checked(text)
        if is_command(text, direct=False):
            raise TaskError("That is a command to an agent. Say it in the task's thread.")
        self._check_note(fold(account), self._find(number), text)
        self.dispatcher.keep_channel()
        member = self.directory.by_identity(identity).member
        speaker = member or Member(identity, account, "*", "*", "", "", account=account)
        self.log.commit(self.channel.line(Privmsg, number, text, speaker=speaker))
        self.dispatcher.run()

    def notes(self, identity: str, number: int) -> list[Row]:
        self.check_reader(identity)
        found = self.store.notes(self._find(number).number)
        return [{"index": each.ordinal, "by": each.by, "text": each.text} for each in found]

    def rows(self, tasks: Iterable[Task]) -> list[Row]:
        """As they are for an owner who may steer them."""
        workforce = self.presence.workforce()
        return [task_row(self.server, task, workforce, self.requests) for task in tasks]

    def check_reader(self, identity: str) -> None:
        """Tasks may be read by owners, and by this server's agents."""
        if not any(agent.identity == identity for agent in self.presence.agents()):
            self.authority.account(identity)

    def take_note(self, message: TextMessage) -> None:
        """Keep an owner's message in a task's thread, in the commit that stores the message."""
        number, text = task_of(message), spoken(unmarked(message.text))
        if not (number and text and text.strip()) or is_command(text, direct=False):
            return
        if not message.tags.keys().isdisjoint((AGENT, RESTRICTED, "bot")):
            return
        account, task = self.authority.account(message.author), self._find(number)
        self._check_note(account, task, _checked(text))
        self.store.add_note(number, Note(task.notes + 1, account, text), message.msgid)
        self.store.put(replace(task, notes=task.notes + 1))

    def take_files(self, message: TextMessage) -> None:
        """End a new task's wait for its files, in the commit that stores their message."""
        task = self.store.find(task_of(message) or 0)
        if task and task.not_before and not task.jobs:
            self.store.put(replace(task, not_before=0))

    def _rows_of(self, numbers: Iterable[int]) -> list[Row]:
        return self.rows(self.store.find_all(numbers))

    def _find(self, number: int) -> Task:
        if (task := self.store.find(number)) is None:
            raise TaskError(f"There is no task {number} on {self.server}.")
        return task

    def _destination(self, owner: str, to: str | None, repository: str | None) -> tuple[str, str]:
        """The nick of the only agent that may work on it, if there is one, and the repository."""
        workforce = self.presence.workforce()
        if not to:
            if not repository:
                raise TaskError("Say which agent is to do it, or add it in a git repository.")
            workers = workforce.of(repository)
            if workers and not any(owner in each.owners for each in workers):
                raise NotAllowed(f"You are not an owner of any agent of {repository}.")
            return "", repository
        nick = self.directory.full_name(to)
        if (worker := workforce.named(nick)) is None:
            if any(fold(each.nick) == fold(nick) for each in self.presence.agents()):
                raise TaskError(f"{nick} has not yet said where it works. Start it once.")
            raise TaskError(f"There is no agent {to} on {self.server}.")
        if owner not in worker.owners:
            raise NotAllowed(f"You are not an owner of {worker.nick}.")
        if not worker.workplace.repository:
            raise TaskError(f"{worker.nick} works in no git repository. {_NEEDS_GIT}")
        return worker.nick, worker.workplace.repository

    def _earlier(self, number: int, repository: str, after: Sequence[int]) -> tuple[int, ...]:
        """A task comes only after those that exist, so no cycle can be made."""
        numbers = tuple(sorted(set(after)))
        if len(numbers) > MAX_AFTER:
            raise LimitReached(f"A task may come after {MAX_AFTER} others at most.")
        if number in numbers:
            raise TaskError(
                f"There is no task {number} yet: it would come after itself, in a cycle."
            )
        for task in map(self._find, numbers):
            if task.repository != repository:
                raise TaskError(f"Task {task.number} is in another repository, {task.repository}.")
            if task.state is TaskState.DROPPED or task.pending is Wish.DROP:
                raise TaskError(f"Task {task.number} is dropped, so nothing can come after it.")
        return numbers

    def _check_room(self, more: int) -> None:
        if more and self.store.count_open() + more > MAX_OPEN_TASKS:
            why = f"A server keeps {MAX_OPEN_TASKS:,} open tasks at most. Accept or drop some."
            raise LimitReached(why)

    def _check_chain(self, chain: Chain | None) -> None:
        if chain and chain.hops > MAX_HOPS:
            raise LimitReached(f"Agents have passed this work on {MAX_HOPS} times. Ask an owner.")
        if chain and self.store.count_in_chain(chain.root) >= MAX_TASKS_IN_A_CHAIN:
            why = f"One request may lead to {MAX_TASKS_IN_A_CHAIN} tasks at most. Ask an owner."
            raise LimitReached(why)

    def _check_note(self, account: str, task: Task, text: str) -> None:
        _check_right(account, task, self.presence.workforce())
        if task.state is TaskState.DROPPED or task.pending is Wish.DROP:
            raise TaskError(f"Task {task.number} is dropped. Retry it first.")
        if task.state is TaskState.ACCEPTED or (task.job and task.pending is Wish.ACCEPT):
            raise TaskError(f"Task {task.number} is accepted. Add a new task.")
        characters = sum(len(note.text) for note in self.store.notes(task.number)) + len(text)
        if task.notes >= MAX_NOTES or characters > MAX_NOTE_CHARACTERS:
            raise LimitReached(
                f"A task has {MAX_NOTES} notes at most, of {MAX_NOTE_CHARACTERS:,} characters "
                "in all. Add a new task."
            )

    def _with_dependents(self, tasks: list[Task]) -> list[Task]:
        found, unread = {task.number: task for task in tasks}, list(tasks)
        while unread:
            numbers = set(self.store.dependents(unread.pop().number)) - found.keys()
            for task in self.store.find_all(numbers):
                if task.state not in ENDED:
                    found[task.number] = task
                    unread.append(task)
        return [found[number] for number in sorted(found)]

    def _acceptable(self, account: str, repository: str | None, workforce: Workforce) -> list[Task]:
        return [
            task
            for task in self.store.page(0, MAX_OPEN_TASKS, [TaskState.READY])
            if task.has_landed and repository in (None, task.repository)
            if commands(account, task, workforce)
        ]

    def _check_accepted_together(self, tasks: list[Task]) -> None:
        numbers = {task.number for task in tasks}
        for task in tasks:
            for earlier in self.store.find_all(set(task.after) - numbers):
                if earlier.state is not TaskState.ACCEPTED and earlier.pending is not Wish.ACCEPT:
                    raise TaskError(
                        f"Task {task.number} comes after task {earlier.number}. Accept both."
                    )


def _checked(text: str) -> str:
    if not (text := as_text(text).strip()):
        raise TaskError("The text is empty.")
    check_length(len(text))
    return text


def check_length(characters: int) -> None:
    if characters > MAX_TEXT_CHARACTERS:
        why = f"The text may have {MAX_TEXT_CHARACTERS:,} characters at most. Name a file in it."
        raise LimitReached(why)


def _check_right(account: str, task: Task, workforce: Workforce) -> None:
    if not commands(account, task, workforce):
        raise NotAllowed(f"Task {task.number} is for {task.owner} and the owners of its agent.")
