"""The last lines of a channel, and which of them the model has not seen."""

from collections import deque
from dataclasses import dataclass

from culture.protocol.chat import Chat


@dataclass
class _Entry:
    chat: Chat
    news: bool
    unread: bool = True


class ChannelBuffer:
    def __init__(self, size: int) -> None:
        self._entries: deque[_Entry] = deque(maxlen=size)

    def add(self, chat: Chat, news: bool) -> None:
        """Only news is worth a poll. Other lines can still be read with a tool."""
        self._entries.append(_Entry(chat, news))

    def read(self, limit: int) -> list[Chat]:
        """The oldest unread lines, which are then read."""
        return self._mark([entry for entry in self._entries if entry.unread][:limit])

    def take_news(self) -> list[Chat]:
        return self._mark([entry for entry in self._entries if entry.unread and entry.news])

    def unread(self) -> int:
        return sum(entry.unread for entry in self._entries)

    @staticmethod
    def _mark(entries: list[_Entry]) -> list[Chat]:
        for entry in entries:
            entry.unread = False
        return [entry.chat for entry in entries]
