"""THREADCLOSE: ending a thread with a summary, or by giving it a room of its own."""

from collections.abc import Iterable

from culture.protocol import numerics as n
from culture.protocol.extensions import PRIVATE, RESTRICTED, STRANGER
from culture.protocol.message import Message
from culture.protocol.names import is_channel
from culture.protocol.threads import CLOSED, THREAD, unmarked
from culture.server.actions.joining import Admission, invitation
from culture.server.actions.rooms import RoomActions
from culture.server.actions.speaking import fitted_to_lines
from culture.server.core.events import Notice, Privmsg
from culture.server.core.features import Feature, param, verb
from culture.server.core.identities import is_stranger, stranger_tag
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply, require_operator
from culture.server.store import threads
from culture.server.store.history import History
from culture.server.store.log import EventLog
from culture.server.store.threads import StoredThreads

MAX_REPLAYED = 200
# The copy of a message is no more trusted, and no more public, than the message.
_COPIED_TAGS = (STRANGER, RESTRICTED, PRIVATE)
_USAGE = "THREADCLOSE <channel> <name> [:<summary>] | PROMOTE <channel> <name> [<new channel>]"


class ThreadEndings(Feature):
    def __init__(
        self,
        network: Network,
        log: EventLog,
        history: History,
        admission: Admission,
        room_actions: RoomActions,
        stored: StoredThreads,
        line_bytes: int,
    ) -> None:
        self._network = network
        self._log = log
        self._history = history
        self._admission = admission
        self._room_actions = room_actions
        self._stored = stored
        self._line_bytes = line_bytes

    @verb(_USAGE, "Close a thread, or move it to a room of its own.", needs=2)
    async def close(self, message: Message, reply: Reply) -> None:
        promoting = message.params[0].upper() == "PROMOTE"
        if len(message.params) < 2 + promoting:
            raise Refusal(n.ERR_NEEDMOREPARAMS, message.command)
        member, (place, name, *summary) = reply.member, message.params[promoting:]
        scope = threads.scope_of(member, self._network.channel_joined_by(member, place), name)
        authors, messages = await self._history.read(
            lambda reader: (
                threads.messages_by_author(reader, scope),
                reader.events((Privmsg,), [scope], MAX_REPLAYED * promoting, newest=True),
            )
        )
        # Only now, as anything may have happened during the read.
        channel = self._network.channel_joined_by(member, place)
        name = self._stored.require_open(channel, name)
        if member.identity not in authors or not channel.lets_speak(member):
            require_operator(channel, member)
        if promoting:
            room = self._make_room(
                reply, channel, name, param(message, 3, f"{channel.name}-{name}")
            )
            self._bring(reply, channel, room, authors)
            for said in messages:
                tags = {tag: said.tags[tag] for tag in _COPIED_TAGS if tag in said.tags}
                self._notify(reply, room, f"<{said.nick}> {unmarked(said.text)}", tags)
            ending = f"[Thread {name} promoted to {room.name}]"
        else:
            ending = f"[Thread {name} closed]"
            ending += f" Summary: {' '.join(summary)}" if any(summary) else ""
        counts = f"({len(authors)} participants, {sum(authors.values())} messages)"
        self._notify(reply, channel, f"{ending} {counts}", {THREAD: name, CLOSED: ""})

    def _make_room(self, reply: Reply, parent: Channel, thread: str, name: str) -> Channel:
        if not is_channel(name) or self._network.channel_named(name):
            text = f"{name} is taken or cannot be a channel; give another name"
            raise Refusal(n.ERR_BADTHREAD, thread, text=text)
        purpose = f"The thread {thread} of {parent.name}"
        modes = "is" * parent.settings.private + "R" * ("R" in parent.settings.modes)
        self._room_actions.create(reply, name, {"purpose": purpose}, modes)
        return self._network.channel_joined_by(reply.member, name)

    def _bring(self, reply: Reply, parent: Channel, room: Channel, authors: Iterable[str]) -> None:
        """Another server seats its own members, and an agent must know that it is to stay."""
        for author in map(self._network.members.get, authors):
            if author in parent.members and author not in room.members:
                self._log.commit(invitation(reply.member, author, room, room=True))
                if author.sessions:
                    with reply.refusals():
                        self._admission.join(author, room.name)

    def _notify(self, reply: Reply, channel: Channel, text: str, tags: dict[str, str]) -> None:
        """As the server, and in a NOTICE, so that it wakes no agent."""
        author = reply.member.identity
        tags = {**tags, **stranger_tag(is_stranger(author))}
        event = Notice(reply.server, author, tags, channel.name, text=text)
        event = fitted_to_lines(event, self._line_bytes)
        if CLOSED in tags:
            self._log.commit(event)
        else:
            self._log.post(event)
