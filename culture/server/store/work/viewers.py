"""Who may see what of the work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from culture.protocol.names import fold
from culture.protocol.work import Kind
from culture.server.core.identities import is_stranger
from culture.server.core.members import Channel, Member
from culture.server.store.history import END
from culture.server.store.work.agents import Agent
from culture.server.store.work.rows import Audience, StoredRequest


class Readable(NamedTuple):
    """The positions after which someone may read a channel's open and private messages."""

    open_after: int = 0
    private_after: int = END

    @classmethod
    def of(cls, channel: Channel, member: Member) -> "Readable":
        """An open channel may be read from outside by whoever could join it."""
        settings, inside = channel.settings, channel.inside_since(member.identity)
        hidden = channel.hidden_until(member.identity)
        if hidden is None or (member not in channel.members and settings.bans(member)):
            return cls(END, END)
        return cls(hidden, END if inside is None else inside)


@dataclass(frozen=True)
class Viewer:
    """A member's rights, up to the position ``last`` in the log."""

    identity: str
    person: str | None  # The folded account, unless it is an agent's.
    _readable: Callable[[str], Readable | None]
    last: int

    @classmethod
    def live(cls, member: Member, channels: Mapping[str, Channel], last: int) -> "Viewer":
        """It looks at a channel when it is asked, so it is for the reactor's thread only."""

        def readable(key: str) -> Readable | None:
            return Readable.of(channels[key], member) if key in channels else None

        person = fold(member.account) if member.account and not member.agent else None
        return cls(member.identity, person, readable, last)

    @classmethod
    def frozen(cls, member: Member, channels: Mapping[str, Channel], last: int) -> "Viewer":
        """The rights as they stand now, for any thread."""
        readable = {key: Readable.of(channel, member) for key, channel in channels.items()}
        return replace(cls.live(member, channels, last), _readable=readable.get)

    @property
    def is_stranger(self) -> bool:
        return is_stranger(self.identity)

    def owns(self, agent: Agent) -> bool:
        return agent.status is not None and self.person in agent.status.owners

    def oversees(self, agent: Agent) -> bool:
        """Whether it may know of every request to the agent."""
        return self.identity == agent.identity or self.owns(agent)

    def in_channel(self, key: str) -> Readable:
        """A channel is forgotten only if it was always open, and anyone may make it again."""
        return self._readable(key) or Readable()

    def hears(self, audience: Audience, agent: Agent) -> bool:
        """Whether it may read a message to or from ``agent``."""
        if not audience.place.startswith("#"):
            return bool(audience.place) and self.identity in (audience.place, agent.identity)
        if audience.readers is not None and self.identity not in audience.readers.split(" "):
            return False
        readable = self.in_channel(audience.place)
        after = readable.private_after if audience.private else readable.open_after
        return after < audience.position <= self.last

    def reads(self, request: StoredRequest, agent: Agent) -> bool:
        if self.identity == agent.identity:
            return True
        if request.audience.place:
            return self.hears(request.audience, agent)
        # With no message to judge by, it is for owners, and only if its channel hides nothing.
        report = request.report
        in_the_open = report.target.startswith("#") and not report.private
        hides_nothing = self.in_channel(fold(report.target)).open_after == 0
        return self.owns(agent) and report.kind is not Kind.DM and in_the_open and hides_nothing

    def follows(self, request: StoredRequest, agent: Agent) -> bool:
        """Whether it may see the request's steps and its diff."""
        is_asker = request.audience.author == self.identity
        return (is_asker or self.oversees(agent)) and self.reads(request, agent)
