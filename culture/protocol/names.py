"""Which names are allowed, and when two are the same."""

import re
import string

MAX_NICK_LENGTH = 48
MAX_CHANNEL_BYTES = 64

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NICK = re.compile(r"[A-Za-z\[\]\\`_^{|}][A-Za-z0-9\[\]\\`_^{|}-]*")
_CHANNEL = re.compile(r"#[^\x00-\x20,\x7f]+")


def fold(name: str) -> str:
    """The form in which names are compared: ``CASEMAPPING=ascii``."""
    return name.lower() if name.isascii() else name.translate(_LOWER)


def is_nick(name: str) -> bool:
    return len(name) <= MAX_NICK_LENGTH and _NICK.fullmatch(name) is not None


def is_channel(name: str) -> bool:
    return _CHANNEL.fullmatch(name) is not None and len(name.encode()) <= MAX_CHANNEL_BYTES


def full_nick(server: str, name: str) -> str:
    """``<server>-<name>``, whether or not ``name`` has the prefix already."""
    return name if fold(name).startswith(fold(f"{server}-")) else f"{server}-{name}"


def spellings(server: str, name: str) -> set[str]:
    """The folded names that ``name`` can mean on ``server``, where the prefix may be left out."""
    return {fold(name), fold(full_nick(server, name))}
