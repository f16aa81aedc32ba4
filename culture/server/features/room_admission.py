"""What a room changes about coming and going."""

from dataclasses import replace

from culture.protocol import numerics as n
from culture.server.actions.rooms import RoomActions, occupants
from culture.server.core.events import Event, Joined, Kicked, Parted, Quit, leaver
from culture.server.core.features import Feature
from culture.server.core.identities import GUEST
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Refusal
from culture.server.core.rooms import Room
from culture.server.store.log import EventLog


class RoomAdmission(Feature):
    def __init__(
        self, origin: str, network: Network, log: EventLog, room_actions: RoomActions
    ) -> None:
        self._origin = origin
        self._network = network
        self._room_actions = room_actions
        log.anticipate((Parted, Kicked, Quit), self._close_behind)

    def vet_join(self, member: Member, join: Joined) -> Joined:
        room = self._room_actions.rooms.open_at(join.target)
        if room is None:
            return join
        if join.takeover and member.identity != room.values["owner_identity"]:
            raise Refusal(n.ERR_INVITEONLYCHAN, room.name)
        channel = self._network.channel_named(room.name)
        if channel is not None and member.identity in channel.settings.regulars:
            return join
        if member.agent and _is_full(room, channel):
            raise Refusal(n.ERR_CHANNELISFULL, room.name, text="The room has its limit of agents")
        return replace(join, status=_status(member, room, join))

    def _close_behind(self, event: Event) -> None:
        """A room that is not persistent is archived by the server of the last to leave."""
        member = self._network.members.get(event.author)
        if member is None or event.origin != self._origin:
            return
        if not isinstance(event, Quit):
            left = [self._network.channel_named(event.target)]
        else:
            left = [] if member.account else list(member.channels.values())
        for channel in filter(None, left):
            room = self._room_actions.rooms.open_at(channel.name)
            passing = room is not None and room.values["persistent"] == "false"
            if room and passing and occupants(channel) == {leaver(event)}:
                self._room_actions.archive(member, room, channel.settings.private)


def _is_full(room: Room, channel: Channel | None) -> bool:
    limit = room.values["agent_limit"]
    agents = sum(member.agent for member in channel.members) if channel else 0
    return bool(limit) and agents >= int(limit)


def _status(member: Member, room: Room, join: Joined) -> str:
    """An empty channel goes to the first person, but an account's room waits for its owner."""
    owner = room.values["owner_identity"]
    if member.identity == owner:
        return "" if member.agent else "o"
    unclaimed = owner.startswith(GUEST) or room.values["owner_is_agent"]
    return join.status if unclaimed else ""
