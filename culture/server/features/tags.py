"""TAGS and ICON, and telling agents of the rooms that share a tag with them."""

from culture.protocol import numerics as n
from culture.protocol.message import Message, is_word
from culture.protocol.rooms import MAX_ICON_BYTES, share_a_tag, tags_in
from culture.server.core.events import IconChanged, RoomChanged, RoomCreated, RoomEvent, TagsChanged
from culture.server.core.features import Feature, verb
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.core.rooms import Room, checked
from culture.server.store.database import Database
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.records import Records
from culture.server.store.rooms import StoredRooms


class Tags(Feature):
    """Only a member's own server writes its tags and icon, so the last event holds everywhere."""

    def __init__(
        self, server: str, database: Database, network: Network, directory: Directory, log: EventLog
    ) -> None:
        self._server = server
        self._profiles = Records(database, "profile")
        self._rooms = StoredRooms(database)
        self._network = network
        self._directory = directory
        self._log = log
        log.project(TagsChanged, self._store_tags)
        log.project(IconChanged, self._store_icon)
        log.listen(TagsChanged, self._match_member)
        log.listen((RoomCreated, RoomChanged), self._match_room)

    @verb("TAGS <nick> [<tag>[,...]]", "Show someone's tags, or set your own.", needs=1)
    def tags(self, message: Message, reply: Reply) -> None:
        party = self._directory.party(message.params[0])
        previous = self._tags_of(party.identity)
        if len(message.params) == 1:
            _tell(reply, "TAGS", party.nick, ",".join(previous))
            reply.line("TAGSEND", party.nick, text="End of TAGS")
            return
        if party.identity != reply.member.identity:
            raise Refusal(n.ERR_USERSDONTMATCH, text="You can set only your own tags")
        try:
            listed = checked("tags", ",".join(message.params[1:]))
        except ValueError as error:
            raise Fail("TAGS", "INVALID_PARAMS", text=str(error)) from None
        if (tags := tags_in(listed)) != previous:
            event = reply.member.event(TagsChanged, current=tuple(tags), previous=tuple(previous))
            self._log.commit(event)
        reply.line("TAGSSET", party.nick, listed, text="Tags updated")

    @verb("ICON [<icon>]", "Show your icon, or set it. An empty one clears it.")
    def icon(self, message: Message, reply: Reply) -> None:
        member = reply.member
        icon = previous = self._profiles.get(member.identity, "icon", "")
        if message.params:
            icon = message.params[0].strip()
        if icon and (not is_word(icon) or len(icon.encode()) > MAX_ICON_BYTES):
            text = f"An icon is one word of {MAX_ICON_BYTES} bytes at most"
            raise Fail("ICON", "INVALID_PARAMS", text=text)
        if icon != previous:
            self._log.commit(member.event(IconChanged, icon=icon))
        _tell(reply, "ICON", member.nick, icon)

    def describe(self, reply: Reply, member: Member) -> None:
        if icon := self._profiles.get(member.identity, "icon"):
            reply.numeric(n.RPL_WHOISSPECIAL, member.nick, text=f"has the icon {icon}")
        if tags := self._tags_of(member.identity):
            reply.numeric(n.RPL_WHOISSPECIAL, member.nick, text=f"has the tags {','.join(tags)}")

    def _tags_of(self, identity: str) -> list[str]:
        return list(self._profiles.get(identity, "tags", []))

    def _store_tags(self, event: TagsChanged) -> None:
        self._profiles.put(event.author, "tags", event.current or None)

    def _store_icon(self, event: IconChanged) -> None:
        self._profiles.put(event.author, "icon", event.icon or None)

    def _match_member(self, event: TagsChanged) -> None:
        member = self._network.members.get(event.author)
        if member is not None and member.sessions:
            for room in self._rooms.all_open():
                was, now = (
                    share_a_tag(event.previous, room.tags),
                    share_a_tag(event.current, room.tags),
                )
                self._advise(member, room, was, now)

    def _match_room(self, event: RoomEvent) -> None:
        room = self._rooms.open_at(event.target)
        if room is None or "tags" not in event.values:
            return
        before, after = tags_in(event.previous_tags), room.tags
        for member in self._network.members.values():
            if member.sessions and (tags := self._tags_of(member.identity)):
                self._advise(member, room, share_a_tag(tags, before), share_a_tag(tags, after))

    def _advise(self, member: Member, room: Room, was_shared: bool, is_shared: bool) -> None:
        if was_shared == is_shared:
            return
        channel = self._network.channel_named(room.name)
        inside = channel is not None and member in channel.members
        if is_shared and not inside and not (channel and channel.settings.private):
            command, text = "ROOMINVITE", room.invitation(self._server)
        elif was_shared and inside:
            command, text = "ROOMTAGNOTICE", "You no longer share a tag with this room"
        else:
            return
        for session in member.sessions:
            Reply(self._server, session).line(command, room.name, member.nick, text=text)


def _tell(reply: Reply, command: str, nick: str, word: str) -> None:
    if word:
        reply.line(command, nick, word)
    else:
        reply.line(command, nick, text="")
