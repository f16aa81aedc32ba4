"""Patterns with ``*`` and ``?``, as bans, WHO and LIST use them."""

from fnmatch import fnmatchcase

from culture.protocol.names import fold
from culture.server.core.members import Member

ACCOUNT_MASK = "$a:"


def matches(pattern: str, name: str) -> bool:
    # A bracket is an ordinary letter of a nick.
    return fnmatchcase(fold(name), fold(pattern).replace("[", "[[]"))


def covers(mask: str, member: Member) -> bool:
    if mask.startswith(ACCOUNT_MASK):
        pattern = mask.removeprefix(ACCOUNT_MASK)
        return member.account is not None and matches(pattern, member.account)
    return matches(mask, member.source)


def complete(mask: str) -> str:
    """``nick!user@host``, with a star for each part that was left out."""
    if mask.startswith(ACCOUNT_MASK):
        return mask
    front, at, host = mask.partition("@")
    nick, bang, user = front.partition("!")
    if at and not bang:
        nick, user = "", nick
    return f"{nick or '*'}!{user or '*'}@{host or '*'}"
