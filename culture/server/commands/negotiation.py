"""CAP."""

from collections.abc import Iterable
from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.server.commands.registration import Registration
from culture.server.core.features import CommandTable, Feature, param, verb, whole_number
from culture.server.core.replies import Refusal, Reply, pack

_NOTIFY = "cap-notify"
# Held by a session that spoke version 302. No client can ask for a name with a space.
_MODERN = "CAP 302"


class Negotiation(Feature):
    capabilities = MappingProxyType({_NOTIFY: "", "standard-replies": ""})

    def __init__(self, table: CommandTable, registration: Registration) -> None:
        self._table = table
        self._registration = registration

    @verb("CAP LS|LIST|REQ|END [...]", "Agree on IRCv3 capabilities.", needs=1, early=True)
    async def cap(self, message: Message, reply: Reply) -> None:
        session = reply.session
        match message.params[0].upper():
            case "LS":
                session.negotiating = True
                self._offer(reply, whole_number(param(message, 1)) or 0)
            case "LIST":
                _listing(reply, "LIST", sorted(session.caps - {_MODERN}))
            case "REQ":
                session.negotiating = True
                self._request(reply, " ".join(message.params[1:]))
            case "END":
                session.negotiating = False
                await self._registration.complete(reply)
            case _:
                raise Refusal(n.ERR_INVALIDCAPCMD, message.params[0])

    def _offer(self, reply: Reply, version: int) -> None:
        if version >= 302:
            reply.session.caps |= {_MODERN, _NOTIFY}
        offers = (
            f"{name}={value}" if value and version >= 302 else name
            # Drafts and then our own come last: an older client's single line may lack room.
            for name, value in sorted(self._table.capabilities.items(), key=_standard_first)
        )
        _listing(reply, "LS", offers, modern=version >= 302)

    def _request(self, reply: Reply, request: str) -> None:
        session = reply.session
        caps = set(session.caps)
        for word in request.split():
            name = word.removeprefix("-")
            fixed = word == f"-{_NOTIFY}" and _MODERN in caps
            if fixed or name not in self._table.capabilities:
                reply.line("CAP", session.nick, "NAK", text=request)
                return
            (caps.add if name == word else caps.discard)(name)
        reply.line("CAP", session.nick, "ACK", text=request)
        session.caps = frozenset(caps)


def _standard_first(offer: tuple[str, str]) -> tuple[bool, bool, str]:
    name = offer[0]
    return "/" in name, "." in name, name


def _listing(reply: Reply, subcommand: str, items: Iterable[str], modern: bool = True) -> None:
    """An older client reads one line only."""
    nick = reply.session.nick
    *earlier, last = list(pack(items, reply.room("CAP", nick, subcommand, "*"))) or [[]]
    if earlier and not (modern and _MODERN in reply.session.caps):
        earlier, last = [], earlier[0]
    for group in earlier:
        reply.line("CAP", nick, subcommand, "*", text=" ".join(group))
    reply.line("CAP", nick, subcommand, text=" ".join(last))
