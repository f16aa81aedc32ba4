"""A bot's place on the network."""

from collections.abc import Mapping
from typing import Any

from culture.protocol.names import fold
from culture.protocol.splitting import cut, split_text
from culture.server.core.events import Event, joins_between
from culture.server.core.members import BOT, MAX_TEXT_BYTES, Member
from culture.server.core.network import Network
from culture.server.store.log import EventLog


def identity_of(nick: str, server: str) -> str:
    """The same at every start, so that seats and history stay the bot's own."""
    return BOT + fold(f"{server}-{nick.removeprefix(f'{server}-')}")


def real_name(description: str) -> str:
    return cut(" ".join(description.replace("\x01", "").split()), MAX_TEXT_BYTES) or "A bot"


def connect(
    network: Network, log: EventLog, server: str, nick: str, description: str, *, account: bool
) -> Member:
    """With an ``account``, it keeps its seats while away, and ``allow_from`` can name it."""
    identity = identity_of(nick, server)
    data = {"account": nick} if account else {}
    source = f"{nick}!bot@{server}"
    log.announce(Event("CONNECT", source, identity, text=real_name(description), data=data))
    member = network.members[identity]
    log.announce(member.event("UMODE", nick, args=["+B"], modes="B"))
    return member


def line_breaks(text: str) -> Mapping[str, Any]:
    """The data with which an event carries a text whose lines may be too long for IRC."""
    joins = joins_between(split_text(text))
    return {"joins": joins} if joins else {}
