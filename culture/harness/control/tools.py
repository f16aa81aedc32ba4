"""What the IRC tools do for an agent. `culture.ipc.tools` says what they take."""

from culture.client import actions, room_tools, rooms
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.file_tool import FileTool
from culture.harness.control.sending import SendingTools
from culture.harness.control.task_tools import TaskTools
from culture.harness.control.tool_rights import OUT_OF_REACH, ToolContext, ToolRights
from culture.harness.places import PlaceKind
from culture.harness.sessions.chore_queue import ChoreQueue
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.ipc import ControlError, results
from culture.ipc.results import Result
from culture.ipc.tools import validate
from culture.protocol.chat import Chat
from culture.protocol.extensions import ANYONE

# The most that the server gives in one page.
_HISTORY_PAGE = 1000


class Tools:
    """A method for each tool, under the tool's name. Each is given the context of its call."""

    def __init__(
        self,
        connection: ConnectionState,
        channels: Channels,
        chores: ChoreQueue,
        rights: ToolRights,
        sending: SendingTools,
        tasks: TaskTools,
        files: FileTool,
    ) -> None:
        self.irc_send = sending.irc_send
        self.irc_send_file = files.irc_send_file
        self.irc_ask = sending.irc_ask
        self.ask_asker = sending.ask_asker
        self.task_add = tasks.task_add
        self.task_blocked = tasks.task_blocked
        self.task_review = tasks.task_review
        self._connection = connection
        self._channels = channels
        self._chores = chores
        self._rights = rights

    async def call(self, context: ToolContext, name: object, arguments: object) -> Result:
        """Raises `ControlError` if the tool could not do its job."""
        valid = validate(name, arguments)
        try:
            await self._rights.check(context, str(name), valid)
            result: Result = await getattr(self, str(name))(context, **valid)
        except Refused as refusal:
            raise ControlError(refusal.text) from None
        except Disconnected as error:
            raise ControlError(f"the IRC server is out of reach: {error}") from None
        return result

    async def irc_read(self, context: ToolContext, channel: str, limit: int) -> Result:
        joined = self._channels.get(channel)
        if joined is None or not joined.joined:
            raise ControlError(OUT_OF_REACH)
        readable = await self._private_lines(context, channel)

        def visible(chat: Chat) -> bool:
            return not chat.period or chat.msgid in readable

        place = context.request.place if context.request else context.place
        chats, left = self._channels.read(joined, place, visible, limit)
        rows = [actions.row(chat) for chat in chats]
        result = results.messages(channel, rows, none="No unread messages.")
        if left:
            result["text"] += f"\n({left} more unread.)"
        return result

    async def irc_search(self, context: ToolContext, channel: str, query: str) -> Result:
        if not self._channels.is_joined(channel):
            raise ControlError(OUT_OF_REACH)
        rows = await actions.search(self._client, channel, query, context.reader)
        return results.messages(channel, rows, none="Nothing matches.")

    async def irc_join(self, context: ToolContext, channel: str) -> Result:
        await self._channels.join(self._client, channel)
        return results.joined(channel)

    async def irc_part(self, context: ToolContext, channel: str) -> Result:
        await self._channels.part(self._client, channel)
        return results.parted(channel)

    async def irc_who(self, context: ToolContext, channel: str) -> Result:
        return results.members(channel, await actions.who(self._client, channel))

    async def irc_channels(self, context: ToolContext) -> Result:
        rows = await actions.channels(self._client)
        access = await self._rights.access(context)
        return results.channels([row for row in rows if access.allows(row["channel"])])

    async def irc_topic(
        self, context: ToolContext, channel: str, topic: str | None = None
    ) -> Result:
        return results.topic(channel, await actions.topic(self._client, channel, topic))

    async def irc_rooms(self, context: ToolContext) -> Result:
        rows = await rooms.listing(self._client)
        access = await self._rights.access(context)
        return results.rooms([row for row in rows if access.allows(row["room"])])

    async def irc_room(self, context: ToolContext, channel: str, **settings: str) -> Result:
        return await room_tools.irc_room(self._client, channel, **settings)

    async def irc_room_create(self, context: ToolContext, channel: str, **settings: str) -> Result:
        result = await room_tools.irc_room_create(self._client, channel, **settings)
        await self._channels.join(self._client, channel)
        return result

    async def irc_room_invite(self, context: ToolContext, channel: str, nick: str) -> Result:
        return await room_tools.irc_room_invite(self._client, channel, nick)

    async def irc_threads(self, context: ToolContext, channel: str) -> Result:
        return await room_tools.irc_threads(self._client, channel, context.reader)

    async def irc_thread_read(
        self, context: ToolContext, channel: str, thread: str, limit: int
    ) -> Result:
        return await room_tools.irc_thread_read(
            self._client, channel, thread, limit, context.reader
        )

    async def irc_thread_close(
        self, context: ToolContext, channel: str, thread: str, summary: str = ""
    ) -> Result:
        return await room_tools.irc_thread_close(self._client, channel, thread, summary)

    async def compact_context(self, context: ToolContext) -> Result:
        return self._between_turns(Chore(ChoreKind.COMPACT, context.place))

    async def clear_context(self, context: ToolContext) -> Result:
        return self._between_turns(Chore(ChoreKind.CLEAR, context.place))

    @property
    def _client(self) -> CultureClient:
        return self._connection.require()

    async def _private_lines(self, context: ToolContext, channel: str) -> set[str]:
        """The msgids of the latest lines that the server would let this reader see."""
        if context.reader == ANYONE or not self._connection.client:
            return set()
        chats = await actions.latest(self._client, channel, _HISTORY_PAGE, context.reader)
        return {chat.msgid for chat in chats}

    def _between_turns(self, chore: Chore) -> Result:
        if chore.place.kind is PlaceKind.TASK:
            raise ControlError("in a task, the context is compacted for you when it is full")
        self._chores.add(chore)
        return results.result(f"The context will {chore.kind} as soon as no turn is running.")
