"""Making, changing and archiving a room."""

import secrets
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count

from culture.protocol import numerics as n
from culture.protocol.names import MAX_CHANNEL_BYTES, fold
from culture.protocol.splitting import cut
from culture.server.actions.joining import Admission
from culture.server.core.channels import is_system_channel
from culture.server.core.events import (
    Kicked,
    ModeChange,
    ModesChanged,
    RoomArchived,
    RoomChanged,
    RoomCreated,
    RoomEvent,
)
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply, require_operator
from culture.server.core.rooms import DEFAULTS, Room, State
from culture.server.store.directory import Party
from culture.server.store.log import EventLog
from culture.server.store.quotas import LimitedResource, Quotas
from culture.server.store.rooms import StoredRooms

MAX_ROOMS = 1000


class RoomActions:
    def __init__(
        self,
        network: Network,
        log: EventLog,
        admission: Admission,
        rooms: StoredRooms,
        quotas: Quotas,
    ) -> None:
        self.rooms = rooms
        self._network = network
        self._log = log
        self._admission = admission
        self._quotas = quotas
        self._resource = LimitedResource(
            "rooms", MAX_ROOMS, rooms.count_open, rooms.is_open, "archive one"
        )
        log.project(RoomEvent, rooms.project)

    def create(self, reply: Reply, name: str, settings: Mapping[str, str], modes: str = "") -> Room:
        """Of a new channel, or of one that the member runs or has to itself."""
        member = reply.member
        is_for_owners = fold(name) == self._network.alerts_channel
        if is_system_channel(name) or (is_for_owners and not member.is_owner):
            raise Refusal(n.ERR_CHANOPRIVSNEEDED, name)
        if self.rooms.at(name).state != State.VACATED:
            raise Fail("ROOMCREATE", "ROOM_EXISTS", name, text=f"{name} is a room already")
        channel = self._network.channel_named(name)
        if channel is not None and (
            channel.settings.kept or occupants(channel) - {member.identity}
        ):
            require_operator(channel, member)
        self._quotas.claim(member, self._resource, name)
        self._admission.join(member, name, cause=reply, local="R" in modes)
        name = self._network.channel_joined_by(member, name).name
        if modes:  # First, so that a private room is never announced.
            changes = tuple(ModeChange(True, mode) for mode in modes)
            self._log.commit(member.event(ModesChanged, name, changes=changes), reply)
        values = {
            **DEFAULTS,
            **settings,
            "name": name,
            "state": State.OPEN,
            "room_id": f"R{secrets.token_hex(6)}",
            "creator": member.nick,
            **owned_by(member.nick, member.identity, member.agent),
        }
        self._commit(member, RoomCreated, name, values)
        return self.rooms.at(name)

    def change(self, member: Member, room: Room, values: Mapping[str, str]) -> None:
        self._commit(member, RoomChanged, room.name, values)

    def archive(self, member: Member, room: Room, private: bool) -> str:
        """Returns the name under which it is kept. Who is in the channel stays."""
        archive = self._archive_name(room.name)
        values = {**room.values, "private": "true" if private else ""}
        self._commit(member, partial(RoomArchived, archive=archive), room.name, values)
        return archive

    def put_out(self, reply: Reply, channel: Channel, parties: Iterable[Party], why: str) -> None:
        """A KICK, which clients are shown as the other's own PART."""
        for nick, identity, member in parties:
            source = member.source if member else nick
            kick = reply.member.event(
                Kicked,
                channel.name,
                reason=why,
                kicked_nick=nick,
                identity=identity,
                as_part=source,
            )
            self._log.commit(kick, reply)

    def _archive_name(self, name: str) -> str:
        """The next free one. It is found by halving, as a name may be archived very often."""

        def numbered(number: int) -> str:
            suffix = f"-archived-{number}" if number > 1 else "-archived"
            return cut(name, MAX_CHANNEL_BYTES - len(suffix)) + suffix

        def is_free(number: int) -> bool:
            return not self.rooms.at(numbered(number)).values

        free = next(2**power for power in count() if is_free(2**power))
        return numbered(bisect_left(range(free), True, lo=1, key=is_free))

    def _commit(
        self, member: Member, make: Callable[..., RoomEvent], name: str, values: Mapping[str, str]
    ) -> None:
        before = self.rooms.at(name)
        tags = before.values["tags"] if before.state == State.OPEN else ""
        self._log.commit(
            member.event(make, name, version=before.version + 1, values=values, previous_tags=tags)
        )


def owned_by(nick: str, identity: str, agent: bool) -> dict[str, str]:
    return {"owner": nick, "owner_identity": identity, "owner_is_agent": "true" if agent else ""}


def occupants(channel: Channel) -> set[str]:
    """The identities of those who are in it, online or not."""
    return {member.identity for member in channel.members} | channel.settings.regulars.keys()
