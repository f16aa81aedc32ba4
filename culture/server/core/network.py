"""The members and channels. Events change them, and nothing else does."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from culture.protocol import numerics as n
from culture.protocol.names import fold
from culture.server.core.channels import PREFIXES, Settings, seat_for
from culture.server.core.events import (
    AwayChanged,
    ChannelEvent,
    Chat,
    Connected,
    Event,
    Invited,
    Joined,
    Kicked,
    LoggedIn,
    Login,
    MessageRedacted,
    ModesChanged,
    NickChanged,
    Parted,
    Privmsg,
    Quit,
    RealNameChanged,
    SeatChanged,
    UserModesChanged,
    Wallops,
    leaver,
)
from culture.server.core.members import Channel, Member
from culture.server.core.replies import Refusal

MAX_INVITATIONS = 100
# What anyone who shares a channel with the member hears of.
_PERSONAL = (NickChanged, Quit, AwayChanged, RealNameChanged, LoggedIn)


class Network:
    def __init__(self, channels: Iterable[Settings] = ()) -> None:
        self.channels = {fold(settings.name): Channel(settings) for settings in channels}
        self.members: dict[str, Member] = {}  # By identity.
        self._by_nick: dict[str, Member] = {}
        self.reports: dict[Member, Mapping[str, Any]] = {}  # Each one's last PRESENCE.
        self.peers: set[str] = set()  # The folded names of linked servers, here or away.
        # The tasks channels of this server and of its `own` peers, by key. With each are the folded
        # names of the only peers that share it.
        self.task_channels: dict[str, list[str]] = {}
        self.alerts_channel = ""  # Its folded name.
        # Members on each server, and with each user mode. Every login is told these.
        self.census: Counter[str] = Counter()
        self.with_mode: Counter[str] = Counter()

    def member_named(self, nick: str) -> Member | None:
        return self._by_nick.get(fold(nick))

    def has_a_peers_prefix(self, nick: str) -> bool:
        return any(fold(nick).startswith(f"{peer}-") for peer in self.peers)

    def channel_named(self, name: str) -> Channel | None:
        return self.channels.get(fold(name))

    def channel_seen_by(self, member: Member, name: str) -> Channel:
        channel = self.channel_named(name)
        if channel is None or not (channel.is_visible_to(member) or member.is_operator):
            raise Refusal(n.ERR_NOSUCHCHANNEL, name)
        return channel

    def channel_joined_by(self, member: Member, name: str) -> Channel:
        channel = self.channel_seen_by(member, name)
        if member not in channel.members:
            raise Refusal(n.ERR_NOTONCHANNEL, channel.name)
        return channel

    def neighbours(self, member: Member) -> set[Member]:
        """The member, and everyone who shares a channel with it."""
        return {member}.union(*(channel.members for channel in member.channels.values()))

    def audience(self, event: Event) -> Iterable[Member]:
        """Who is shown ``event``. Asked before it is applied."""
        if isinstance(event, (Chat, ChannelEvent, MessageRedacted)):
            return () if isinstance(event, SeatChanged) else self._in_conversation(event)
        if isinstance(event, _PERSONAL):
            return self.neighbours(self.members[event.author])
        if isinstance(event, Wallops):
            return [member for member in self.members.values() if "w" in member.modes]
        return [self.members[event.author]] if isinstance(event, UserModesChanged) else ()

    def _in_conversation(self, event: Event) -> Iterable[Member]:
        if event.recipient is not None:
            parties = dict.fromkeys((event.author, event.recipient))
            return [self.members[party] for party in parties if party in self.members]
        channel = self.channel_named(event.target)
        if channel and isinstance(event, Chat) and event.readers is not None:
            return [member for member in channel.members if event.is_for(member.identity)]
        return channel.members if channel else ()

    def apply(self, event: Event) -> None:
        if isinstance(event, Privmsg):
            if speaker := self.members.get(event.author):
                speaker.spoke_at = event.time
        elif isinstance(event, Connected):
            self._connect(event)
        elif isinstance(event, ChannelEvent):
            self._change_channel(event)
        elif member := self.members.get(event.author):
            self._change_member(member, event)

    def _connect(self, event: Connected) -> None:
        user, _, host = event.source.partition("!")[2].partition("@")
        member = Member(event.author, event.nick, user, host, event.real_name, event.origin)
        member.signed_on = member.spoke_at = event.time
        self._log_in(member, event)
        self.members[member.identity] = self._by_nick[fold(member.nick)] = member
        self.census[member.server] += 1

    def _change_member(self, member: Member, event: Event) -> None:
        match event:
            case NickChanged():
                del self._by_nick[fold(member.nick)]
                member.nick = event.target
                self._by_nick[fold(member.nick)] = member
            case LoggedIn():
                del self.members[member.identity]
                member.identity = event.identity
                self._log_in(member, event)
                self.members[member.identity] = member
            case AwayChanged():
                member.away = event.reason
            case RealNameChanged():
                member.real_name = event.real_name
            case UserModesChanged():
                self._set_modes(member, event.modes)
            case Invited():
                self._invite(event)
            case Quit():
                for channel in list(member.channels.values()):
                    self._unseat(member, channel)
                    self._forget_if_blank(channel)
                del self.members[member.identity], self._by_nick[fold(member.nick)]
                self.census[member.server] -= 1
                self.with_mode.subtract(member.modes)

    def _log_in(self, member: Member, event: Login) -> None:
        member.account = event.account
        member.agent = event.agent
        if member.agent:
            self._set_modes(member, "".join(sorted({*member.modes, "A", "B"})))

    def _set_modes(self, member: Member, modes: str) -> None:
        self.with_mode.subtract(member.modes)
        self.with_mode.update(modes)
        member.modes = modes

    def _invite(self, event: Invited) -> None:
        guest = self.members.get(event.identity)
        channel = self.channel_named(event.channel)
        if guest is None or channel is None or channel in guest.invitations:
            return
        # Anyone may invite to an open channel, and that must not open a door that is shut later.
        host = self.members.get(event.author)
        if channel.settings.has_door_for(guest) or (host and channel.is_run_by(host)):
            guest.invitations = [*guest.invitations, channel][-MAX_INVITATIONS:]

    def _change_channel(self, event: ChannelEvent) -> None:
        channel = self.channel_named(event.target)
        settings = Settings.before(event, channel.settings if channel else None)
        if channel is None or channel.settings is not settings:
            channel = self.channels[fold(event.target)] = Channel(settings)
        settings.apply(event)
        if isinstance(event, Joined):
            member = self.members[event.author]
            channel.members[member] = seat_for(event, settings)
            member.channels[channel.key] = channel
            member.invitations = [other for other in member.invitations if other is not channel]
        elif isinstance(event, ModesChanged):
            for change in event.changes:
                holder = self.members.get(change.identity)
                if change.mode in PREFIXES and holder in channel.members:
                    channel.members[holder].change(change)
        elif isinstance(event, Parted | Kicked):
            leaving = self.members.get(leaver(event))
            if leaving in channel.members:
                self._unseat(leaving, channel)
        self._forget_if_blank(channel)

    def _unseat(self, member: Member, channel: Channel) -> None:
        del channel.members[member], member.channels[channel.key]

    def _forget_if_blank(self, channel: Channel) -> None:
        if not channel.members and channel.settings.blank:
            del self.channels[channel.key]
