"""The channels that an agent is in: which they are, what was said, and when to look."""

import math
from contextlib import suppress
from dataclasses import dataclass

from twisted.logger import Logger

from culture.client import actions
from culture.client.batches import time_of
from culture.client.errors import Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.attention import Cadence, ChannelAttention
from culture.harness.chat.buffer import ChannelBuffer
from culture.harness.store.store import Store
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.names import fold

MAX_JOINED_BY_TOOL = 100


@dataclass
class Channel:
    """A channel that the agent is in, or means to be."""

    name: str
    buffer: ChannelBuffer
    attention: ChannelAttention
    joined: bool = False


class Channels:
    """Keeps the agent in the channels of its config, and in those that it has joined since."""

    _log = Logger()

    def __init__(
        self, store: Store, configured: tuple[str, ...], buffer_size: int, cadence: Cadence
    ) -> None:
        self._store = store
        self._buffer_size = buffer_size
        self._cadence = cadence
        self._channels: dict[str, Channel] = {}
        self._chosen: list[str] = store.recall("channels", [])
        self._configured = configured
        # When it first joined each, by the server's clock.
        self._since: dict[str, float] = store.recall("joined", {})
        self.refusals: dict[str, str] = {}
        for name in (*configured, *self._chosen):
            self._add(name)

    def get(self, name: str) -> Channel | None:
        return self._channels.get(fold(name))

    def joined(self) -> list[str]:
        return [channel.name for channel in self._channels.values() if channel.joined]

    def is_joined(self, name: str) -> bool:
        channel = self.get(name)
        return channel is not None and channel.joined

    def predates_joining(self, chat: Chat) -> bool:
        """A public channel's history reaches back to when the agent was not there to be asked."""
        return chat.time < self._since.get(fold(chat.target), 0)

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
        for channel in list(self._channels.values()):
            try:
                await actions.join(client, channel.name)
            except Refused as refusal:
                self._log.warn("Cannot join {name}: {why}", name=channel.name, why=refusal.text)
                channel.joined = False
                self.refusals[channel.name] = refusal.text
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
            case "JOIN", (name, *_) if fold(message.nick) == fold(client.nickname):
                self._since.setdefault(fold(name), time_of(message, 0))
                self._store.remember("joined", self._since)
            case "KICK", (name, nick, *_) if fold(nick) == fold(client.nickname):
                self._forget(name)
                if fold(name) in map(fold, self._configured):  # Tried again at the next connection.
                    self.refusals[self._add(name).name] = f"{name}: {message.nick} kicked it out"
            case "PART", (name, *_) if fold(message.nick) == fold(client.nickname):
                self._forget(name)

    def _entered(self, channel: Channel) -> None:
        channel.joined = True
        self.refusals.pop(channel.name, None)

    def _add(self, name: str) -> Channel:
        new = Channel(name, ChannelBuffer(self._buffer_size), ChannelAttention(self._cadence))
        return self._channels.setdefault(fold(name), new)

    def _forget(self, name: str) -> None:
        self._channels.pop(fold(name), None)
        self._since.pop(fold(name), None)
        self._store.remember("joined", self._since)
        self._choose([each for each in self._chosen if fold(each) != fold(name)])

    def _choose(self, names: list[str]) -> None:
        self._store.remember("channels", names)
        self._chosen = names
