"""Sending a peer this server's log, a page at a time, and then how things stand."""

from dataclasses import replace

from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger

from culture.config.mesh import Trust
from culture.protocol.names import fold
from culture.server.core.events import Event
from culture.server.federation.progress import Progress
from culture.server.federation.replica import Replica
from culture.server.federation.sending.sharing import is_partner
from culture.server.federation.wire.frames import Batch, Cursor, Heartbeat, Pipe, encode
from culture.server.federation.wire.parcels import abridged
from culture.sqlite import StorageFault

_log = Logger()


class Feed:
    def __init__(self, replica: Replica, trust: Trust, progress: Progress) -> None:
        self.acknowledged = progress.acknowledged
        self._confirmed = progress.confirmed
        self._since = min(progress.since, progress.acknowledged)
        self._replica = replica
        self._progress = progress
        self._peer = progress.name
        self._trust = trust
        self._pipe: Pipe | None = None
        self._waiting_for: Pipe | None = None
        self._next: IDelayedCall | None = None
        self._owes_work = False
        self._rewind("")

    def attach(self, pipe: Pipe | None) -> None:
        """It starts unasked, since a carrier may keep frames for a peer that is away."""
        self._pipe = pipe
        self._rewind("")
        if pipe is None and self._next is not None:
            self._next.cancel()
            self._next = None

    def pulsed(self, pulse: Heartbeat) -> None:
        """Raises `StorageFault`."""
        replica, changed = self._replica, pulse.have != self._confirmed
        if changed:
            position = replica.outgoing.locate(pulse.have) if pulse.have else None
            self._note_anomaly(pulse.have, position)
            self.acknowledged = self.acknowledged if position is None else position
            self._confirmed = pulse.have
            # One that is linked again goes on from where it was.
            self._since = min(self._since, self.acknowledged)
        if pulse.ticket != self._ticket:
            self._rewind(pulse.ticket)
        if changed:
            replica.progress.update(
                self._peer, acknowledged=self.acknowledged, confirmed=pulse.have
            )
        if pulse.gives_own != self._progress.gives_own:
            replica.progress.update(self._peer, gives_own=pulse.gives_own)
            self._progress = replace(self._progress, gives_own=pulse.gives_own)
        if pulse.takes_work != self._progress.takes_work:
            replica.progress.update(self._peer, takes_work=pulse.takes_work)
            self._progress = replace(self._progress, takes_work=pulse.takes_work)
            self.restate(work=True)

    def restate(self, work: bool = False) -> None:
        """What the peer may see has changed in a way that the log alone does not tell it."""
        self._owes_defences = self._owes_state = True
        self._owes_work |= work
        self.wake()

    def shares(self, event: Event) -> bool:
        """Whether a stored message is one of those that the peer is sent."""
        offer = self._replica.outgoing.offer_at(event.position)
        if offer is None or event.position <= self._since or self._is_withheld(event):
            return False
        return offer.reach.includes(self._peer, self._trust)

    def wake(self) -> None:
        if self._next is None and self._pipe not in (None, self._waiting_for):
            self._next = self._replica.clock.callLater(0, self._send)

    def _rewind(self, ticket: str) -> None:
        self._ticket, self._sent, self._position = ticket, self._confirmed, self.acknowledged
        self.restate(work=True)

    def _note_anomaly(self, have: Cursor | None, position: int | None) -> None:
        if have is not None and position != have.position:
            what = "This server was restored or wiped: {peer} has more of its log than it has"
        elif self._confirmed and (position is None or position < self.acknowledged):
            what = "{peer} was restored or wiped: it has less of this server's log than it had"
        else:
            return
        _log.warn(what, peer=self._peer)

    def _send(self) -> None:
        self._next = None
        try:
            batch = self._batch()
        except StorageFault as fault:  # The next heartbeat wakes it.
            _log.warn("Cannot read the log for {peer}: {fault}", peer=self._peer, fault=fault)
            return
        if batch is not None and (pipe := self._pipe) is not None:
            self._sent, self._position = batch.upto, batch.upto.position
            self._waiting_for = pipe
            pipe.send(encode(batch)).addCallback(lambda _: self._has_room(pipe))

    def _has_room(self, pipe: Pipe) -> None:
        if self._waiting_for is pipe:
            self._waiting_for = None
            self.wake()

    def _is_withheld(self, event: Event) -> bool:
        """What is said of tasks is not sent once the link is lowered, even if it was waiting."""
        sharers = self._replica.network.task_channels.get(fold(event.target))
        return sharers is not None and fold(self._peer) not in sharers

    def _batch(self) -> Batch | None:
        replica, audience = self._replica, (self._peer, self._trust)
        page = replica.outgoing.page(self._position)
        upto, owners = Cursor(replica.outgoing.run, page.last), replica.owners.ours(self._trust)
        has_tasks = is_partner(replica.network, self._peer) and replica.tasks().is_in_use()
        batch = Batch(self._sent, upto, self._ticket, owners=owners, has_tasks=has_tasks)
        if page.last > self._position:
            state = replica.state.defences(*audience) if self._owes_defences else []
            self._owes_defences = False
            offers = [each for each in page.offers if not self._is_withheld(each[0])]
            offered = (offer.pack(event, replica.name, *audience) for event, offer in offers)
            if self._progress.takes_work:
                self._owes_work |= page.gap
                self._owes_state |= page.gap
                work = replica.work_offers.changes(self._progress, self._trust, page)
                batch = replace(batch, work=work)
            events = list(abridged(filter(None, offered)))
            return replace(batch, events=events, gap=page.gap, state=state)
        if not (self._owes_state and self._ticket):
            return None
        batch = replace(batch, state=replica.state.whole(*audience), whole=True)
        if self._trust != "restricted":
            accounts, withheld = replica.state.accounts(), replica.state.withheld_rooms()
            batch = replace(batch, accounts=accounts, withheld=withheld)
        if self._owes_work and self._progress.takes_work:
            batch = replace(batch, work=replica.work_offers.whole(self._progress, self._trust))
        self._owes_defences = self._owes_state = self._owes_work = False
        return batch
