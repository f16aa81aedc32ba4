"""The ROOM verbs."""

from collections.abc import Iterator
from contextlib import contextmanager

from culture.protocol import numerics as n
from culture.protocol.framing import STANDARD_LINE_BYTES
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.actions.joining import Admission
from culture.server.actions.rooms import RoomActions, occupants, owned_by
from culture.server.core.events import Invited, RoomDescribed
from culture.server.core.fanout import show_to
from culture.server.core.features import Feature, verb
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.core.rooms import Room, State, checked, read_settings, writer_of
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

# ROOMETASET repeats the value as parameters, of which a line has room for few.
_ECHOED_BYTES, _ECHOED_WORDS = 200, 10


class Rooms(Feature):
    def __init__(
        self,
        network: Network,
        directory: Directory,
        log: EventLog,
        admission: Admission,
        room_actions: RoomActions,
    ) -> None:
        self._network = network
        self._directory = directory
        self._admission = admission
        self._room_actions = room_actions
        self._rooms = room_actions.rooms
        log.listen(Invited, self._describe_to_guest)

    @verb("ROOMCREATE <channel> [:purpose=..;tags=..;instructions=..]", "Make a room.", needs=1)
    def create(self, message: Message, reply: Reply) -> None:
        with _explained(message):
            settings = read_settings(" ".join(message.params[1:]))
        room = self._room_actions.create(reply, message.params[0], settings)
        text = f"Room created: {room.values['purpose'] or room.name}"
        reply.line("ROOMCREATED", room.name, room.values["room_id"], text=text)

    @verb("ROOMS", "List the rooms, with their tags and purposes.")
    def rooms(self, message: Message, reply: Reply) -> None:
        for room in self._rooms.all_open():
            if self._may_see(reply.member, room):
                words = (room.name, room.values["room_id"], room.values["tags"] or "*")
                reply.line("ROOMS", *words, text=room.values["purpose"])
        reply.line("ROOMSEND", text="End of room list")

    @verb("ROOMMETA <channel> [<key> [:<value>]]", "Show or change a room's settings.", needs=1)
    def meta(self, message: Message, reply: Reply) -> None:
        name, *rest = message.params
        if len(rest) > 1:
            self._set(message, reply, rest[0].lower(), " ".join(rest[1:]))
            return
        room = self._seen(reply.member, name)
        for key, value in room.shown().items():
            if not rest or key == rest[0].lower():
                for line in value.split("\n"):
                    reply.line("ROOMMETA", room.name, key, text=line)
        reply.line("ROOMETAEND", room.name, text="End of ROOMMETA")

    @verb("ROOMINVITE <channel> <nick>", "Invite someone, and say what the room is for.", needs=2)
    def invite(self, message: Message, reply: Reply) -> None:
        room = self._open(reply.member, message.params[0])
        guest = self._directory.member(message.params[1])
        self._admission.invite(reply.member, guest, room.name, room=True)
        reply.numeric(n.RPL_INVITING, guest.nick, room.name)

    @verb("ROOMKICK <channel> <nick>", "Put someone out of a room, online or not.", needs=2)
    def kick(self, message: Message, reply: Reply) -> None:
        room = self._managed(reply.member, message.params[0])
        channel = self._network.channel_named(room.name)
        if channel is None:
            raise Refusal(n.ERR_USERNOTINCHANNEL, message.params[1], room.name)
        party = self._directory.seated(message.params[1], channel)
        self._room_actions.put_out(reply, channel, [party], f"Kicked by {reply.member.nick}")

    @verb("ROOMARCHIVE <channel>", "Close a room, put everyone out, and free its name.", needs=1)
    def archive(self, message: Message, reply: Reply) -> None:
        room = self._managed(reply.member, message.params[0])
        channel = self._network.channel_named(room.name)
        archive = self._room_actions.archive(reply.member, room, _is_private(channel))
        text = f"Room archived as {archive}"
        if channel is not None:
            # The one who asked goes last, and so sees the others go.
            order = sorted(occupants(channel), key=lambda each: each == reply.member.identity)
            self._room_actions.put_out(
                reply, channel, map(self._directory.by_identity, order), text
            )
        reply.line("ROOMARCHIVED", room.name, archive, text=text)

    def _set(self, message: Message, reply: Reply, key: str, value: str) -> None:
        room = self._managed(reply.member, message.params[0])
        with _explained(message):
            if key == "owner":
                heir = self._directory.party(value)
                agent = heir.member is not None and heir.member.agent
                values = owned_by(heir.nick, heir.identity, agent)
            elif key == "instructions+":
                writer = writer_of(reply.member.nick, reply.member.tags())
                values = {"instructions": room.instructions_with(value, writer)}
            else:
                values = {key: checked(key, value)}
        self._room_actions.change(reply.member, room, values)
        echoed = cut(values.get(key, value), _ECHOED_BYTES).split()[:_ECHOED_WORDS]
        reply.line("ROOMETASET", room.name, key, *echoed or ["*"], text="Updated")

    def _may_see(self, member: Member, room: Room) -> bool:
        if member.is_operator or member.identity == room.values["owner_identity"]:
            return True
        if room.state == State.ARCHIVED:
            return not room.values["private"]
        channel = self._network.channel_named(room.name)
        return channel is None or not channel.settings.private or member in channel.members

    def _seen(self, member: Member, name: str) -> Room:
        room = self._rooms.at(name)
        if room.state == State.VACATED or not self._may_see(member, room):
            raise Refusal(n.ERR_NOSUCHCHANNEL, name, text="No such room")
        return room

    def _open(self, member: Member, name: str) -> Room:
        room = self._seen(member, name)
        if room.state != State.OPEN:
            raise Refusal(n.ERR_NOSUCHCHANNEL, name, text="That room is archived")
        return room

    def _managed(self, member: Member, name: str) -> Room:
        room = self._open(member, name)
        channel = self._network.channel_named(name)
        runs_it = channel.is_run_by(member) if channel else member.is_operator
        if not runs_it and member.identity != room.values["owner_identity"]:
            text = "You are not the room's owner or an operator"
            raise Refusal(n.ERR_CHANOPRIVSNEEDED, room.name, text=text)
        return room

    def _describe_to_guest(self, invite: Invited) -> None:
        guest = self._network.members.get(invite.identity)
        room = self._rooms.open_at(invite.channel) if invite.room else None
        if guest is None or room is None:
            return
        space = STANDARD_LINE_BYTES - len(
            f":{invite.source} ROOMINVITE {room.name} {guest.nick} :".encode()
        )
        described = RoomDescribed(
            invite.source,
            invite.author,
            invite.tags,
            room.name,
            guest=guest.nick,
            time=invite.time,
            text=cut(room.invitation(invite.nick), space),
            msgid=f"{invite.msgid}r",
        )
        show_to(described, [guest])


def _is_private(channel: Channel | None) -> bool:
    return channel is not None and channel.settings.private


@contextmanager
def _explained(message: Message) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Fail(message.command, "INVALID_PARAMS", message.params[0], text=str(error)) from None
