"""What a program needs to keep private things private: the identity capability, and ACCESS."""

from types import MappingProxyType

from culture.protocol.extensions import IDENTITY
from culture.protocol.message import Message
from culture.server.core.features import Feature, verb
from culture.server.core.replies import Reply


class Access(Feature):
    capabilities = MappingProxyType({IDENTITY: ""})

    @verb("ACCESS <reader>", "Say which of your private channels a reader is in.", needs=1)
    def access(self, message: Message, reply: Reply) -> None:
        for channel in reply.member.channels.values():
            if period := channel.settings.period:
                inside = channel.hidden_until(message.params[0]) is not None
                reply.line("ACCESS", channel.name, period, "in" if inside else "out")
        reply.line("ACCESSEND", text="End of access list")
