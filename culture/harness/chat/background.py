"""What goes before a request: who asks, and its room and thread. It is read afresh each time."""

from collections.abc import Coroutine
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.interfaces import IReactorTime

from culture.client import rooms, threads
from culture.client.errors import Disconnected, Refused
from culture.harness.chat.access import Access
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.authority import Authority
from culture.harness.requests.request import Request
from culture.harness.sessions import prompts
from culture.protocol.extensions import ANYONE
from culture.protocol.names import fold
from culture.protocol.work import Kind

READ_SECONDS = 5
MAX_THREAD_MESSAGES = 50


class Background:
    """The model is shown only the words of those who could have asked it themselves."""

    def __init__(
        self, clock: IReactorTime, connection: ConnectionState, authority: Authority
    ) -> None:
        self._clock = clock
        self._connection = connection
        self._authority = authority

    async def of(self, request: Request) -> list[str]:
        asker = prompts.asker_prompt(request, self._authority.owns(request.chain.account))
        if request.kind is Kind.DM:
            return [asker]
        # The channel may have been closed or opened since the request was made.
        reader = request.place.token or ANYONE
        room = await self._if_readable(self._room(request.target, reader)) or ""
        if not request.thread:
            return [room, asker]
        thread = await self._if_readable(self._thread(request, reader))
        return [room, prompts.UNREAD_THREAD if thread is None else thread, asker]

    async def _room(self, name: str, reader: str) -> str:
        client = self._connection.require()
        settings = await rooms.read(client, name)
        if not (await Access.of(client, reader)).allows(name):
            return ""
        written = {
            key: rooms.as_written(name, settings, key) for key in ("purpose", "instructions")
        }
        return "\n".join(
            prompts.room_prompt(key, chat, self._authority.is_owner(chat))
            for key, chat in written.items()
            if chat.text and self._authority.may_ask(chat)
        )

    async def _thread(self, request: Request, reader: str) -> str:
        client = self._connection.require()
        chats = await threads.read(
            client, request.target, request.thread, MAX_THREAD_MESSAGES, reader
        )
        heeded = [
            chat
            for chat in chats
            if not chat.notice and chat.msgid != request.msgid
            if fold(chat.sender) == fold(client.nickname) or self._authority.may_ask(chat)
        ]
        return prompts.thread_prompt(request, heeded)

    async def _if_readable(self, reading: Coroutine[Deferred[Any], Any, str]) -> str | None:
        try:
            return await Deferred.fromCoroutine(reading).addTimeout(READ_SECONDS, self._clock)
        except (Refused, Disconnected, TimedOut):
            return None
