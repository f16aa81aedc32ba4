"""Threads, for an agent and for a person's commands. A bad argument raises `Refused`."""

from dataclasses import replace

from culture.client.actions import Row, on_behalf_of, one_line, params_of
from culture.client.errors import Refused
from culture.client.outgoing import checked_channel
from culture.client.protocol import CultureClient
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.numerics import ERR_NOSUCHTHREAD
from culture.protocol.threads import CLOSED, NAME_RULE, is_thread_name, unmarked
from culture.protocol.times import format_time


async def listing(client: CultureClient, channel: str, reader: str | None = None) -> list[Row]:
    reply = await client.request(
        Message("THREADS", (checked_channel(channel),), on_behalf_of(reader))
    )
    found = [(name, *facts.split()) for _, name, facts, *_ in params_of(reply, "THREADS", 3)]
    return [
        {
            "thread": name,
            "creator": creator,
            "messages": int(count),
            "created": format_time(int(at)),
        }
        for name, creator, count, at in found
    ]


async def read(
    client: CultureClient, channel: str, thread: str, limit: int, reader: str | None = None
) -> list[Chat]:
    """Its latest messages, without their marks."""
    params = ("READ", checked_channel(channel), _checked(thread), f"{limit:d}")
    chats = await client.replay(Message("THREAD", params, on_behalf_of(reader)))
    return [replace(chat, text=unmarked(chat.text)) for chat in chats]


async def check_postable(client: CultureClient, channel: str, thread: str) -> None:
    """The server would post a message for a closed thread outside it, and say nothing."""
    try:
        last = await read(client, channel, thread, 1)
    except Refused as refusal:
        if refusal.code == ERR_NOSUCHTHREAD.code:
            return
        raise
    if any(CLOSED in chat.tags for chat in last):
        raise Refused("405", f"the thread {thread} is closed; use another name")


async def close(client: CultureClient, channel: str, thread: str, summary: str) -> None:
    params = (checked_channel(channel), _checked(thread), one_line("a summary", summary))
    await client.request(Message("THREADCLOSE", params))


def _checked(thread: str) -> str:
    if not is_thread_name(thread):
        raise Refused("INVALID_PARAMS", NAME_RULE)
    return thread
