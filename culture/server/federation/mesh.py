"""The replication core: this server's peers, and what its log has for them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from twisted.internet.task import LoopingCall

from culture.config.mesh import Trust
from culture.protocol import numerics as n
from culture.protocol.names import fold
from culture.protocol.tasks import tasks_channel
from culture.server.core.channels import PREFIXES
from culture.server.core.events import (
    CustomEvent,
    Event,
    Joined,
    Kicked,
    MetadataChanged,
    ModesChanged,
    Parted,
    SeatChanged,
    Tagmsg,
    TopicChanged,
    leaver,
    mode_changes,
)
from culture.server.core.features import Feature
from culture.server.core.identities import SYSTEM
from culture.server.core.members import Channel, Member
from culture.server.core.replies import Refusal
from culture.server.federation.lineage import LOCAL_MODES, bars
from culture.server.federation.peer import Peer
from culture.server.federation.progress import Progress
from culture.server.federation.replica import Replica
from culture.server.federation.sending.sharing import Sharing, reach_of
from culture.server.federation.wire.frames import MAX_PEERS
from culture.server.federation.wire.names import clash, home_of
from culture.server.federation.wire.shapes import SHAPE_OF
from culture.sqlite import StorageFault

_TIDY_SECONDS = 600
# `culture user` adds and removes agents from another process.
_ROSTER_SECONDS = 2
_MAX_PROBLEMS = 20
_ALWAYS_RECORDED = (Joined, Parted, Kicked, TopicChanged, ModesChanged, MetadataChanged)


class Unlinkable(Exception):
    """The text says why that server cannot be a peer."""


class Mesh(Feature):
    def __init__(self, replica: Replica, active: bool) -> None:
        """One that is not ``active`` has no carrier, and only keeps what a later link will need."""
        self.replica = replica
        self.peers: dict[str, Peer] = {}
        self.problems: dict[str, str] = {}  # What keeps a carrier, or a stranger, from linking.
        self.on_loss: list[Callable[[Peer], None]] = []
        self._active = self._started = False
        self._on_activation: list[Callable[[], object]] = []
        self._sharing = Sharing(replica.network, replica.lineage)
        self._heartbeat, self._tidying = LoopingCall(self._tick), LoopingCall(self._tidy)
        self._roster_checks = LoopingCall(self._check_roster)
        self._heartbeat.clock = self._tidying.clock = self._roster_checks.clock = replica.clock
        replica.log.project(_ALWAYS_RECORDED, self._record)
        self._share_tasks()
        if active:
            self.activate()

    def activate(self) -> None:
        """Keep the outgoing log from now on, as there is a carrier. Raises `StorageFault`."""
        if self._active:
            return
        replica = self.replica
        if self._started:
            self._begin()
        self._active = True
        replica.log.project(tuple(SHAPE_OF.keys() - _ALWAYS_RECORDED), self._record)
        replica.log.listen(Tagmsg, self._pass_on)
        replica.log.listen((Joined, Parted, Kicked, ModesChanged, SeatChanged), self._mend)
        replica.work_offers.follow(self._wake_feeds)
        replica.work_intake.follow()
        for action in self._on_activation:
            action()

    def once_active(self, action: Callable[[], object]) -> None:
        if self._active:
            action()
        else:
            self._on_activation.append(action)

    def start(self) -> None:
        self._started = True
        self._tidying.start(_TIDY_SECONDS)
        if self._active:
            self._begin()
        self.forget_former_peers()

    def _begin(self) -> None:
        self.replica.outgoing.begin()
        self._heartbeat.start(self.replica.heartbeat, now=False)
        self._roster_checks.start(_ROSTER_SECONDS)

    def stop(self) -> None:
        for loop in (self._heartbeat, self._tidying, self._roster_checks):
            if loop.running:
                loop.stop()
        for peer in self.peers.values():
            peer.calls.end_all()

    def add(self, name: str, trust: Trust, from_now: bool = False) -> Peer:
        """
        Raises `Unlinkable` or `StorageFault`.

        With ``from_now``, a new peer is sent nothing that has been said so far.
        """
        replica = self.replica
        if why := clash(name, [replica.name, *self.peers]):
            raise Unlinkable(why)
        if len(self.peers) >= MAX_PEERS:
            raise Unlinkable(f"a server has {MAX_PEERS} peers at most")
        progress, now = replica.progress.get(name), replica.running.seconds()
        if progress is None:
            start = replica.log.position if from_now else replica.outgoing.start_for_newcomer()
            progress = Progress(name, start, now, since=start)
            replica.progress.put(progress)
        elif progress.heard_at > now:  # An earlier release stored the date.
            progress = replace(progress, heard_at=now)
            replica.progress.put(progress)
        peer = self.peers[fold(name)] = Peer(replica, trust, progress, self._news, self._neighbours)
        replica.network.peers.add(fold(name))
        if trust == "own":
            replica.owners.accept_from(name)
        self._share_tasks()
        return peer

    def remove(self, peer: Peer, reason: str) -> None:
        """Its carrier has let go of it. What is stored of it stays until `forget_former_peers`."""
        peer.lose(reason)
        del self.peers[fold(peer.name)]
        self.replica.network.peers.discard(fold(peer.name))
        self.replica.owners.stop_accepting_from(peer.name)
        self._share_tasks()

    def pulse(self) -> None:
        """Send each peer a pulse now, as something that a pulse tells has changed."""
        for peer in self.peers.values():
            peer.pulse()

    def is_away(self, server: str) -> bool:
        peer = self.peers.get(fold(server))
        return not (peer and peer.intake.in_step)

    def is_own(self, server: str) -> bool:
        peer = self.peers.get(fold(server))
        return peer is not None and peer.trust == "own"

    def sends_records(self, server: str) -> bool:
        """Whether that server's steps and diffs come here, as each gives the other `own` trust."""
        progress = self.replica.progress.get(server)
        return self.is_own(server) and progress is not None and progress.gives_own

    def partners(self) -> list[str]:
        """The peers with which tasks are shared: each gives the other `own` trust."""
        return [peer.name for peer in self.peers.values() if peer.is_partner]

    def shares(self, channel: Channel, server: str) -> bool:
        peer, reach = self.peers.get(fold(server)), reach_of(self.replica.network, channel.name)
        return peer is not None and reach.includes(peer.name, peer.trust)

    def report(self, subject: str, problem: str | None) -> bool:
        """Keep, or with None withdraw, a problem for `culture link list`. True if it is new."""
        earlier = self.problems.pop(subject, None)
        if problem is not None and len(self.problems) < _MAX_PROBLEMS:
            self.problems[subject] = problem
        return earlier != self.problems.get(subject)

    def vet_join(self, member: Member, join: Joined) -> Joined:
        """A channel may look abandoned only because its members are across a split."""
        if join.takeover:
            reach = reach_of(self.replica.network, join.target)
            for peer in self.peers.values():
                if reach.includes(peer.name, peer.trust) and not peer.intake.in_step:
                    text = f"It is invite-only, and may be in use on {peer.name}, which is away"
                    raise Refusal(n.ERR_INVITEONLYCHAN, join.target, text=text)
        return join

    def forget_former_peers(self) -> None:
        """Or a message to one of their accounts would be taken, and never sent."""
        replica = self.replica
        replica.owners.forget_the_rest()
        replica.work_intake.forget_former_peers(self.peers)
        replica.file_intake.forget_former_peers(self.peers)
        for server in replica.accounts.servers() - self.peers.keys():
            replica.accounts.replace(server, {})
        for progress in replica.progress.all():
            if fold(progress.name) not in self.peers:
                replica.progress.remove(progress.name)
                replica.lineage.forget_absent_guests(progress.name)
        for channel in list(replica.network.channels.values()):
            for identity in list(channel.settings.regulars):
                if (server := home_of(identity)) and server not in self.peers:
                    replica.log.announce(
                        SeatChanged(server, identity, {}, channel.name, origin=server)
                    )

    def _record(self, event: Event) -> None:
        lineage, own = self.replica.lineage, event.origin == self.replica.name
        if own and isinstance(event, Joined):
            lineage.found(event)
        lineage.follow_guests(event)
        stamp = lineage.record(event)
        if not (own and self._active) or isinstance(event, SeatChanged):
            return
        if offer := self._sharing.offer(event, stamp):
            self.replica.outgoing.add(event, offer)
            self._wake_feeds()

    def _share_tasks(self) -> None:
        """A peer's channel goes to that peer alone, since trust is not passed on."""
        partners = list(map(fold, self.partners()))
        channels = {tasks_channel(name): [name] for name in partners}
        self.replica.network.task_channels = {tasks_channel(self.replica.name): partners} | channels

    def _wake_feeds(self) -> None:
        for peer in self.peers.values():
            peer.feed.wake()

    def _check_roster(self) -> None:
        if self.replica.work_offers.roster_has_changed():
            for peer in self.peers.values():
                peer.feed.restate(work=True)

    def _pass_on(self, event: Event) -> None:
        if not event.position and event.origin == self.replica.name:
            with suppress(StorageFault):
                if offer := self._sharing.offer(event):
                    for peer in self.peers.values():
                        peer.pass_on(event, offer)

    def _mend(self, event: Event) -> None:
        """Send the state again after a change that the event alone does not carry everywhere."""
        changes = mode_changes(event)
        affected = [each.identity for each in changes if each.mode in PREFIXES] or [leaver(event)]
        concerns_ours = not all(map(home_of, affected))
        # A peer changed a seat of ours, and what we last said of it may be on its way.
        crossed = concerns_ours and (
            event.origin != self.replica.name or isinstance(event, SeatChanged)
        )
        # The one who closed it may not reach the others before our own members speak there.
        channel = self.replica.network.channel_named(event.target)
        closed = bars(event, channel) and event.origin != self.replica.name
        reach = reach_of(self.replica.network, event.target)
        # In a tasks channel, all the comings and goings cross but for a KICK.
        named = reach.named if reach.everyone or isinstance(event, Kicked) else []
        for key, peer in self.peers.items():
            if any(change.mode in LOCAL_MODES for change in changes):
                peer.resynchronise()
            elif crossed or closed or (concerns_ours and key in named and not changes):
                peer.feed.restate()

    def _neighbours(self) -> list[str]:
        return [peer.name for peer in self.peers.values() if peer.up and peer.trust != "restricted"]

    def _news(self, what: str, peer: Peer) -> None:
        if what == "trust":
            self._share_tasks()
            return
        about = {"peer": peer.name, **({"reason": peer.reason} if what == "unlink" else {})}
        news = CustomEvent(self.replica.name, SYSTEM, {}, type=f"server.{what}", data=about)
        self.replica.log.announce(news)
        for observer in self.on_loss if what == "unlink" else ():
            observer(peer)
        for other in self.peers.values() if what != "gap" else ():
            if other is not peer:
                other.pulse()  # Its list of our links has changed.

    def _tick(self) -> None:
        for peer in list(self.peers.values()):
            peer.tick()

    def _tidy(self) -> None:
        with suppress(StorageFault):
            self.replica.running.save()
            self.replica.outgoing.prune()
            self.replica.lineage.sweep()
