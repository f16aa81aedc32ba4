"""The last lines of a channel, and which sessions have seen each."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from culture.harness.places import Place
from culture.protocol.chat import Chat


@dataclass(slots=True)
class _Entry:
    chat: Chat
    news: bool
    read_in: tuple[Place, ...] = ()


class ChannelBuffer:
    """What was said in one channel and was no request."""

    def __init__(self, size: int) -> None:
        self._entries: deque[_Entry] = deque(maxlen=size)

    def add(self, chat: Chat, news: bool) -> list[Chat]:
        """Only news is worth a poll. Returns the news that had to make room."""
        full = len(self._entries) == self._entries.maxlen
        dropped = [self._entries[0].chat] if full and self._entries[0].news else []
        self._entries.append(_Entry(chat, news))
        return dropped

    def remove(self, msgid: str | None) -> list[Chat]:
        """Remove one line or, with None, all. Returns what was removed."""
        gone = [each for each in self._entries if msgid in (None, each.chat.msgid)]
        for entry in gone:
            self._entries.remove(entry)
        return [entry.chat for entry in gone]

    def read(
        self, place: Place, visible: Callable[[Chat], bool], limit: int
    ) -> tuple[list[Chat], int]:
        """The oldest lines that ``place`` has not read, and how many are left after them."""
        unread = [
            each for each in self._entries if place not in each.read_in and visible(each.chat)
        ]
        return self._mark(unread[:limit], place), len(unread[limit:])

    def news(self) -> list[Chat]:
        """The next poll's lines. They are of one place, though the channel may have had several."""
        return [entry.chat for entry in self._news()]

    def take_news(self) -> list[Chat]:
        news = self._news()
        return self._mark(news, Place.of(news[0].chat)) if news else []

    def _news(self) -> list[_Entry]:
        news = [e for e in self._entries if e.news and Place.of(e.chat) not in e.read_in]
        return [each for each in news if each.chat.period == news[0].chat.period]

    @staticmethod
    def _mark(entries: list[_Entry], place: Place) -> list[Chat]:
        for entry in entries:
            entry.read_in += (place,)
        return [entry.chat for entry in entries]
