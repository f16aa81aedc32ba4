"""One short connection that reads the server's tables of work, and commands agents."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, DeferredQueue, TimeoutError
from twisted.internet.task import deferLater

from culture.cli.connection.reactor import run_reactor
from culture.cli.errors import CommandError, TablesUnavailable
from culture.cli.terminal import harmless
from culture.client import work
from culture.client.backlogs import Backlogs
from culture.client.connection import RETRY_POLICY, connect
from culture.client.errors import Disconnected, Refused
from culture.client.files import FileHost
from culture.client.outgoing import whole
from culture.client.protocol import CultureClient, Observer
from culture.client.registration import Login
from culture.client.work import Row
from culture.config.connection import Connect
from culture.config.machine import MachineConfig
from culture.net.endpoints import server_endpoint
from culture.net.interfaces import IReactor
from culture.net.reactor import private_reactor
from culture.net.reactor import reactor as global_reactor
from culture.protocol.chat import Chat
from culture.protocol.extensions import ASIDE, REPLY
from culture.protocol.message import Message
from culture.protocol.names import fold

T = TypeVar("T")

REPLY_SECONDS = 15
RECONNECT_SECONDS = 120
# More than the steps of a whole record, each as it begins and as it ends.
_MAX_CHANGES = 50_000
_MAX_RESENDS = 3
_UNKNOWN_COMMAND = "421"


class WorkConnection(Observer):
    """A command's connection. Each wait for the server lasts ``patience`` seconds at most."""

    _client: CultureClient
    _connect: Callable[[], Awaitable[CultureClient]]

    def __init__(self, clock: IReactor, patience: float) -> None:
        self._clock = clock
        self._patience = patience
        self._notices: DeferredQueue[Chat] | None = None
        self._changes: DeferredQueue[Message | str] = DeferredQueue(_MAX_CHANGES)
        self._is_subscribed = False

    def heard(self, chat: Chat) -> None:
        if self._notices and chat.notice and chat.direct:
            self._notices.put(chat)

    def received(self, message: Message) -> None:
        is_change = message.command in ("REQUEST", "AGENT", "STEP") and "batch" not in message.tags
        if self._is_subscribed and is_change:
            self._changes.put(message)

    async def run(
        self, endpoint: Any, login: Login, job: Callable[["WorkConnection"], Awaitable[T]]
    ) -> T:
        self._connect = partial(connect, self._clock, endpoint, login, self)
        try:
            self._client = await self._in_time(self._connect())
            try:
                return await job(self)
            finally:
                await self._client.close()
        except (Disconnected, Refused) as error:
            if isinstance(error, Refused) and error.code == _UNKNOWN_COMMAND:
                raise TablesUnavailable(
                    "the server is older than this command; restart it"
                ) from None
            raise TablesUnavailable(harmless(error)) from None

    async def rows(self, verb: str, most: int | None = None, **filters: object) -> list[Row]:
        """The first ``most`` rows that ``verb`` lists, or all of them."""
        found: list[Row] = []
        cursor, limit = None, most or work.MAX_PAGE
        while True:
            asking = work.page(self._client, verb, limit=limit, cursor=cursor, **filters)
            rows, cursor = await self._in_time(asking)
            found += rows
            # A page may be short, since the server leaves out what the user may not see.
            if cursor is None or (most and len(found) >= most):
                return found[:most]

    async def ask(self, asking: Callable[[CultureClient], Awaitable[T]]) -> T:
        return await self._in_time(asking(self._client))

    async def upload(self, connect: Connect, paths: Sequence[Path]) -> list[str]:
        """Their links. A large file may take longer than the server is given to answer."""
        return await FileHost.of(self._clock, self._client, connect).links_to(paths)

    async def ask_with_retries(self, asking: Callable[[CultureClient], Awaitable[T]]) -> T:
        """For what is harmless to repeat: it is asked again if the connection is lost."""
        return await self._across_reconnections(partial(self.ask, asking))

    def backlogs(self, server: str) -> Backlogs:
        async def listing(verb: str, **filters: object) -> list[Row]:
            return await self._across_reconnections(lambda: self.rows(verb, None, **filters))

        return Backlogs(self._clock, server, listing)

    async def roster(self) -> dict[str, Row]:
        """Every agent, by its folded nick."""
        return {fold(row["agent"]): row for row in await self.rows("AGENTS")}

    async def counts(self, **filters: object) -> Row | None:
        rows, _ = await self._in_time(work.page(self._client, "REQUESTCOUNTS", **filters))
        return rows[0] if rows else None

    async def subscribe(self, subject: str, **request: object) -> None:
        if not self._is_subscribed:
            self._is_subscribed = True
            self._client.when_closed().addCallback(self._changes.put)
        await self._in_time(work.subscribe(self._client, subject, **request))

    async def change(self) -> Message:
        """The next line that a subscription brings. Raises `Disconnected`."""
        if isinstance(change := await self._changes.get(), str):
            raise Disconnected(change)
        return change

    async def pause(self, seconds: float) -> None:
        await deferLater(self._clock, seconds)

    async def reconnect(self) -> None:
        """The new connection has no subscriptions. Raises `Disconnected` if none can be made."""
        self._changes, self._is_subscribed = DeferredQueue(_MAX_CHANGES), False
        deadline = self._clock.seconds() + RECONNECT_SECONDS
        for failures in count(1):
            await self.pause(RETRY_POLICY(failures))
            try:
                self._client = await self._in_time(self._connect())
            except Disconnected as error:
                if self._clock.seconds() > deadline:
                    raise Disconnected(
                        f"gave up after {RECONNECT_SECONDS} seconds: {error}"
                    ) from None
            else:
                return

    async def send_command(self, nick: str, command: str) -> Chat:
        """Returns once the server has stored it."""
        self._notices = DeferredQueue()
        return await self._in_time(self._client.say(nick, command, {ASIDE: "", **whole()}))

    async def reply_to(self, command: Chat, seconds: float | None = None) -> Chat:
        async def listen() -> Chat:
            assert self._notices is not None
            while True:
                chat = await self._notices.get()
                if chat.from_agent and chat.tags.get(REPLY) == command.msgid:
                    return chat

        seconds = seconds or REPLY_SECONDS
        try:
            return await Deferred.fromCoroutine(listen()).addTimeout(seconds, self._clock)
        except TimeoutError:
            raise CommandError(
                f"{command.target} did not answer in {seconds:g} seconds; "
                "the command is stored, and waits for it"
            ) from None

    async def _across_reconnections(self, attempt: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_MAX_RESENDS):
            try:
                return await attempt()
            except Disconnected:
                await self.reconnect()
        return await attempt()

    async def _in_time(self, asking: Awaitable[T]) -> T:
        async def ask() -> T:
            return await asking

        waiting = Deferred.fromCoroutine(ask())
        deadline = self._clock.callLater(self._patience, waiting.cancel)
        try:
            return await waiting
        except (CancelledError, Disconnected):
            if deadline.active():
                raise
            if hasattr(self, "_client"):
                self._client.abort("silent")
            raise Disconnected(f"the server did not answer in {self._patience:g} seconds") from None
        finally:
            if deadline.active():
                deadline.cancel()


def connect_and_run(
    machine: MachineConfig,
    login: Login,
    job: Callable[[WorkConnection], Awaitable[T]],
    patience: float,
) -> T:
    # The global reactor runs only once, and a program that calls `main` may need it. But Twisted's
    # TLS sends nothing unless that one runs.
    reactor = global_reactor if machine.connect.tls else private_reactor()
    endpoint = server_endpoint(reactor, machine)
    return run_reactor(reactor, WorkConnection(reactor, patience).run(endpoint, login, job))
