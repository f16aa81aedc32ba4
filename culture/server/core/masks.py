"""Patterns with ``*`` and ``?``, as bans, WHO and LIST use them."""

import re
from fnmatch import translate
from functools import lru_cache
from typing import Protocol

from culture.protocol.names import fold

ACCOUNT_MASK = "$a:"


class Named(Protocol):
    """What a mask looks at in a member."""

    account: str | None

    @property
    def source(self) -> str: ...


def matches(pattern: str, name: str) -> bool:
    # Compiling a pattern that fills a line takes milliseconds, and it can match nothing.
    fits = len(pattern) - pattern.count("*") <= len(name)
    return fits and _compiled(pattern).match(fold(name)) is not None


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    # A bracket is an ordinary letter of a nick.
    return re.compile(translate(fold(pattern).replace("[", "[[]")))


def covers(mask: str, member: Named) -> bool:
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
