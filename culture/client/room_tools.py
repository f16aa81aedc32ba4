"""The tools for rooms and threads, which are the same for an agent and for a person."""

from collections.abc import Awaitable, Callable

from culture.client import actions, rooms, threads
from culture.client.protocol import CultureClient
from culture.ipc import results
from culture.ipc.results import Result


async def irc_rooms(client: CultureClient) -> Result:
    return results.rooms(await rooms.listing(client))


async def irc_room(client: CultureClient, channel: str, **settings: str) -> Result:
    await rooms.change(client, channel, **settings)
    return results.room(channel, await rooms.read(client, channel))


async def irc_room_create(client: CultureClient, channel: str, **settings: str) -> Result:
    await rooms.create(client, channel, **settings)
    return await irc_room(client, channel)


async def irc_room_invite(client: CultureClient, channel: str, nick: str) -> Result:
    await rooms.invite(client, channel, nick)
    return results.result(f"Invited {nick} to {channel}.", channel=channel, nick=nick)


async def irc_threads(client: CultureClient, channel: str, reader: str | None = None) -> Result:
    return results.threads(channel, await threads.listing(client, channel, reader))


async def irc_thread_read(
    client: CultureClient, channel: str, thread: str, limit: int, reader: str | None = None
) -> Result:
    chats = await threads.read(client, channel, thread, limit, reader)
    return results.messages(channel, [actions.row(chat) for chat in chats])


async def irc_thread_close(
    client: CultureClient, channel: str, thread: str, summary: str = ""
) -> Result:
    await threads.close(client, channel, thread, summary)
    return results.result(f"Closed the thread {thread}.", channel=channel, thread=thread)


ROOM_TOOLS: dict[str, Callable[..., Awaitable[Result]]] = {
    "irc_rooms": irc_rooms,
    "irc_room": irc_room,
    "irc_room_create": irc_room_create,
    "irc_room_invite": irc_room_invite,
    "irc_threads": irc_threads,
    "irc_thread_read": irc_thread_read,
    "irc_thread_close": irc_thread_close,
}
