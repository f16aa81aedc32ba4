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

    def add(self, chat: Chat, news: bool) -> None:
        """Only news is worth a poll. Other lines can still be read with a tool."""
        self._entries.append(_Entry(chat, news))

    def read(
        self, place: Place, visible: Callable[[Chat], bool], limit: int
    ) -> tuple[list[Chat], int]:
        """The oldest lines that ``place`` has not read, and how many are left after them."""
        unread = [
            each for each in self._entries if place not in each.read_in and visible(each.chat)
        ]
        return self._mark(unread[:limit], place), len(unread[limit:])

    def take_news(self) -> list[Chat]:
        """News from one place. The channel has had several if it was opened or closed."""
        news = self._news()
        if not news:
            return []
        place = Place.of(news[0].chat)
        return self._mark([each for each in news if Place.of(each.chat) == place], place)

    def has_news(self) -> bool:
        return bool(self._news())

    def _news(self) -> list[_Entry]:
        return [
            each for each in self._entries if each.news and Place.of(each.chat) not in each.read_in
        ]

    @staticmethod
    def _mark(entries: list[_Entry], place: Place) -> list[Chat]:
        for entry in entries:
            entry.read_in += (place,)
        return [entry.chat for entry in entries]
