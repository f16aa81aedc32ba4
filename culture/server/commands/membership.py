"""JOIN, PART, KICK and INVITE."""

from itertools import cycle, zip_longest
from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.actions.joining import Admission
from culture.server.core.events import Invited, Kicked, Parted
from culture.server.core.fanout import show_to
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import MAX_SHORT_TEXT_BYTES, MAX_TEXT_BYTES
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply, require_operator
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

MAX_KICKS = 20


class Membership(Feature):
    capabilities = MappingProxyType({"extended-join": "", "invite-notify": ""})

    def __init__(
        self, network: Network, directory: Directory, log: EventLog, admission: Admission
    ) -> None:
        self._network = network
        self._directory = directory
        self._log = log
        self._admission = admission
        log.listen(Invited, self._tell_of_invitation)

    @verb("JOIN <channel>[,...] [<key>[,...]]", "Enter channels; JOIN 0 leaves all.", needs=1)
    def join(self, message: Message, reply: Reply) -> None:
        member = reply.member
        if message.params[0] == "0":
            for channel in list(member.channels.values()):
                self._log.commit(member.event(Parted, channel.name), reply)
            return
        names = message.params[0].split(",")
        keys = param(message, 1).split(",")[: len(names)]
        for name, key in zip_longest(names, keys, fillvalue=""):
            with reply.refusals():
                self._admission.join(member, name, key, reply)

    @verb("PART <channel>[,...] [:<reason>]", "Leave channels.", needs=1)
    def part(self, message: Message, reply: Reply) -> None:
        reason = cut(param(message, 1), MAX_TEXT_BYTES) or None
        for name in message.params[0].split(","):
            with reply.refusals():
                channel = self._network.channel_joined_by(reply.member, name)
                self._log.commit(reply.member.event(Parted, channel.name, reason=reason), reply)

    @verb("KICK <channel> <nick>[,...] [:<reason>]", "Put someone out, online or not.", needs=2)
    def kick(self, message: Message, reply: Reply) -> None:
        member = reply.member
        nicks = message.params[1].split(",")
        names = message.params[0].split(",")
        if len(nicks) > MAX_KICKS or len(names) not in (1, len(nicks)):
            raise Refusal(n.ERR_TOOMANYTARGETS, message.params[1])
        reason = cut(param(message, 2), MAX_SHORT_TEXT_BYTES) or member.nick
        for name, nick in zip(cycle(names), nicks):
            channel = self._network.channel_joined_by(member, name)
            require_operator(channel, member)
            with reply.refusals():
                party = self._directory.seated(nick, channel)
                kick = member.event(
                    Kicked,
                    channel.name,
                    reason=reason,
                    kicked_nick=party.nick,
                    identity=party.identity,
                )
                self._log.commit(kick, reply)

    @verb("INVITE [<nick> <channel>]", "Let someone into a channel, or list your invitations.")
    def invite(self, message: Message, reply: Reply) -> None:
        member = reply.member
        if not message.params:
            for invitation in member.invitations:
                reply.numeric(n.RPL_INVITELIST, invitation.name)
            reply.numeric(n.RPL_ENDOFINVITELIST)
            return
        if len(message.params) < 2:
            raise Refusal(n.ERR_NEEDMOREPARAMS, message.command)
        guest = self._directory.member(message.params[0])
        channel = self._admission.invite(member, guest, message.params[1])
        reply.numeric(n.RPL_INVITING, guest.nick, channel.name)

    def _tell_of_invitation(self, event: Invited) -> None:
        guest = self._network.members.get(event.identity)
        channel = self._network.channel_named(event.channel)
        if guest is not None:
            show_to(event, [guest])
        if channel is not None:
            others = (member for member in channel.members if member.identity != event.author)
            show_to(event, others, needing="invite-notify")
