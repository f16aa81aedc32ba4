"""What an agent's tools and a person's commands both do. Results are plain data.

Arguments may come from a model: a bad one raises `Refused`, and none can alter the IRC line.
"""

import re
from typing import Any

from culture.client.errors import Refused
from culture.client.outgoing import checked_channel, checked_target
from culture.client.protocol import CultureClient
from culture.protocol.chat import Chat
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.numerics import RPL_WHOISBOT
from culture.protocol.splitting import SAFE_LINE_BYTES, as_text
from culture.protocol.times import format_time

Row = dict[str, Any]

_MENTION = re.compile(r"(?<!\w)@([\w-]+)")


def row(chat: Chat) -> Row:
    return {"nick": chat.sender, "time": format_time(chat.time), "text": chat.text}


async def join(client: CultureClient, channel: str) -> None:
    await client.request(Message("JOIN", (checked_channel(channel),)))


async def enter(client: CultureClient, target: str) -> bool:
    """Join ``target`` if it is a channel that exists. A typing slip should not make one."""
    if not target.startswith("#"):
        return False
    listed = params_of(await client.request(Message("LIST", (checked_channel(target),))), "322", 2)
    if listed:
        await join(client, target)
    return bool(listed)


async def part(client: CultureClient, channel: str) -> None:
    await client.request(Message("PART", (checked_channel(channel),)))


async def who(client: CultureClient, channel: str) -> list[Row]:
    reply = await client.request(Message("WHO", (checked_channel(channel),)))
    members = [
        {"nick": nick, "away": "G" in flags, "bot": "B" in flags, "operator": "@" in flags}
        for _, _, _, _, _, nick, flags, *_ in params_of(reply, "352", 7)
    ]
    if not members:
        raise Refused("403", f"{channel} does not exist, is empty or is private")
    return members


async def mentioned_members(client: CultureClient, target: str, text: str) -> list[Row]:
    """The channel's members whom ``text`` mentions. ``@property`` is nobody."""
    names = set(_MENTION.findall(fold(text)))
    if not (names and target.startswith("#")):
        return []
    return [
        member
        for member in await who(client, target)
        if (nick := fold(member["nick"])) in names or nick.partition("-")[2] in names
    ]


async def mentioned(client: CultureClient, target: str, text: str) -> set[str]:
    """Their folded nicks."""
    return {fold(member["nick"]) for member in await mentioned_members(client, target, text)}


async def bot_named(client: CultureClient, name: str) -> str | None:
    """The nick of the agent or bot that ``name`` means, if it is one and is online."""
    try:
        reply = await client.request(Message("WHOIS", (checked_target(name),)))
    except Refused:
        return None
    return next((params[1] for params in params_of(reply, RPL_WHOISBOT.code, 2)), None)


def on_behalf_of(reader: str | None) -> dict[str, str]:
    """The tags that narrow a reading of history to what ``reader`` may read too."""
    return {READER: reader} if reader else {}


async def joined(client: CultureClient) -> set[str]:
    about_us = params_of(await client.request(Message("WHOIS", (client.nickname,))), "319", 3)
    return {name.lstrip("@+") for params in about_us for name in params[-1].split()}


async def channels(client: CultureClient) -> list[Row]:
    """The channels that can be seen, and whether we are in each."""
    listed = params_of(await client.request(Message("LIST")), "322", 4)
    ours = await joined(client)
    return [
        {"channel": name, "members": int(members), "topic": topic, "joined": name in ours}
        for _, name, members, topic, *_ in listed
    ]


async def topic(client: CultureClient, channel: str, text: str | None = None) -> str:
    """The topic, after setting it to ``text`` if that is given."""
    question = (checked_channel(channel),)
    if text is not None:
        await client.request(Message("TOPIC", (*question, one_line("a topic", text))))
    found = params_of(await client.request(Message("TOPIC", question)), "332", 3)
    return found[0][-1] if found else ""


async def search(
    client: CultureClient, channel: str, query: str, reader: str | None = None
) -> list[Row]:
    if not query.strip():
        raise Refused("INVALID_PARAMS", "there is nothing to search for")
    params = ("SEARCH", checked_channel(channel), one_line("a search", query))
    reply = await client.request(Message("HISTORY", params, on_behalf_of(reader)))
    return [
        {"nick": nick, "time": format_time(float(time)), "text": text}
        for _, nick, time, text, *_ in params_of(reply, "HISTORY", 4)
    ]


async def latest(
    client: CultureClient, target: str, limit: int, reader: str | None = None
) -> list[Chat]:
    """The latest messages of a channel, or of our conversation with a nick."""
    params = ("LATEST", checked_target(target), "*", f"{limit:d}")
    return await client.replay(Message("CHATHISTORY", params, on_behalf_of(reader)))


async def recent(client: CultureClient, target: str, limit: int) -> list[Row]:
    return [row(chat) for chat in await latest(client, target, limit)]


def one_line(what: str, text: str) -> str:
    text = as_text(text).rstrip("\n")
    if "\n" in text or len(text.encode()) > SAFE_LINE_BYTES:
        raise Refused("INVALID_PARAMS", f"{what} is one line of at most {SAFE_LINE_BYTES} bytes")
    return text


def params_of(reply: list[Message], command: str, least: int) -> list[tuple[str, ...]]:
    return [line.params for line in reply if line.command == command and len(line.params) >= least]
