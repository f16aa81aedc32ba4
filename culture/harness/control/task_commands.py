"""``!task`` and ``!tasks``: the backlog from chat. The server acts with the asker's authority."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from culture.client import tasks, work
from culture.client.backlogs import Backlogs, in_batches
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.outbox import FAREWELL_SECONDS, Outbox
from culture.harness.control.authority import Authority, Caller
from culture.harness.events import ConnectionChanged, Events
from culture.harness.places import ReplyTo
from culture.harness.task_wording import (
    CLOSED,
    GOALS,
    OPEN,
    Row,
    TaskName,
    TaskWording,
    changed_by,
    why_no_diff,
)
from culture.harness.wording import excerpt, unmasked
from culture.harness.work.git import top_folder
from culture.harness.work.showing import Showing, start_of_diff
from culture.ipc import ControlError
from culture.protocol.names import fold
from culture.protocol.tasks import MAX_TEXT_CHARACTERS, TaskState, tasks_channel

T = TypeVar("T")

LISTED_TASKS = 20
WAIT_SECONDS = 600
MAX_WAITING = 1000
_RESENDS = 3
_SHOWN_NOTES = 4
_SHOWN_NOTE_CHARACTERS = 600
_ACTIONS = ("retry", "stop", *GOALS)
_MEANT_FOR_TASKS = re.compile(rf"(?i)(list|show|diff|{'|'.join(_ACTIONS)})( +(all|[0-9]+))*")
_USAGE = "say !tasks [list|show|diff|retry|stop|drop|accept] [N...], or !task TEXT to add one"


class TaskCommands:
    """Each public method gives the reply for where the command was said."""

    def __init__(
        self,
        clock: IReactorTime,
        authority: Authority,
        connection: ConnectionState,
        outbox: Outbox,
        showing: Showing,
        events: Events,
    ) -> None:
        self._clock = clock
        self._agent = authority.agent
        self._connection = connection
        self._outbox = outbox
        self._showing = showing
        self._wording = TaskWording(authority.server.name, in_chat=True)
        self._backlogs = Backlogs(clock, authority.server.name, self._listing)
        self._waiting: list[Deferred[None]] = []
        self._adding = DeferredLock()  # Tasks get their numbers in the order of asking.
        events.subscribe(ConnectionChanged, self._connection_changed)

    async def add(self, text: str, reply_to: ReplyTo | None) -> str:
        msgid = _from_chat(reply_to).msgid
        if not (text := text.strip()):
            raise ControlError("say what is to be done: !task TEXT")
        if _MEANT_FOR_TASKS.fullmatch(text):
            raise ControlError(f"!task adds a task; for that, say !tasks {text}")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise ControlError(f"a task may have {MAX_TEXT_CHARACTERS:,} characters at most")
        add = partial(tasks.add, text=text, to=self._agent.nick, on_behalf=msgid, key=msgid)
        _check_room(self._adding.waiting)
        async with self._adding:
            with _refusals_told():
                number = await self._ask(add)
        where = f"task-{number} in {tasks_channel(self._wording.server)}"
        unchecked = "" if self._agent.check else " I have no `check`, so it will be unchecked."
        return f"Added task {number}. Its thread is {where}.{unchecked}"

    async def finish_adding(self) -> None:
        """For a daemon that stops: give the tasks that it has heard of time to reach the server."""
        if self._adding.locked and self._connection.client:
            with suppress(TimedOut):
                await self._adding.run(lambda: None).addTimeout(FAREWELL_SECONDS, self._clock)

    async def run(self, caller: Caller, argument: str, reply_to: ReplyTo | None) -> str:
        with _refusals_told():
            return await self._run(caller, argument, _from_chat(reply_to))

    async def with_digest(self, requests: str, since: float, caller: Caller) -> str:
        """The digest of ``requests``, led by the tasks. A channel is told only their counts."""
        lines: list[str] = []
        with suppress(ControlError, Refused):  # The ledger's part needs no backlog.
            rows = await self._backlogs.rows(state=",".join(OPEN))
            rows += await self._backlogs.rows(state=",".join(CLOSED), since=max(0, int(since)))
            lines = list(self._wording.digest(rows, LISTED_TASKS))
        if not (caller.is_in_private or self._is_in_tasks_channel(caller)):
            lines = lines[-1:]
        return unmasked("\n".join([*lines, requests]))

    async def _run(self, caller: Caller, argument: str, reply_to: ReplyTo) -> str:
        verb, *words = argument.lower().replace(",", " ").split() or ["list"]
        if verb == "list" and words in ([], ["all"]):
            text = await self._list(with_closed=bool(words))
        elif verb == "show" and len(words) == 1:
            text = await self._show(await self._find(words[0]))
        elif verb == "diff" and len(words) == 1:
            text = await self._diff(caller, await self._find(words[0]))
        elif verb in _ACTIONS and words:
            rows, obstacle = await self._act(verb, words, reply_to)
            text = "\n".join(filter(None, [*map(self._wording.outcome, rows), obstacle]))
            if not any(row["detail"] for row in rows):  # Only a detail can quote a task.
                return text
        else:
            raise ControlError(_USAGE)
        return self._to_owner(caller, reply_to, text)

    async def _list(self, with_closed: bool) -> str:
        states = None if with_closed else ",".join(OPEN)
        rows = self._wording.in_order(await self._backlogs.rows(state=states))
        lines = list(map(self._wording.line, rows[:LISTED_TASKS]))
        if len(rows) > LISTED_TASKS:
            lines.append(f"And {len(rows) - LISTED_TASKS} more: culture task list")
        return "\n".join(lines) or f"There is no {'' if with_closed else 'open '}task."

    async def _show(self, row: Row) -> str:
        notes = await self._ask(partial(tasks.notes, number=row["number"], server=row["server"]))
        shown = [
            note | {"text": excerpt(note["text"], _SHOWN_NOTE_CHARACTERS)}
            for note in notes[:1] + notes[1:][-_SHOWN_NOTES:]
        ]
        return "\n".join(self._wording.details(row, shown))

    async def _diff(self, caller: Caller, row: Row) -> str:
        name, parts = self._wording.name(row), list[Row]()
        if its := row["diff"]:
            asked = {"agent": its["agent"], "msgid": its["msgid"], "reader": caller.identity}
            parts, _ = await self._ask(lambda client: work.page(client, "DIFFS", limit=3, **asked))
        if not (shown := start_of_diff(parts, f"culture task diff {name}")):
            return f"Task {name} has no diff: {why_no_diff(row)}."
        return f"Task {self._wording.line(row)}\n{shown}"

    async def _act(self, verb: str, words: list[str], reply_to: ReplyTo) -> tuple[list[Row], str]:
        """The rows of all the tasks that it has changed, and why it is not done, if it is not."""
        if (verb, words) in (("accept", ["all"]), ("accept", ["--all"])):
            chosen = await self._ready()
        else:
            chosen = [await self._find(word) for word in words]
        before = await self._backlogs.rows(state=",".join(OPEN)) if verb in GOALS else []
        rows: list[Row] = []
        for server, numbers in in_batches(chosen):
            act = partial(
                tasks.act, action=verb, numbers=numbers, on_behalf=reply_to.msgid, server=server
            )
            rows += await self._ask(act, _RESENDS if verb in GOALS else 0)
        if verb not in GOALS:
            return rows, ""
        if count := sum(row["pending"] == verb for row in rows):
            self._outbox.reply(reply_to, f"Waiting for {count} to be {GOALS[verb]}.")
        obstacle = await self._backlogs.wait(rows, verb, WAIT_SECONDS)
        rows, others = changed_by(chosen + rows, before, await self._backlogs.rows())
        return rows + others, obstacle

    async def _ready(self) -> list[Row]:
        if (repository := top_folder(self._agent.directory)) is None:
            raise ControlError("I work in no repository, so name the tasks by their numbers")
        rows = await self._backlogs.rows(state=TaskState.READY, server=self._wording.server)
        if not (rows := self._wording.to_accept(rows, str(repository))):
            raise ControlError("no task of my project is ready")
        return rows

    async def _find(self, word: str) -> Row:
        try:
            name = TaskName.parse(word)
            rows = await self._backlogs.rows(number=name.number, server=name.server)
            return self._wording.meant_by(name, rows)
        except ValueError as error:
            raise ControlError(str(error)) from None

    async def _listing(self, verb: str, **filters: object) -> list[Row]:
        async def listing(client: CultureClient) -> list[Row]:
            return [row async for row in work.every(client, verb, **filters)]

        return await self._ask(listing)

    async def _ask(
        self, asking: Callable[[CultureClient], Awaitable[T]], resends: int = _RESENDS
    ) -> T:
        for _ in range(1 + resends):
            # A command that was missed is heard before the agent counts as online.
            if self._connection.client is None:
                _check_room(self._waiting)
                self._waiting.append(Deferred())
                await self._waiting[-1]
            try:
                return await asking(self._connection.require())
            except Disconnected:
                await deferLater(self._clock, 0)  # By then the connection is known to be lost.
        raise ControlError("I lost my server meanwhile; !tasks shows whether that was done")

    def _connection_changed(self, event: ConnectionChanged) -> None:
        if event.online:
            waiting, self._waiting = self._waiting, []
            for each in waiting:
                each.callback(None)

    def _is_in_tasks_channel(self, caller: Caller) -> bool:
        return fold(caller.target) == tasks_channel(self._wording.server)

    def _to_owner(self, caller: Caller, reply_to: ReplyTo, text: str) -> str:
        if self._is_in_tasks_channel(caller):
            return unmasked(text)
        return self._showing.in_private(caller, reply_to, unmasked(text))


@contextmanager
def _refusals_told() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise ControlError(refusal.text.rstrip(".")) from None


def _check_room(waiting: Sized) -> None:
    if len(waiting) >= MAX_WAITING:
        raise ControlError("too many commands wait for my server; say that again")


def _from_chat(reply_to: ReplyTo | None) -> ReplyTo:
    if reply_to is None:
        raise ControlError("that is for chat; a person has `culture task`, and a model its tools")
    return reply_to
