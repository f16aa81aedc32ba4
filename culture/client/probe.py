"""Sending an agent a message, and timing the reply to that very message."""

from twisted.internet.defer import Deferred, DeferredQueue
from twisted.internet.interfaces import IReactorTime

from culture.client.observer import Observer
from culture.client.protocol import CultureClient
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.names import fold

_UNDER_WAY = ("queued", "working")


class Prober(Observer):
    """One question at a time for each nick."""

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._replies: dict[str, DeferredQueue[Chat]] = {}

    def heard(self, chat: Chat) -> None:
        if chat.direct and (replies := self._replies.get(fold(chat.sender))):
            replies.put(chat)

    async def ask(
        self, client: CultureClient, nick: str, text: str, timeout: float
    ) -> tuple[Chat, float]:
        """The reply, and the seconds that it took. Raises Twisted's `TimeoutError`."""
        began = self._clock.seconds()
        replies = self._replies[fold(nick)] = DeferredQueue()

        async def converse() -> Chat:
            asked = await client.say(nick, text)
            while True:
                chat = await replies.get()
                if chat.tags.get(REPLY) == asked.msgid and chat.tags.get(STATE) not in _UNDER_WAY:
                    return chat

        try:
            reply = await Deferred.fromCoroutine(converse()).addTimeout(timeout, self._clock)
        finally:
            del self._replies[fold(nick)]
        return reply, self._clock.seconds() - began
