"""A bot's place on the network."""

from culture.protocol.names import fold
from culture.protocol.splitting import cut, split_text
from culture.server.core.events import Connected, UserModesChanged, joins_between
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
    source = f"{nick}!bot@{server}"
    log.announce(
        Connected(
            source,
            identity,
            {},
            real_name=real_name(description),
            account=nick if account else None,
        )
    )
    member = network.members[identity]
    log.announce(member.event(UserModesChanged, nick, change="+B", modes="B"))
    return member


def line_breaks(text: str) -> tuple[int, ...]:
    """A message's ``joins``, for a text whose lines may be too long for IRC."""
    return joins_between(split_text(text))
