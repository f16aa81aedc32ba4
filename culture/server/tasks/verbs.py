"""BACKLOG and TASKS: the backlog as clients use it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from culture.protocol import numerics as n
from culture.protocol.extensions import FILES, READER
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.tasks import TaskState
from culture.protocol.work import data_in, data_tag, read
from culture.server.actions.remarks import remark
from culture.server.core.events import (
    Event,
    Joined,
    Kicked,
    Login,
    MessageRedacted,
    Notice,
    Parted,
    Privmsg,
    Quit,
    RequestReported,
    SeatChanged,
    StatusReported,
    TextMessage,
)
from culture.server.core.features import Feature, verb
from culture.server.core.members import Member, Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.core.tasks import Task, TaskError
from culture.server.store.task_copies import TaskCopy
from culture.server.store.work.tables import may_end_a_request
from culture.server.tasks.authority import Chain, NotAllowed, commands
from culture.server.tasks.backlog import Backlog, LimitReached, check_length
from culture.server.tasks.channel import task_of
from culture.server.tasks.rows import Row
from culture.server.tasks.sharing import shown_to
from culture.server.work.listings import fill_page
from culture.server.work.options import DEFAULT_LIMIT, read_options
from culture.server.work.subscriptions import Subscriptions

MAX_UNFINISHED_TEXTS = 16  # For each session.
# A character can take seven bytes in a tag.
_NOTE_PART_CHARACTERS = 1000
_MAX_PATH_CHARACTERS = 1000
_MAX_OBJECTIONS = 10_000
OPERATIONS = ("ADD", "ACT", "ANSWER", "NOTES")
_CODES = {NotAllowed: "NOT_ALLOWED", LimitReached: "LIMIT_EXCEEDED"}


@dataclass(frozen=True)
class Arguments:
    """What a ``BACKLOG`` line may carry. Each operation reads only its own."""

    text: str = ""
    earlier_text: str = ""  # The id under which the text's beginning was sent.
    to: str | None = None
    repository: str | None = None
    after: tuple[int, ...] = ()
    key: str | None = None
    action: str = ""
    numbers: tuple[int, ...] = ()
    number: int = 0
    on_behalf: str | None = None
    server: str | None = None


class LinkedBacklogs(Protocol):
    """The backlogs of other servers. Its methods raise `TaskError` or `Fail`."""

    def server_for(self, arguments: Arguments) -> str | None:
        """The other server for which an operation is meant, by its ``server`` or its ``to``."""

    async def forward(
        self, server: str, operation: str, identity: str, arguments: Arguments, chain: Chain | None
    ) -> list[Row]:
        """Have that server `carry_out` an operation."""

    def may_read(self, server: str, identity: str) -> bool:
        """Whether its tasks may be shown to that member."""

    def page(
        self,
        member: Member,
        server: str,
        after: int,
        limit: int,
        states: frozenset[TaskState],
        since: float,
    ) -> list[Row]:
        """Its rows with numbers above ``after``, lowest first, as ``member`` is shown them."""


def carry_out(
    backlog: Backlog, operation: str, identity: str, given: Arguments, chain: Chain | None = None
) -> list[Row]:
    """One of the four operations, for the owner ``identity``. Raises `TaskError`."""
    match operation:
        case "ADD":
            row = backlog.add(
                identity,
                given.text,
                to=given.to,
                repository=given.repository,
                after=given.after,
                key=given.key,
                chain=chain,
            )
            return [row]
        case "ACT":
            return backlog.act(identity, given.action, given.numbers, repository=given.repository)
        case "ANSWER":
            backlog.answer(identity, given.number, given.text)
            return []
        case _:
            return backlog.notes(identity, given.number)


class TaskVerbs(Feature):
    """It also brings the log's events to the backlog."""

    def __init__(
        self,
        source: str,
        network: Network,
        backlog: Backlog,
        linked: LinkedBacklogs,
        subscriptions: Subscriptions,
        page_bytes: int,
        wait_for_disk: Callable[[], Awaitable[None]],
    ) -> None:
        self._linked = linked
        self._source = source
        self._network = network
        self._backlog = backlog
        self._subscriptions = subscriptions
        self._page_bytes = page_bytes
        self._wait_for_disk = wait_for_disk
        self._texts: dict[Session, dict[str, str]] = {}
        self._objections: dict[str, str] = {}  # To notes that are being stored, by msgid.
        backlog.log.listen(Quit, self._left)
        backlog.dispatcher.on_change.append(self._push)
        backlog.store.once_in_use(self._follow_log)

    def start(self) -> None:
        self._backlog.dispatcher.start()

    def stop(self) -> None:
        self._backlog.dispatcher.stop()

    def ended(self, session: Session, reason: str) -> None:
        self._texts.pop(session, None)

    def vet_join(self, member: Member, join: Joined) -> Joined:
        key = fold(join.target)
        if key in self._network.task_channels and key not in self._network.channels:
            why = "The server makes this channel when the first task is added"
            raise Refusal(n.ERR_INVITEONLYCHAN, join.target, text=why)
        return join

    @verb("BACKLOG ADD|ACT|ANSWER|NOTES|TEXT", "Add a task, or act on some.", needs=1)
    async def backlog(self, message: Message, reply: Reply) -> None:
        operation = message.params[0].upper()
        with _explained("BACKLOG"):
            given = self._arguments(operation, message, reply.session)
            if operation == "TEXT":
                return
            identity, chain = self._acting(operation, reply.member, given)
            if server := self._linked.server_for(given):
                rows = await self._linked.forward(server, operation, identity, given, chain)
            else:
                self._check_is_local(given.server)
                rows = carry_out(self._backlog, operation, identity, given, chain)
            if operation == "ADD":
                [row] = rows
                self._backlog.files.bring(reply.member, row["server"], row["number"], given.text)
            if not server and operation != "NOTES":
                await self._wait_for_disk()
        if operation == "NOTES":
            rows = [part for row in rows for part in _parts(row)]
        lines = [Message("BACKLOG", (operation,), data_tag(row), reply.server) for row in rows]
        # The wish holds for all of them, but the rows of a great many would fill the send queue.
        for line in fill_page(((line, "") for line in lines), len(lines), 3 * self._page_bytes)[0]:
            reply.send([line])

    @verb("TASKS [<key>=<value> ...]", "List the tasks, lowest number first.")
    def tasks(self, message: Message, reply: Reply) -> None:
        options, backlog = read_options(message), self._backlog
        number, limit = options.get("number"), options.get("limit", DEFAULT_LIMIT)
        after, most = (options.get("cursor", 0), limit + 1) if number is None else (number - 1, 1)
        wanted = after, most, options.get("state", frozenset(TaskState)), options.get("since", 0)
        readers = {reply.member.identity, message.tags.get(READER, reply.member.identity)}
        with _explained("TASKS"):
            given = Arguments(server=options.get("server"))
            if server := self._linked.server_for(given):
                if not all(self._linked.may_read(server, each) for each in readers):
                    raise NotAllowed(f"The tasks of {server} are for its owners.")
                rows = self._linked.page(reply.member, server, *wanted)
            else:
                for reader in readers:
                    backlog.check_reader(reader)
                self._check_is_local(given.server)
                tasks = backlog.store.page(*wanted)
                rows = self._for(reply.member, tasks, backlog.rows(tasks))
        entries = (
            (task_line(reply.server, row), str(row["number"]))
            for row in rows
            if number in (None, row["number"])
        )
        page, cursor = fill_page(entries, limit, self._page_bytes)
        for line in page:
            reply.send([line])
        reply.line("TASKSEND", cursor)

    def push_copies(self, server: str, copies: list[TaskCopy]) -> None:
        """Tell those who follow the work of changes to a linked server's rows."""

        def lines(member: Member) -> list[Message]:
            if not self._linked.may_read(server, member.identity):
                return []
            return [task_line(self._source, shown_to(member, each)) for each in copies]

        self._subscriptions.tell(lines)

    def _arguments(self, operation: str, message: Message, session: Session) -> Arguments:
        """A long text comes in parts, each of which is put behind those before it."""
        try:
            if operation not in (*OPERATIONS, "TEXT"):
                raise ValueError(f"the operation must be one of {', '.join(OPERATIONS)} and TEXT")
            given = read(Arguments, data_in(message.tags))
            if given.repository and len(given.repository) > _MAX_PATH_CHARACTERS:
                raise ValueError(f"a path has {_MAX_PATH_CHARACTERS} characters at most")
        except ValueError as error:
            raise Fail("BACKLOG", "INVALID_PARAMS", text=f"Not done: {error}") from None
        texts = self._texts.setdefault(session, {})
        if given.earlier_text and operation != "TEXT" and given.earlier_text not in texts:
            raise TaskError("The beginning of the text was lost. Send it again.")
        text = texts.pop(given.earlier_text, "") + given.text
        check_length(len(text))
        if operation == "TEXT":
            if len(texts) >= MAX_UNFINISHED_TEXTS:
                raise LimitReached(f"{MAX_UNFINISHED_TEXTS} texts at most may be unfinished.")
            texts[given.earlier_text] = text
        return replace(given, text=text)

    def _acting(self, operation: str, member: Member, given: Arguments) -> tuple[str, Chain | None]:
        """An agent may read as itself. It may add for an owner, and pass on an owner's command."""
        if not member.agent or operation == "NOTES":
            return member.identity, None
        identity, chain = self._backlog.authority.behalf(member.identity, given.on_behalf)
        if operation != "ADD" and chain.hops:
            raise NotAllowed("Only an owner's own command can do that.")
        return identity, chain

    def _check_is_local(self, server: str | None) -> None:
        if server is not None and fold(server) != fold(self._backlog.server):
            raise TaskError(f"{self._backlog.server} has no `own` link to {server}.")

    def _for(self, member: Member, tasks: list[Task], rows: list[Row]) -> list[Row]:
        account = None if member.agent else fold(member.account or "")
        workforce = self._backlog.presence.workforce()
        return [
            row if account and commands(account, task, workforce) else {**row, "may": []}
            for task, row in zip(tasks, rows, strict=True)
        ]

    def _push(self, tasks: list[Task]) -> None:
        def lines(member: Member) -> list[Message]:
            try:
                self._backlog.check_reader(member.identity)
            except NotAllowed:
                return []
            rows = self._for(member, tasks, self._backlog.rows(tasks))
            return [task_line(self._source, row) for row in rows]

        self._subscriptions.tell(lines)

    def _follow_log(self) -> None:
        """Not before tasks are used, so that ordinary chat pays nothing for them."""
        log = self._backlog.log
        log.project(Privmsg, self._store_note)
        log.project(Notice, self._store_files)
        log.project(MessageRedacted, self._erase_note)
        log.listen(TextMessage, self._said)
        log.listen((RequestReported, StatusReported), lambda _: self._backlog.dispatcher.wake())
        log.listen((Joined, Parted, Kicked, SeatChanged), self._seats_changed)
        log.listen(Login, self._logged_in)

    def _store_note(self, message: TextMessage) -> None:
        if self._backlog.channel.has(message):
            try:
                self._backlog.take_note(message)
            except TaskError as error:
                if len(self._objections) >= _MAX_OBJECTIONS:  # Their commits have failed.
                    self._objections.clear()
                self._objections[message.msgid] = str(error)

    def _store_files(self, message: TextMessage) -> None:
        if FILES in message.tags and self._backlog.channel.has(message):
            self._backlog.take_files(message)

    def _erase_note(self, redaction: MessageRedacted) -> None:
        if self._backlog.channel.has(redaction):
            self._backlog.store.erase_note(redaction.message)
            self._backlog.files.take_back()

    def _said(self, message: TextMessage) -> None:
        if not (self._backlog.channel.has(message) or may_end_a_request(message)):
            return
        author = self._network.members.get(message.author)
        if objection := self._objections.pop(message.msgid, None):
            self._object_to(message, author, objection)
        if author is not None or "account" in message.tags:
            self._backlog.dispatcher.wake()

    def _object_to(self, note: TextMessage, author: Member | None, why: str) -> None:
        """A remark reaches only those who are here, so others are told in the thread."""
        if author and author.sessions:
            remark(self._source, author, note, f"No agent will be given this. {why}")
        elif number := task_of(note):
            text = f"No agent will be given what {note.nick} has just said. {why}"
            self._backlog.log.post(self._backlog.channel.line(Notice, number, text))

    def _seats_changed(self, event: Event) -> None:
        if self._backlog.channel.has(event):
            self._backlog.dispatcher.wake()

    def _logged_in(self, event: Login) -> None:
        """An agent may have named an owner before there was such an account."""
        if event.account:
            self._backlog.dispatcher.wake()

    def _left(self, quit: Event) -> None:
        if self._backlog.presence.leave(quit.author):
            self._backlog.dispatcher.wake()


def task_line(source: str, row: Row) -> Message:
    return Message("TASK", (row["server"], str(row["number"])), data_tag(row), source)


def code_of(error: TaskError) -> str:
    return _CODES.get(type(error), "REFUSED")


def _parts(note: Row) -> Iterator[Row]:
    for start in range(0, len(note["text"]) or 1, _NOTE_PART_CHARACTERS):
        yield {**note, "text": note["text"][start : start + _NOTE_PART_CHARACTERS]}


@contextmanager
def _explained(command: str) -> Iterator[None]:
    try:
        yield
    except TaskError as error:
        raise Fail(command, code_of(error), text=str(error)) from None
