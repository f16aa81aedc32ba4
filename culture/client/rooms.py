"""Rooms and tags, for an agent and for a person's commands. A bad argument raises `Refused`."""

from collections.abc import Iterable

from culture.client.actions import Row, one_line, params_of
from culture.client.errors import Refused
from culture.client.outgoing import checked_channel, checked_target
from culture.client.protocol import CultureClient
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.rooms import MAX_INSTRUCTIONS_BYTES, MAX_TAGS_BYTES, tags_in
from culture.protocol.splitting import as_text, split_text
from culture.protocol.tags import parse_tags

# Each is a change of its own to the server.
MAX_INSTRUCTION_LINES = 100

Settings = dict[str, str]


async def set_tags(client: CultureClient, tags: Iterable[str]) -> None:
    await client.request(Message("TAGS", (client.nickname, _tag_list(",".join(tags)))))


async def set_icon(client: CultureClient, icon: str) -> None:
    await client.request(Message("ICON", (one_line("an icon", icon),)))


async def listing(client: CultureClient) -> list[Row]:
    found = params_of(await client.request(Message("ROOMS")), "ROOMS", 4)
    return [
        {"room": name, "id": room_id, "tags": [] if tags == "*" else tags_in(tags), "purpose": why}
        for name, room_id, tags, why, *_ in found
    ]


async def read(client: CultureClient, room: str) -> Settings:
    reply = await client.request(Message("ROOMMETA", (checked_channel(room),)))
    lines: dict[str, list[str]] = {}
    for _, key, line, *_ in params_of(reply, "ROOMMETA", 3):
        lines.setdefault(key, []).append(line)
    return {key: "\n".join(each) for key, each in lines.items()}


def as_written(room: str, settings: Settings, key: str) -> Chat:
    """A setting as if its writer had said it, so that it is trusted as far as they are."""
    nick, _, tags = settings.get(f"{key}_by", "").partition(" ")
    return Chat(nick, room, settings.get(key, ""), "", 0, tags=parse_tags(tags))


async def create(client: CultureClient, room: str, purpose: str, **settings: str) -> None:
    changes = _changes(room, **settings)
    purpose = one_line("a purpose", purpose).replace(";", ",")
    for message in (Message("ROOMCREATE", (checked_channel(room), f"purpose={purpose}")), *changes):
        await client.request(message)


async def change(client: CultureClient, room: str, **settings: str) -> None:
    for message in _changes(room, **settings):
        await client.request(message)


async def invite(client: CultureClient, room: str, nick: str) -> None:
    await client.request(Message("ROOMINVITE", (checked_channel(room), checked_target(nick))))


def _changes(
    room: str, purpose: str | None = None, instructions: str | None = None, tags: str | None = None
) -> list[Message]:
    """All are checked before any is sent. Tags go last, since they bring agents in."""
    changes = []
    if purpose is not None:
        changes.append(("purpose", one_line("a purpose", purpose)))
    if instructions is not None:
        first, *rest = _instruction_lines(instructions)
        changes += [("instructions", first), *(("instructions+", line) for line in rest)]
    if tags is not None:
        changes.append(("tags", _tag_list(tags)))
    return [Message("ROOMMETA", (checked_channel(room), *each)) for each in changes]


def _instruction_lines(text: str) -> list[str]:
    lines = [piece.text for piece in split_text(as_text(text).strip())]
    if len("\n".join(lines).encode()) > MAX_INSTRUCTIONS_BYTES or lines[MAX_INSTRUCTION_LINES:]:
        limits = f"{MAX_INSTRUCTIONS_BYTES} bytes and {MAX_INSTRUCTION_LINES} lines"
        raise Refused("INVALID_PARAMS", f"instructions are {limits} at most")
    return lines


def _tag_list(text: str) -> str:
    listed = ",".join(tags_in(as_text(text)))
    if len(listed.encode()) > MAX_TAGS_BYTES:
        raise Refused("INVALID_PARAMS", f"tags and their commas are {MAX_TAGS_BYTES} bytes at most")
    return listed
