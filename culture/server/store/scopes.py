"""The parts of the log that a member may read."""

from typing import NamedTuple

from culture.protocol.extensions import PRIVATE
from culture.protocol.names import fold
from culture.server.core.events import direct_place
from culture.server.core.members import Channel, Member
from culture.server.store.directory import Directory
from culture.server.store.rows import READERS

IN_PLACE = "place = ?"
ANYONE = ""  # A reader who has not logged in.
_SAID_IN_THE_OPEN = f"""json_extract(tags, '$."{PRIVATE}"') IS NULL"""
# `instr` spares nearly every row the parsing of its JSON.
_IS_FOR = f"""(data IS NULL OR NOT instr(data, '"{READERS}"')
    OR json_type(data, '$.{READERS}') IS NULL
    OR ? IN (SELECT value FROM json_each(data, '$.{READERS}')))"""


class Scope(NamedTuple):
    """An SQL condition that one index answers in the order of the log."""

    condition: str
    arguments: tuple[str | int, ...]
    after: int = 0


def in_channel(member: Member, channel: Channel) -> Scope:
    scope = Scope(IN_PLACE, (channel.key,), channel.readable_after(member))
    return _for_seat(scope, member.identity, channel.members[member].since)


def direct(member: Member) -> list[Scope]:
    return [
        Scope("recipient IS NOT NULL AND +place IS NOT NULL AND author = ?", (member.identity,)),
        Scope("author != recipient AND +place IS NOT NULL AND recipient = ?", (member.identity,)),
    ]


def shared(member: Member, channel: Channel, reader: str | None) -> Scope | None:
    """What both the member and ``reader`` may read of a channel. None if the reader is shut out."""
    own = in_channel(member, channel)
    return own if reader is None else _also_for(own, channel, reader)


def of_reader(reader: str, place: str, channel: Channel | None) -> Scope | None:
    """What an identity, which need not be online, may read of a place. None if it is shut out."""
    whole = Scope(IN_PLACE, (place,))
    if channel is not None:
        return _also_for(whole, channel, reader)
    if place.startswith("#"):  # It has been forgotten, and anyone may make it again.
        return _narrowed(whole, _SAID_IN_THE_OPEN)
    return whole if reader in place.split() else None


def _also_for(own: Scope, channel: Channel, reader: str) -> Scope | None:
    if (hidden := channel.hidden_until(reader)) is None:
        return None
    after = max(own.after, hidden)
    both = own._replace(after=after)
    if (since := channel.inside_since(reader)) is None:
        return _narrowed(both, _SAID_IN_THE_OPEN)
    return both if reader == channel.settings.period else _for_seat(both, reader, since)


def everything(member: Member, reader: str | None) -> list[Scope]:
    channels = [shared(member, channel, reader) for channel in member.channels.values()]
    alone = reader is None or reader == member.identity
    messages = direct(member) if alone else [_between(member, str(reader))]
    return [*filter(None, channels), *messages]


def since_seated(member: Member, reader: str | None) -> list[Scope]:
    """`everything`, but each channel only from when the member came in."""
    seats = {key: channel.members[member].since for key, channel in member.channels.items()}
    return [
        scope._replace(after=max(scope.after, seats.get(str(scope.arguments[0]), 0)))
        for scope in everything(member, reader)
    ]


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


def _for_seat(scope: Scope, identity: str, since: int) -> Scope:
    """
    A message may have been private on a linked server, even if the channel was open here.

    It is only for one who had a seat when it arrived, and had one there when it was said.
    """
    if since > scope.after:
        scope = _narrowed(scope, f"(+position > ? OR {_SAID_IN_THE_OPEN})", since)
    return _narrowed(scope, _IS_FOR, identity)


def _narrowed(scope: Scope, condition: str, *arguments: str | int) -> Scope:
    return scope._replace(
        condition=f"{scope.condition} AND {condition}", arguments=(*scope.arguments, *arguments)
    )


def _between(member: Member, identity: str) -> Scope:
    return Scope(IN_PLACE, (direct_place(member.identity, identity),))
