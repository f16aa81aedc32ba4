"""AWAY and SETNAME."""

from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.core.events import AwayChanged, Event, Joined, RealNameChanged
from culture.server.core.fanout import show_to
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import MAX_SHORT_TEXT_BYTES, MAX_TEXT_BYTES
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.log import EventLog


class Profile(Feature):
    capabilities = MappingProxyType({"away-notify": "", "setname": ""})

    def __init__(self, network: Network, log: EventLog) -> None:
        self._network = network
        self._log = log
        log.listen(Joined, self._tell_if_away)

    @verb("AWAY [:<why>]", "Say that you are away, or with no text, that you are back.")
    def away(self, message: Message, reply: Reply) -> None:
        why = cut(param(message, 0), MAX_TEXT_BYTES) or None
        if why != reply.member.away:
            self._log.announce(reply.member.event(AwayChanged, reason=why), reply)
        reply.numeric(n.RPL_NOWAWAY if why else n.RPL_UNAWAY)

    @verb("SETNAME :<real name>", "Change your real name.", needs=1)
    def setname(self, message: Message, reply: Reply) -> None:
        name = message.params[0]
        if not 0 < len(name.encode()) <= MAX_SHORT_TEXT_BYTES:
            why = f"Use 1 to {MAX_SHORT_TEXT_BYTES} bytes"
            raise Fail("SETNAME", "INVALID_REALNAME", text=why)
        self._log.commit(reply.member.event(RealNameChanged, real_name=name), reply)

    def _tell_if_away(self, join: Event) -> None:
        member = self._network.members[join.author]
        channel = self._network.channel_named(join.target)
        if member.away is not None and channel is not None:
            others = (other for other in channel.members if other is not member)
            show_to(member.event(AwayChanged, reason=member.away), others)
