"""The channels that an agent is in: which they are, what was said, and when to look."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.client import actions
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.attention import Cadence, ChannelAttention
from culture.harness.chat.buffer import ChannelBuffer
from culture.harness.events import Events, SeatChanged
from culture.harness.places import Place
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.timer import Timer
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.names import fold

MAX_JOINED_BY_TOOL = 100
RETRY_SECONDS = 45


@dataclass
class Channel:
    """A channel that the agent is in, or means to be."""

    name: str
    buffer: ChannelBuffer
    attention: ChannelAttention
    joined: bool = False


class Channels(Service):
    """Keeps the agent in the channels of its config, and in those that it has joined since."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        store: Store,
        writes: WriteQueue,
        configured: tuple[str, ...],
        buffer_size: int,
        cadence: Cadence,
        events: Events,
    ) -> None:
        self._clock = clock
        self._store = store
        self._writes = writes
        self._events = events
        self._buffer_size = buffer_size
        self._cadence = cadence
        self._channels: dict[str, Channel] = {}
        self._chosen: list[str] = store.recall("channels", [])
        self._configured = configured
        self._client: CultureClient | None = None
        self._kicked: set[str] = set()  # It goes back to these only when someone asks it to.
        self._retry = Timer(clock, self.try_again)
        self.refusals: dict[str, str] = {}
        for name in (*configured, *self._chosen):
            self._add(name)
        for chat in store.news.all():
            if channel := self.get(chat.target):
                self.buffer(channel, chat, news=True)
            else:
                store.news.remove([chat])

    def stopService(self) -> None:
        super().stopService()
        self._retry.close()

    def get(self, name: str) -> Channel | None:
        return self._channels.get(fold(name))

    def joined(self) -> list[str]:
        return [channel.name for channel in self._channels.values() if channel.joined]

    def is_joined(self, name: str) -> bool:
        channel = self.get(name)
        return channel is not None and channel.joined

    def buffer(self, channel: Channel, chat: Chat, news: bool) -> None:
        """Keep a line that was no request. News is stored, until a poll has seen it."""
        self._store.news.remove(channel.buffer.add(chat, news))
        if news:
            self._store.news.add(chat)
            channel.attention.heard_news(self._clock.seconds())

    def read(
        self, channel: Channel, place: Place, visible: Callable[[Chat], bool], limit: int
    ) -> tuple[list[Chat], int]:
        """The oldest lines that ``place`` has not read, and how many are left after them."""
        chats, left = channel.buffer.read(place, visible, limit)
        seen = [chat for chat in chats if Place.of(chat) == place]
        self._writes.add(partial(self._store.news.remove, seen))
        return chats, left

    def take_news(self, channel: Channel) -> list[Chat]:
        self._store.news.remove(channel.buffer.news())
        news = channel.buffer.take_news()
        if not channel.buffer.news():
            channel.attention.looked()
        return news

    def erase(self, name: str, msgid: str) -> None:
        if channel := self.get(name):
            self._store.news.remove(channel.buffer.remove(msgid))

    def next_poll(self) -> tuple[float, Channel | None]:
        channel = min(self._channels.values(), key=lambda each: each.attention.due, default=None)
        return (channel.attention.due, channel) if channel else (math.inf, None)

    async def rejoin(self, client: CultureClient) -> None:
        self.refusals.clear()
        # The server keeps an account in its channels, even those that the config has dropped.
        for name in self._store.recall("configured", []):
            if not self.get(name):
                with suppress(Refused):
                    await self.part(client, name)
        self._store.remember("configured", self._configured)
        self._client = client
        await self._join_each(client, list(self._channels.values()))

    def try_again(self, kicked_too: bool = False) -> None:
        """Ask to join the channels that have refused it: a ban may have been lifted."""
        names = self.refusals.keys() - (() if kicked_too else self._kicked)
        if self._client and (channels := [each for each in map(self.get, names) if each]):
            joining = Deferred.fromCoroutine(self._join_each(self._client, channels))
            joining.addErrback(lambda failure: failure.trap(Disconnected))

    async def _join_each(self, client: CultureClient, channels: list[Channel]) -> None:
        for channel in channels:
            try:
                await actions.join(client, channel.name)
            except Refused as refusal:
                if self.refusals.get(channel.name) != refusal.text:
                    self._log.warn("Cannot join {name}: {why}", name=channel.name, why=refusal.text)
                channel.joined = False
                self.refusals[channel.name] = refusal.text
                self._retry.after(RETRY_SECONDS)
            else:
                self._entered(channel)

    async def join(self, client: CultureClient, name: str) -> None:
        """Join now, and after every restart."""
        if not self.get(name) and len(self._chosen) >= MAX_JOINED_BY_TOOL:
            raise Refused("405", f"you have joined {MAX_JOINED_BY_TOOL} channels; leave one first")
        await actions.join(client, name)
        if not self.get(name):
            self._choose([*self._chosen, name])
        self._entered(self._add(name))

    async def part(self, client: CultureClient, name: str) -> None:
        await actions.part(client, name)
        self._forget(name)

    def unchoose(self, name: str) -> None:
        """Do not go back to a channel, unless the config lists it."""
        if fold(name) not in map(fold, self._configured):
            self._forget(name)

    def notice(self, client: CultureClient, message: Message) -> None:
        """Follow what happens to our channels."""
        match message.command, message.params:
            case "KICK", (name, nick, *_) if fold(nick) == fold(client.nickname):
                self._forget(name)
                if fold(name) in map(fold, self._configured):  # Tried again at the next connection.
                    name = self._add(name).name
                    self.refusals[name] = f"{name}: {message.nick} kicked it out"
                    self._kicked.add(name)
                    self._events.publish(SeatChanged(name))
            case "PART", (name, *_) if fold(message.nick) == fold(client.nickname):
                self._forget(name)

    def _entered(self, channel: Channel) -> None:
        channel.joined = True
        self.refusals.pop(channel.name, None)
        self._kicked.discard(channel.name)
        self._events.publish(SeatChanged(channel.name))

    def _add(self, name: str) -> Channel:
        new = Channel(name, ChannelBuffer(self._buffer_size), ChannelAttention(self._cadence))
        return self._channels.setdefault(fold(name), new)

    def _forget(self, name: str) -> None:
        if channel := self._channels.pop(fold(name), None):
            self._store.news.remove(channel.buffer.remove(None))
            self.refusals.pop(channel.name, None)
        self._choose([each for each in self._chosen if fold(each) != fold(name)])

    def _choose(self, names: list[str]) -> None:
        self._store.remember("channels", names)
        self._chosen = names
