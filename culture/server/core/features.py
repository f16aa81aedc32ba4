"""How a part of the server adds verbs and capabilities, and hears about sessions."""

from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeVar

from culture.config.machine import MachineConfig
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.server.core.callers import IN_CLEAR
from culture.server.core.events import Joined
from culture.server.core.members import Channel, Member, Session
from culture.server.core.replies import Fail, Refusal, Reply

Handler = Callable[[Message, Reply], Coroutine[Any, Any, None] | None]
Method = TypeVar("Method", bound=Callable[..., Any])

# Stands for any line that carries a batch tag.
IN_BATCH = "@batch"


@dataclass(frozen=True)
class Verb:
    name: str
    syntax: str
    summary: str
    early: bool
    pipelined: bool
    min_params: int
    secret: bool


def verb(
    usage: str,
    summary: str,
    *,
    needs: int = 0,
    early: bool = False,
    pipelined: bool = False,
    secret: bool = False,
) -> Callable[[Method], Method]:
    """
    Make a method of a `Feature` the handler of a verb. It may be a coroutine.

    ``needs`` is the fewest parameters. An ``early`` verb works before registration. A ``pipelined``
    one may run before the client's earlier messages are committed. A ``secret`` one carries a
    password or a token, in one direction or the other.
    """
    declared = Verb(usage.split()[0], usage, summary, early, pipelined, needs, secret)

    def mark(method: Method) -> Method:
        method.__dict__.setdefault("verbs", []).append(declared)
        return method

    return mark


class Feature:
    """A family of verbs. Those that follow events also listen to the log."""

    capabilities: Mapping[str, str] = MappingProxyType({})
    isupport: Mapping[str, object] = MappingProxyType({})

    def isupport_for(self, session: Session) -> Mapping[str, object]:
        """The tokens that are not the same for every client."""
        return {}

    def start(self) -> None:
        """The server is about to take connections."""

    def reconfigure(self, machine: MachineConfig) -> None:
        """The config was read again. Only the keys that can be reloaded have changed."""

    def stop(self) -> Awaitable[object] | None:
        """Every session has ended, and the store is about to close."""
        return None

    def welcomed(self, reply: Reply) -> None:
        """A session has registered. Features hear of it in the order in which they were added."""

    async def catch_up(self, reply: Reply) -> None:
        """After every `welcomed`, and before the session's next command."""

    def vet_join(self, member: Member, join: Joined) -> Joined:
        """The JOIN as it is to be logged. Raises `Refusal` to keep the member out."""
        return join

    def joined(self, reply: Reply, channel: Channel) -> None:
        """A session is being shown a channel that it is in, and has yet to get the names."""

    def describe(self, reply: Reply, member: Member) -> None:
        """Add to a WHOIS."""

    def garbled(self, session: Session) -> None:
        """A line was refused before any handler saw it."""

    def ended(self, session: Session, reason: str) -> None:
        """A session, registered or not, is over."""


class CommandTable:
    def __init__(self) -> None:
        self.verbs: dict[str, tuple[Verb, Handler]] = {}
        self.capabilities: dict[str, str] = {}
        self.isupport: dict[str, object] = {}
        self._features: list[Feature] = []

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._features)

    def add(self, *features: Feature) -> None:
        for feature in features:
            self._features.append(feature)
            self.capabilities.update(feature.capabilities)
            self.isupport.update(feature.isupport)
            for name, method in vars(type(feature)).items():
                for declared in getattr(method, "verbs", ()):
                    if declared.name in self.verbs:
                        raise ValueError(f"two features handle {declared.name}")
                    self.verbs[declared.name] = declared, getattr(feature, name)

    def find(self, message: Message, session: Session) -> tuple[Verb, Handler]:
        """The handler for ``message``, if this session may send it as it is."""
        found = self.verbs.get(IN_BATCH if "batch" in message.tags else message.command)
        if session.member is None and not (found and found[0].early):
            raise Refusal(n.ERR_NOTREGISTERED)
        if found is None:
            raise Refusal(n.ERR_UNKNOWNCOMMAND, message.command)
        if len(message.params) < found[0].min_params:
            raise Refusal(n.ERR_NEEDMOREPARAMS, message.command)
        if found[0].secret and session.exposed:
            raise Fail(message.command, "TLS_REQUIRED", text=IN_CLEAR)
        return found


def param(message: Message, index: int, default: str = "") -> str:
    return message.params[index] if index < len(message.params) else default


def whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 9 else None
