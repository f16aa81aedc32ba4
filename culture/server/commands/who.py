"""WHO, with WHOX; USERHOST and ISON."""

from collections.abc import Iterator
from types import MappingProxyType

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.server.core.features import Feature, param, verb, whole_number
from culture.server.core.masks import matches
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Reply
from culture.server.store.directory import Directory

_USERHOST_NICKS = 5


class Who(Feature):
    isupport = MappingProxyType({"WHOX": None})

    def __init__(
        self, clock: IReactorTime, origin: str, network: Network, directory: Directory
    ) -> None:
        self._clock = clock
        self._origin = origin
        self._network = network
        self._directory = directory

    @verb("WHO <channel>|<mask> [o][%<fields>[,<token>]]", "Describe members.", needs=1)
    def who(self, message: Message, reply: Reply) -> None:
        mask = message.params[0]
        flags, extended, request = param(message, 1).partition("%")
        wanted, _, token = request.partition(",")
        for member, channel in self._matching(reply.member, mask):
            if "o" in flags and not member.is_operator:
                continue
            fields = self._fields(reply, member, channel)
            if extended:
                valid = len(token) <= 3 and whole_number(token) is not None
                fields = {"t": token if valid else "0", **fields}
                chosen = (value for name, value in fields.items() if name in wanted)
                text = member.real_name if "r" in wanted else None
                reply.numeric(n.RPL_WHOSPCRPL, *chosen, text=text)
            else:
                text = f"{fields['d']} {member.real_name}"
                reply.numeric(n.RPL_WHOREPLY, *(fields[name] for name in "cuhsnf"), text=text)
        reply.numeric(n.RPL_ENDOFWHO, mask)

    @verb("USERHOST <nick>...", "Show the hosts of up to five nicks.", needs=1)
    def userhost(self, message: Message, reply: Reply) -> None:
        members = filter(None, map(self._directory.online, message.params[:_USERHOST_NICKS]))
        found = (
            f"{m.nick}{'*' * m.is_operator}={'-' if m.away else '+'}{m.user}@{m.host}"
            for m in members
        )
        reply.numeric(n.RPL_USERHOST, text=" ".join(found))

    @verb("ISON <nick>...", "Show which of these nicks are online.", needs=1)
    def ison(self, message: Message, reply: Reply) -> None:
        members = map(self._network.member_named, " ".join(message.params).split())
        reply.numeric(n.RPL_ISON, text=" ".join(each.nick for each in members if each))

    def _matching(self, asker: Member, mask: str) -> Iterator[tuple[Member, Channel | None]]:
        if mask.startswith("#"):
            channel = self._network.channel_named(mask)
            if channel is not None and channel.is_visible_to(asker):
                inside = asker in channel.members
                yield from ((m, channel) for m in channel.members if inside or "i" not in m.modes)
        elif member := self._directory.online(mask):
            yield member, None
        else:
            known = self._network.neighbours(asker)
            for member in self._network.members.values():
                visible = "i" not in member.modes or member in known or asker.is_operator
                if visible and (mask == "0" or matches(mask, member.nick)):
                    yield member, None

    def _fields(self, reply: Reply, member: Member, channel: Channel | None) -> dict[str, str]:
        """In the order in which WHOX sends them."""
        flags = ("G" if member.away else "H") + "*" * member.is_operator
        if channel is not None:
            flags += channel.members[member].prefixes("multi-prefix" in reply.session.caps)
        local = member.server == self._origin
        return {
            "c": channel.name if channel else "*",
            "u": member.user,
            "i": member.host if member.sessions else "255.255.255.255",
            "h": member.host,
            "s": reply.server if local else member.server,
            "n": member.nick,
            "f": flags + "B" * ("B" in member.modes),
            "d": "0" if local else "1",
            "l": str(max(0, int(wall_time(self._clock) - member.spoke_at))),
            "a": member.account or "0",
            "o": "n/a",
        }
