"""What goes before a request from a room or a thread. It is read afresh each time."""

from collections.abc import Coroutine
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.interfaces import IReactorTime

from culture.client import rooms, threads
from culture.client.errors import Disconnected, Refused
from culture.harness.core import prompts
from culture.harness.core.permissions import Authority
from culture.harness.core.requests import Kind, Request
from culture.harness.io.link import Link
from culture.protocol.names import fold

READ_SECONDS = 5
MAX_THREAD_MESSAGES = 50


class Background:
    """The model is shown only the words of those who could have asked it themselves."""

    def __init__(self, clock: IReactorTime, link: Link, authority: Authority) -> None:
        self._clock = clock
        self._link = link
        self._authority = authority

    async def of(self, request: Request) -> list[str]:
        if request.kind is Kind.DM:
            return []
        room = await self._if_readable(self._room(request.target))
        if not request.thread:
            return [room or ""]
        thread = await self._if_readable(self._thread(request))
        return [room or "", prompts.UNREAD_THREAD if thread is None else thread]

    async def _room(self, name: str) -> str:
        settings = await rooms.read(self._link.require(), name)
        written = {
            key: rooms.as_written(name, settings, key) for key in ("purpose", "instructions")
        }
        return "\n".join(
            prompts.room_prompt(key, chat, self._authority.is_owner(chat))
            for key, chat in written.items()
            if chat.text and self._authority.may_ask(chat)
        )

    async def _thread(self, request: Request) -> str:
        client = self._link.require()
        chats = await threads.read(client, request.target, request.thread, MAX_THREAD_MESSAGES)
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
