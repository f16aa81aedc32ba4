"""Letting a member into a channel."""

from culture.config.server import Limits
from culture.protocol import numerics as n
from culture.protocol.names import fold, is_channel
from culture.server.core.channel_replies import show_names, show_topic
from culture.server.core.channels import SYSTEM_CHANNEL, is_system_channel
from culture.server.core.events import Invited, Joined, ModeChange, ModesChanged
from culture.server.core.features import CommandTable
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply, require_operator
from culture.server.core.secrets import same_secret
from culture.server.store.log import EventLog
from culture.server.store.quotas import LimitedResource, Quotas

# These count against nobody, so that faults can be told however many channels there are.
_ALWAYS_ALLOWED = (SYSTEM_CHANNEL, "#alerts")


class Admission:
    def __init__(
        self,
        server: str,
        network: Network,
        log: EventLog,
        table: CommandTable,
        limits: Limits,
        quotas: Quotas,
    ) -> None:
        self._server = server
        self._network = network
        self._log = log
        self._table = table
        self._limits = limits
        self._quotas = quotas
        self._resource = LimitedResource(
            "channels",
            limits.channels,
            total=lambda: len(network.channels),
            exists=lambda key: key in network.channels,
            cure="clear the topic and modes of one, and leave it",
        )

    def join(
        self,
        member: Member,
        name: str,
        key: str = "",
        cause: Reply | None = None,
        *,
        local: bool = False,
    ) -> None:
        """
        Raises `Refusal` or `StorageFault`. To one who is in the channel, it does nothing.

        A new channel that is ``local`` gets ``+R`` first, so that no other server hears its name.
        """
        if not is_channel(name):
            raise Refusal(n.ERR_BADCHANMASK if name.startswith("#") else n.ERR_NOSUCHCHANNEL, name)
        channel = self._network.channel_named(name)
        if channel is not None and member in channel.members:
            return
        if len(member.channels) >= self._limits.channels_per_member:
            raise Refusal(n.ERR_TOOMANYCHANNELS, name)
        if channel is None and fold(name) not in _ALWAYS_ALLOWED:
            self._quotas.claim(member, self._resource, name)
        if channel is not None and member.account and channel.is_abandoned:
            self._enter(member, _join(member, channel.name, None, takeover=True), cause)
        else:
            if channel is not None:
                _check_entry(member, channel, key)
            elif local:
                self._log.commit(member.event(ModesChanged, name, changes=(ModeChange(True, "R"),)))
            self.seat(member, name, cause)

    def seat(self, member: Member, name: str, cause: Reply | None = None) -> None:
        """Put a member in, with no questions asked."""
        channel = self._network.channel_named(name)
        self._enter(member, _join(member, channel.name if channel else name, channel), cause)

    def invite(self, member: Member, guest: Member, name: str, *, room: bool = False) -> Channel:
        channel = self._network.channel_joined_by(member, name)
        if guest in channel.members:
            raise Refusal(n.ERR_USERONCHANNEL, guest.nick, channel.name)
        # An invitation opens every door, so where there is one it is an operator's to give.
        if channel.settings.has_door_for(guest):
            require_operator(channel, member)
        self._log.commit(invitation(member, guest, channel, room=room))
        return channel

    def show(self, reply: Reply, channel: Channel, join: Joined | None = None) -> None:
        """Tell a session that it is in ``channel``."""
        reply.show(join or _join(reply.member, channel.name, channel))
        if channel.settings.topic:
            show_topic(reply, channel)
        for feature in self._table:
            feature.joined(reply, channel)
        show_names(reply, channel)

    def _enter(self, member: Member, join: Joined, cause: Reply | None) -> None:
        for feature in self._table:
            join = feature.vet_join(member, join)
        earlier = self._network.channel_named(join.target)
        # Going back to one's seat changes nothing stored, so a full disk need not stop it.
        returning = earlier is not None and member.identity in earlier.settings.regulars
        join = self._log.announce(join) if returning else self._log.commit(join)
        if channel := self._network.channel_named(join.target):
            for session in member.sessions:
                reply = cause.to(session) if cause else Reply(self._server, session)
                self.show(reply, channel, join)


def invitation(member: Member, guest: Member, channel: Channel, *, room: bool) -> Invited:
    return member.event(
        Invited, guest.nick, channel=channel.name, identity=guest.identity, room=room
    )


def _join(member: Member, name: str, channel: Channel | None, *, takeover: bool = False) -> Joined:
    # Whoever ran #system could shut the others out of it.
    status = "" if is_system_channel(name) else _status(member, channel)
    return member.event(Joined, name, real_name=member.real_name, status=status, takeover=takeover)


def _status(member: Member, channel: Channel | None) -> str:
    """A channel that nobody runs goes to the first person, so that no agent comes to run one."""
    if channel is not None and (seat := channel.settings.regulars.get(member.identity)):
        return seat.status
    if member.agent or not member.sessions:
        return ""
    if channel is None:
        return "o"
    people = any("B" not in other.modes for other in channel.members)
    if people or channel.has_operator:
        return ""
    return "o" if member.account or not channel.settings.regulars else ""


def _check_entry(member: Member, channel: Channel, key: str) -> None:
    settings, modes = channel.settings, channel.settings.modes
    if channel in member.invitations:
        return
    if settings.bans(member):
        raise Refusal(n.ERR_BANNEDFROMCHAN, channel.name)
    if member.identity in settings.regulars:
        return
    if "i" in modes and not settings.lists_member("I", member):
        raise Refusal(n.ERR_INVITEONLYCHAN, channel.name)
    if "k" in modes and not same_secret(key, modes["k"]):
        raise Refusal(n.ERR_BADCHANNELKEY, channel.name)
    if "l" in modes and len(channel.members) >= int(modes["l"]):
        raise Refusal(n.ERR_CHANNELISFULL, channel.name)
