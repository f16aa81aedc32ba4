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


def shared(member: Member, channel: Channel, reader: str | None) -> Scope | None:
    """What both the member and ``reader`` may read of a channel. None if the reader is shut out."""
    own = in_channel(member, channel)
    after = own.after if reader is None else channel.hidden_until(reader)
    return None if after is None else own._replace(after=max(own.after, after))


def everything(member: Member, reader: str | None) -> list[Scope]:
    channels = [shared(member, channel, reader) for channel in member.channels.values()]
    alone = reader is None or reader == member.identity
    messages = direct(member) if alone else [_between(member, str(reader))]
    return [*filter(None, channels), *messages]


def named(
    member: Member, target: str, directory: Directory, reader: str | None
) -> list[Scope] | None:
    """
    What ``target`` means to this member: None if it is a channel that they are not in.

    With a ``reader``, it is narrowed to what that identity or period may read too.
    """
    if target == "*":
        return everything(member, reader)
    if target.startswith("#"):
        channel = member.channels.get(fold(target))
        scope = shared(member, channel, reader) if channel else None
        return [scope] if scope else None
    party = directory.find(target)
    if party and reader in (None, member.identity, party.identity):
        return [_between(member, party.identity)]
    if reader not in (None, member.identity):
        return []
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


def _between(member: Member, identity: str) -> Scope:
    return Scope("place = ?", (direct_place(member.identity, identity),))
