"""Which servers may see an event. It is settled as the event is stored, not when it is sent."""

from dataclasses import dataclass, field, replace
from typing import Any

from culture.config.mesh import Trust
from culture.protocol.names import fold
from culture.protocol.tasks import tasks_channel
from culture.server.core.channels import is_system_channel
from culture.server.core.events import Chat, Event, is_takeover
from culture.server.core.identities import SYSTEM
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.federation.lineage import Lineage, Stamp, bars, sets
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import Terms, channel_of, pack
from culture.server.federation.wire.shapes import IN_TASKS_CHANNEL, SHAPE_OF


@dataclass(frozen=True)
class Reach:
    """The servers with which something is shared."""

    everyone: bool  # Every server that is not restricted.
    named: list[str] = field(default_factory=list)

    def includes(self, peer: str, trust: Trust) -> bool:
        return (self.everyone and trust != "restricted") or fold(peer) in self.named


@dataclass(frozen=True)
class Offer:
    """Which peers may be sent an event, and what they are told of its channel."""

    reach: Reach
    terms: Terms = field(default_factory=Terms)
    # Named only after the channel was closed, which lets their members in. Only a state has any.
    latecomers: frozenset[str] = frozenset()

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Offer":
        everyone, named, *terms = stored
        return cls(Reach(everyone, named), Terms(*terms))

    def to_json(self) -> list[Any]:
        return [self.reach.everyone, self.reach.named, *vars(self.terms).values()]

    def pack(self, event: Event, server: str, peer: str, trust: Trust) -> dict[str, Any] | None:
        """The event as ``peer`` is sent it, if it is."""
        shape = SHAPE_OF.get(type(event))  # It may have been redacted since.
        if not (shape and self.reach.includes(peer, trust)):
            return None
        if shape.full_trust and trust == "restricted":
            return None
        terms = self.terms
        if self.reach.everyone and fold(peer) in self.reach.named:
            # An operator has said that the two are one channel.
            terms = replace(terms, guarded=False)
        if fold(peer) in self.latecomers:
            terms = replace(terms, inside=None)
        elif terms.inside and trust == "restricted":  # It is not to learn of other servers.
            known = [each for each in terms.inside if (home_of(each) or fold(peer)) == fold(peer)]
            terms = replace(terms, inside=known)
        return pack(event, terms, server)


def is_partner(network: Network, peer: str) -> bool:
    """Whether this server and the peer share their tasks."""
    return fold(peer) in network.task_channels.get(tasks_channel(peer), ())


def reach_of(network: Network, name: str) -> Reach:
    """How far a channel is shared at this moment."""
    if (sharers := network.task_channels.get(fold(name))) is not None:
        return Reach(False, sharers)
    return _reach_by_modes(name, network.channel_named(name))


def _reach_by_modes(name: str, channel: Channel | None) -> Reach:
    stays_here = channel and (channel.settings.kept or "R" in channel.settings.modes)
    if is_system_channel(name) or stays_here:
        return Reach(False)
    return Reach(True, list(channel.settings.lists.get("S", ())) if channel else [])


class Sharing:
    def __init__(self, network: Network, lineage: Lineage) -> None:
        self._network = network
        self._lineage = lineage

    def offer(self, event: Event, stamp: Stamp | None = None) -> Offer | None:
        """For an event of this server that has yet to be applied. None if it stays here."""
        name = channel_of(event)
        if name is not None and fold(name) in self._network.task_channels:
            return self._in_tasks_channel(event, name)
        if event.author == SYSTEM:
            return None
        if name is not None:
            return self._in_channel(event, name, stamp)
        if event.recipient is not None:
            server = home_of(event.recipient)
            return Offer(Reach(False, [server])) if server else None
        # A restricted server knows only of members whom it meets in a channel.
        member = self._network.members.get(event.author)
        channels = member.channels.values() if member else ()
        named = {server for each in channels for server in reach_of(self._network, each.name).named}
        return Offer(Reach(True, sorted(named)))

    def _in_tasks_channel(self, event: Event, name: str) -> Offer | None:
        """It lists no readers: each server seats its own owners, also during a split."""
        reach = reach_of(self._network, name)
        if not isinstance(event, IN_TASKS_CHANNEL) or not reach.named:
            return None
        return Offer(reach, Terms(self._lineage.kin(name), guarded=True))

    def _in_channel(self, event: Event, name: str, stamp: Stamp | None) -> Offer | None:
        channel = None if is_takeover(event) else self._network.channel_named(name)
        reach = _reach_by_modes(name, channel)
        if not reach.everyone or sets(event, ("R",)):
            return None
        kin = self._lineage.kin(name)
        if bars(event, channel):
            latecomers = frozenset(reach.named).difference(self._lineage.sharers(name))
            return Offer(reach, Terms(kin, True, stamp, self._lineage.inside(event)), latecomers)
        inside = None
        if channel and isinstance(event, Chat) and event.period:
            inside = sorted(filter(home_of, self._lineage.occupants(channel)))
        guarded = channel is not None and channel.settings.private
        return Offer(reach, Terms(kin, guarded, stamp, inside))
