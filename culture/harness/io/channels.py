"""The channels that an agent is in: which they are, what was said, and when to look."""

import math
from contextlib import suppress
from dataclasses import dataclass

from twisted.logger import Logger

from culture.client import actions
from culture.client.batches import time_of
from culture.client.errors import Refused
from culture.client.protocol import CultureClient
from culture.harness.core.attention import Cadence, ChannelAttention
from culture.harness.core.buffer import ChannelBuffer
from culture.harness.io.database import Database
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.names import fold

MAX_JOINED_BY_TOOL = 100
_CLOSING_MODES = frozenset("sik")
_CHANNEL_MODES = "324"


@dataclass
class Channel:
    name: str
    buffer: ChannelBuffer
    attention: ChannelAttention
    joined: bool = False
    public: bool = False  # Anyone could join and read it.


class Channels:
    _log = Logger()

    def __init__(
        self, database: Database, configured: tuple[str, ...], buffer_size: int, cadence: Cadence
    ) -> None:
        self._database = database
        self._buffer_size = buffer_size
        self._cadence = cadence
        self._channels: dict[str, Channel] = {}
        self._chosen: list[str] = database.recall("channels", [])
        self._configured = configured
        # When it first joined each, by the server's clock.
        self._since: dict[str, float] = database.recall("joined", {})
        self.refusals: dict[str, str] = {}
        for name in (*configured, *self._chosen):
            self._add(name)

    def get(self, name: str) -> Channel | None:
        return self._channels.get(fold(name))

    def joined(self) -> list[str]:
        return [channel.name for channel in self._channels.values() if channel.joined]

    def is_public(self, name: str) -> bool:
        channel = self.get(name)
        return channel is not None and channel.public

    def predates_joining(self, chat: Chat) -> bool:
        """A public channel's history reaches back to when the agent was not there to be asked."""
        return chat.time < self._since.get(fold(chat.target), 0)

    def next_poll(self) -> tuple[float, Channel | None]:
        channel = min(self._channels.values(), key=lambda each: each.attention.due, default=None)
        return (channel.attention.due, channel) if channel else (math.inf, None)

    async def rejoin(self, client: CultureClient) -> None:
        self.refusals.clear()
        # The server keeps an account in its channels, even those that the config has dropped.
        for name in self._database.recall("configured", []):
            if not self.get(name):
                with suppress(Refused):
                    await self.part(client, name)
        self._database.remember("configured", self._configured)
        for channel in list(self._channels.values()):
            try:
                await actions.join(client, channel.name)
            except Refused as refusal:
                self._log.warn("Cannot join {name}: {why}", name=channel.name, why=refusal.text)
                channel.joined = False
                self.refusals[channel.name] = refusal.text
            else:
                await self._entered(client, channel)

    async def join(self, client: CultureClient, name: str) -> None:
        """Join now, and after every restart."""
        if not self.get(name) and len(self._chosen) >= MAX_JOINED_BY_TOOL:
            raise Refused("405", f"you have joined {MAX_JOINED_BY_TOOL} channels; leave one first")
        await actions.join(client, name)
        if not self.get(name):
            self._choose([*self._chosen, name])
        await self._entered(client, self._add(name))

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
                self._database.remember("joined", self._since)
            case "KICK", (name, nick, *_) if fold(nick) == fold(client.nickname):
                self._forget(name)
                if fold(name) in map(fold, self._configured):  # Tried again at the next connection.
                    self.refusals[self._add(name).name] = f"{name}: {message.nick} kicked it out"
            case "PART", (name, *_) if fold(message.nick) == fold(client.nickname):
                self._forget(name)
            case "MODE", (name, modes, *_) if _CLOSING_MODES & set(modes):
                # Even if it was opened: erring this way gives nothing away.
                if channel := self.get(name):
                    channel.public = False

    async def _entered(self, client: CultureClient, channel: Channel) -> None:
        channel.joined = True
        self.refusals.pop(channel.name, None)
        reply = await client.request(Message("MODE", (channel.name,)))
        modes = [line.params[2] for line in reply if line.command == _CHANNEL_MODES]
        channel.public = bool(modes) and not _CLOSING_MODES & set(modes[0])

    def _add(self, name: str) -> Channel:
        new = Channel(name, ChannelBuffer(self._buffer_size), ChannelAttention(self._cadence))
        return self._channels.setdefault(fold(name), new)

    def _forget(self, name: str) -> None:
        self._channels.pop(fold(name), None)
        self._since.pop(fold(name), None)
        self._database.remember("joined", self._since)
        self._choose([each for each in self._chosen if fold(each) != fold(name)])

    def _choose(self, names: list[str]) -> None:
        self._database.remember("channels", names)
        self._chosen = names
