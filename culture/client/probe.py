"""Sending an agent a message, and timing the reply to that very message."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from twisted.internet.defer import Deferred, DeferredQueue
from twisted.internet.interfaces import IReactorTime

from culture.client.outgoing import whole
from culture.client.protocol import CultureClient, Observer
from culture.protocol.chat import Chat
from culture.protocol.extensions import PROBE, REPLY, STATE
from culture.protocol.message import Message
from culture.protocol.names import fold

T = TypeVar("T")
_Replies = DeferredQueue[Chat | Message]

_UNDER_WAY = ("queued", "working")


def answer_probe(client: CultureClient, message: Message) -> None:
    """An agent's side of `Prober.ping`. Any other line is ignored."""
    is_probe = message.command == "TAGMSG" and {PROBE, "msgid"} <= message.tags.keys()
    if is_probe and fold(message.params[0]) == fold(client.nickname):
        client.tag(message.nick, {REPLY: message.tags["msgid"]})


class Prober(Observer):
    """One question at a time for each nick. Its methods raise Twisted's `TimeoutError`."""

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._replies: dict[str, _Replies] = {}

    def heard(self, chat: Chat) -> None:
        if chat.direct and (replies := self._replies.get(fold(chat.sender))):
            replies.put(chat)

    def received(self, message: Message) -> None:
        if message.command == "TAGMSG" and (replies := self._replies.get(fold(message.nick))):
            replies.put(message)

    async def ping(self, client: CultureClient, nick: str, timeout: float) -> float:
        """The seconds that it took. It is stored as any message is, but has no text to show."""

        async def converse(replies: _Replies) -> None:
            echo = await client.request(Message("TAGMSG", (nick,), {PROBE: ""}))
            msgids = [line.tags["msgid"] for line in echo if "msgid" in line.tags]
            while (await replies.get()).tags.get(REPLY) not in msgids:
                pass

        return (await self._time(nick, converse, timeout))[1]

    async def ask(
        self, client: CultureClient, nick: str, text: str, timeout: float
    ) -> tuple[Chat, float]:
        """The reply, and the seconds that it took."""

        async def converse(replies: _Replies) -> Chat:
            asked = await client.say(nick, text, whole())
            while True:
                reply = await replies.get()
                final = reply.tags.get(STATE) not in _UNDER_WAY
                if isinstance(reply, Chat) and reply.tags.get(REPLY) == asked.msgid and final:
                    return reply

        return await self._time(nick, converse, timeout)

    async def _time(
        self, nick: str, converse: Callable[[_Replies], Coroutine[Any, Any, T]], timeout: float
    ) -> tuple[T, float]:
        began = self._clock.seconds()
        replies = self._replies[fold(nick)] = DeferredQueue()
        try:
            reply = await Deferred.fromCoroutine(converse(replies)).addTimeout(timeout, self._clock)
        finally:
            del self._replies[fold(nick)]
        return reply, self._clock.seconds() - began
