"""An agent's tags and icon, and the rooms that they and invitations bring it into."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from twisted.internet.defer import DeferredLock
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.client import actions, rooms
from culture.client.actions import Row
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.channels import Channels
from culture.harness.control.authority import Authority
from culture.harness.store.store import Store
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.rooms import share_a_tag, tags_in

MAX_WAITING_INVITATIONS = 100


class Rooms:
    """Publishes the tags and the icon, and joins or leaves rooms as they and invitations say."""

    _log = Logger()

    def __init__(self, store: Store, authority: Authority, channels: Channels) -> None:
        self._store = store
        self._authority = authority
        self._agent = authority.agent
        self._tags = tags_in(",".join(self._agent.tags))
        self._channels = channels
        # By id, each room that it has been in: the name, and whether a tag brought it there.
        # It does not go back to one that it left or was put out of.
        self._known: dict[str, tuple[str, bool]] = store.recall("rooms", {})
        self._one_at_a_time = DeferredLock()

    async def forget_lost(self, client: CultureClient) -> None:
        """Before rejoining: it may have been put out of a room while it was away."""
        if self._known:
            seated = set(map(fold, await actions.joined(client)))
            for name, _ in self._known.values():
                if fold(name) not in seated:
                    self._channels.unchoose(name)

    async def arrive(self, client: CultureClient) -> None:
        with self._unless_refused("publish its tags"):
            await rooms.set_tags(client, self._tags)
        with self._unless_refused("publish its icon"):
            await rooms.set_icon(client, self._agent.icon or "")
        await self._one_at_a_time.run(self._follow_tags, client)

    def notice(self, client: CultureClient, message: Message) -> None:
        match message.command, message.params:
            case (("ROOMINVITE" | "ROOMTAGNOTICE"), _) if "!" not in message.source:
                self._later(self._follow_tags, client)
            # Whoever invites it to a room sends this too.
            case "INVITE", (nick, channel, *_) if fold(nick) == fold(client.nickname):
                if self._follows(Chat(message.nick, channel, "", "", 0, tags=message.tags)):
                    self._later(self._accept, client, channel)

    def _follows(self, invitation: Chat) -> bool:
        if self._channels.get(invitation.target):  # It has been trying to get in.
            return True
        return self._agent.join_rooms and self._authority.may_ask(invitation)

    def _later(self, step: Callable[..., Awaitable[None]], *arguments: object) -> None:
        def failed(failure: Failure) -> None:
            if not failure.check(Disconnected):
                self._log.failure("Following a room", failure)

        if len(self._one_at_a_time.waiting) < MAX_WAITING_INVITATIONS:
            self._one_at_a_time.run(step, *arguments).addErrback(failed)

    async def _accept(self, client: CultureClient, room: str) -> None:
        with self._unless_refused(f"join {room}"):
            await self._channels.join(client, room)
        await self._follow_tags(client)

    async def _follow_tags(self, client: CultureClient) -> None:
        with self._unless_refused("list the rooms"):
            listed = {room["id"]: room for room in await rooms.listing(client)}
            for room_id, (name, by_tag) in list(self._known.items()):
                if room_id in listed and by_tag and not self._attracts(listed[room_id]):
                    with suppress(Refused):  # It has left already.
                        await self._channels.part(client, name)
                elif room_id in listed or self._channels.get(name):
                    continue
                del self._known[room_id]
            for room in listed.values():
                if room["id"] not in self._known:
                    await self._consider(client, room)
            self._store.remember("rooms", self._known)

    async def _consider(self, client: CultureClient, room: Row) -> None:
        name = room["room"]
        if self._channels.get(name):
            self._known[room["id"]] = name, False
        elif self._attracts(room):
            with self._unless_refused(f"join {name}"):
                tagged = rooms.as_written(name, await rooms.read(client, name), "tags")
                if self._authority.may_ask(tagged):
                    await self._channels.join(client, name)
                    self._known[room["id"]] = name, True
                    self._store.remember("rooms", self._known)

    def _attracts(self, room: Row) -> bool:
        return self._agent.join_rooms and share_a_tag(self._tags, room["tags"])

    @contextmanager
    def _unless_refused(self, what: str) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self._log.warn("Cannot {what}: {why}", what=what, why=refusal.text)
