"""The parts of the log that a member may read."""

from typing import NamedTuple

from culture.protocol.names import fold
from culture.server.core.channels import Channel
from culture.server.core.events import direct_place
from culture.server.core.members import Member
from culture.server.store.directory import Directory


class Scope(NamedTuple):
    """An SQL condition that one index answers in the order of the log."""

    condition: str
    arguments: tuple[str, ...]
    after: int = 0


def in_channel(member: Member, channel: Channel) -> Scope:
    return Scope("place = ?", (channel.key,), channel.readable_after(member))


def direct(member: Member) -> list[Scope]:
    return [
        Scope("recipient IS NOT NULL AND +place IS NOT NULL AND author = ?", (member.identity,)),
        Scope("author != recipient AND +place IS NOT NULL AND recipient = ?", (member.identity,)),
    ]


def everything(member: Member) -> list[Scope]:
    return [in_channel(member, channel) for channel in member.channels.values()] + direct(member)


def named(member: Member, target: str, directory: Directory) -> list[Scope] | None:
    """What ``target`` means to this member: None if it is a channel that they are not in."""
    if target == "*":
        return everything(member)
    if target.startswith("#"):
        channel = member.channels.get(fold(target))
        return [in_channel(member, channel)] if channel else None
    if party := directory.find(target):
        return [Scope("place = ?", (direct_place(member.identity, party.identity),))]
    # Someone who has gone and left no account: only the nick is known.
    sent, received = direct(member)
    nick = fold(target)
    return [
        Scope(f"{sent.condition} AND lower(target) = ?", (*sent.arguments, nick)),
        Scope(
            f"{received.condition} AND instr(lower(source), ?) = 1",
            (*received.arguments, f"{nick}!"),
        ),
    ]
