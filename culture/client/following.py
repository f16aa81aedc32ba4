"""Reading a channel for as long as it goes on."""

from collections.abc import Callable
from typing import NoReturn

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime, IStreamClientEndpoint
from twisted.internet.task import deferLater

from culture.client import actions
from culture.client.connection import RETRY_POLICY, connect
from culture.client.errors import Disconnected, Refused
from culture.client.outgoing import checked_channel
from culture.client.protocol import CultureClient, Observer
from culture.client.registration import Login
from culture.protocol.chat import Chat
from culture.protocol.names import fold
from culture.protocol.numerics import UNKNOWN_MSGID
from culture.protocol.times import format_time

_PAGE_SIZE = "200"


class Follower(Observer):
    """A live line only says that there is more history, so none is missed or shown twice."""

    def __init__(
        self,
        clock: IReactorTime,
        endpoint: IStreamClientEndpoint,
        login: Login,
        show: Callable[[Chat], None],
        warn: Callable[[str], None],
    ) -> None:
        self._clock = clock
        self._endpoint = endpoint
        self._login = login
        self._show = show
        self._warn = warn
        self._channel = ""
        self._last: Chat | None = None
        self._news: Deferred[None] = Deferred()

    def heard(self, chat: Chat) -> None:
        if fold(chat.target) == fold(self._channel):
            self._wake()

    async def follow(self, channel: str, limit: int) -> NoReturn:
        """Show the last messages, then each new one. Only the first connection must succeed."""
        self._channel = checked_channel(channel)
        client = await self._enter()
        self._pass_on(await client.history("LATEST", channel, "*", f"{limit:d}"))
        while True:
            try:
                self._news = Deferred()
                if not self._pass_on(await self._next_page(client)):
                    await self._news
            except Disconnected as error:
                self._warn(f"{error}; trying again")
                client = await self._return()

    async def _enter(self) -> CultureClient:
        client = await connect(self._clock, self._endpoint, self._login, self)
        client.when_closed().addCallback(lambda _: self._wake())
        if not await actions.enter(client, self._channel):
            await client.close()
            raise Refused("403", f"{self._channel} does not exist, or is private")
        return client

    async def _return(self) -> CultureClient:
        failures = 0
        while True:
            failures += 1
            await deferLater(self._clock, RETRY_POLICY(failures))
            try:
                return await self._enter()
            except Disconnected:
                continue

    async def _next_page(self, client: CultureClient) -> list[Chat]:
        last = self._last
        by_time = f"timestamp={format_time(last.time if last else 0)}"
        try:
            after = f"msgid={last.msgid}" if last else by_time
            return await client.history("AFTER", self._channel, after, _PAGE_SIZE)
        except Refused as refusal:
            if refusal.code != UNKNOWN_MSGID:
                raise
            return await client.history("AFTER", self._channel, by_time, _PAGE_SIZE)

    def _pass_on(self, chats: list[Chat]) -> bool:
        for chat in chats:
            self._last = chat
            self._show(chat)
        return bool(chats)

    def _wake(self) -> None:
        if not self._news.called:
            self._news.callback(None)
