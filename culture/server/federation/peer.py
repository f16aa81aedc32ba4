"""One linked server: whether it is there, and the two streams between it and this one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger

from culture.config.mesh import Trust
from culture.net.clock import wall_time
from culture.server.core.events import Event
from culture.server.federation.files.fetcher import FileFetcher
from culture.server.federation.files.offers import FileOffers
from culture.server.federation.progress import Progress
from culture.server.federation.receiving.channel_gate import ChannelGate
from culture.server.federation.receiving.gate import Gate
from culture.server.federation.receiving.intake import Intake
from culture.server.federation.replica import PATIENCE, Replica
from culture.server.federation.sending.feed import Feed
from culture.server.federation.sending.sharing import Offer
from culture.server.federation.wire.checks import require
from culture.server.federation.wire.frames import (
    Answer,
    Batch,
    Call,
    Chunk,
    Frame,
    Heartbeat,
    Passing,
    Pipe,
    Want,
    decode,
    encode,
)
from culture.server.federation.work.calls import NOT_SENT, CallFailed, IncomingCalls, OutgoingCalls
from culture.server.store.rows import milliseconds
from culture.sqlite import StorageFault

# Acknowledgements wait this part of a heartbeat, so that one does for many batches.
_ACKNOWLEDGING = 0.1
_HEARD_AT_PRECISION = 3600
_log = Logger()


class Peer:
    def __init__(
        self,
        replica: Replica,
        trust: Trust,
        progress: Progress,
        news: Callable[[str, "Peer"], None],
        neighbours: Callable[[], list[str]],
    ) -> None:
        """
        ``news`` is told "link", "unlink" or "gap", and "trust" when `is_partner` changes.

        ``neighbours`` are the peers that are up.
        """
        self.name, self.trust = progress.name, trust
        self.up = False
        self.reason = "it has not been heard from"
        self.links: list[str] = []
        self.gap_at = progress.gap_at
        self.is_partner = trust == "own" and progress.gives_own
        self._replica = replica
        self._news = news
        self._neighbours = neighbours
        r = replica
        self.channels = ChannelGate(r.name, progress.name, trust, r.network, r.lineage, r.limits)
        gate = Gate(
            progress.name, trust, r.network, r.log, r.state, self.channels, r.redactions, r.limits
        )
        self.feed = Feed(replica, trust, progress)
        self.intake = Intake(replica, gate, trust, progress)
        self.calls = OutgoingCalls(r.clock, progress.name, self._signal, lambda: self.intake.have)
        self._called = IncomingCalls(r.name, progress.name, r.outgoing, r.procedures, self._signal)
        self._fetcher = FileFetcher(replica, progress.name, self._signal)
        self._files = FileOffers(replica, self.feed, self._signal)
        self._pipe: Pipe | None = None
        self._run = ""
        self._heard, self._noted = replica.clock.seconds(), progress.heard_at
        self._stuck_since: float | None = None
        self._pulse: IDelayedCall | None = None

    def attach(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self.hear()
        self.pulse()
        self.feed.attach(pipe)
        if self.up:
            self._fetcher.start()

    def detach(self) -> None:
        """It stays up until it is lost or falls silent, as a carrier may be back at once."""
        self._pipe = None
        self.feed.attach(None)
        self._fetcher.stop()
        self._cancel_pulse()

    def hear(self) -> None:
        self._heard = self._replica.clock.seconds()

    def lose(self, reason: str) -> None:
        self.reason = reason
        was_up, self.up, self.links = self.up, False, []
        self.calls.end_all()
        self._fetcher.stop()
        if was_up or self.intake.in_step:  # Its state can come before its first pulse.
            self.intake.split(f"{self._replica.name} {self.name}")
        if was_up:
            _log.warn("Lost the link to {peer}: {reason}", peer=self.name, reason=reason)
            self._news("unlink", self)

    def received(self, data: bytes) -> None:
        ticket = self.intake.ticket
        try:
            with self.intake.refusals():
                match decode(data):
                    case Heartbeat() as pulse:
                        self._pulsed(pulse)
                    case Batch() as batch:
                        self._take(batch)
                    case Passing(event) if self.intake.in_step:
                        self.intake.pass_on(event)
                    case Call() as call:
                        require(self.trust == "own", "only an `own` peer may call")
                        self._called.take(call)
                    case Answer() as answer:
                        self.calls.answered(answer)
                    case Want() as want if self._pipe is not None:
                        most = self._pipe.largest_signal // 2  # Base64 makes it a third longer.
                        self._files.take(replace(want, length=min(want.length, most)))
                    case Chunk() as chunk:
                        self._fetcher.take(chunk)
        except StorageFault:
            # The log has said why. Asking at the next heartbeat, not now, keeps this from spinning.
            self.intake.ask_again()
        else:
            if self.intake.ticket != ticket:
                self.pulse()

    def pass_on(self, event: Event, offer: Offer) -> None:
        packed = offer.pack(event, self._replica.name, self.name, self.trust)
        if packed and self.up:
            self._signal(Passing(packed))

    def call(self, name: str, arguments: dict[str, Any]) -> Deferred[dict[str, Any]]:
        """Have it carry out one of its procedures. Raises, or fails with, `CallFailed`."""
        if not (self.up and self._pipe):
            why = f"The link to {self.name} is down, so nothing was done; try again when it is back"
            raise CallFailed(NOT_SENT, why)
        return self.calls.call(self._run, name, arguments)

    def resynchronise(self) -> None:
        self.feed.restate(work=True)
        self.intake.ask_again()
        self.pulse()

    def tick(self) -> None:
        """Once each heartbeat."""
        patience = PATIENCE * self._replica.heartbeat
        if self._replica.clock.seconds() - self._heard > patience:
            reason = f"it has been silent for {patience:g} seconds"
            if self._pipe is not None:
                self._pipe.give_up(reason)
            if self.up or self.intake.in_step:
                self.lose(reason)
        self.pulse()
        self.feed.wake()
        self._fetcher.tick()

    def pulse(self, leaving: bool = False) -> None:
        self._cancel_pulse()
        outgoing, intake = self._replica.outgoing, self.intake
        links = self._neighbours() if self.trust != "restricted" else []
        with suppress(StorageFault):
            owners = self._replica.owners.ours(self.trust)
            progress = outgoing.run, outgoing.head(), intake.have, intake.ticket
            version = self._replica.lineage.version
            pulse = Heartbeat(
                *progress,
                links,
                leaving,
                owners,
                takes_work=True,
                version=version,
                gives_own=self.trust == "own",
            )
            self._signal(pulse)

    def status(self) -> dict[str, Any]:
        events, seconds = self._replica.outgoing.lag(self.feed.acknowledged)
        return {
            "name": self.name,
            "trust": self.trust,
            "state": "down" if not self.up else "up" if self.intake.in_step else "catching up",
            "reason": None if self.up else self.reason,
            "lag_events": events,
            "lag_seconds": round(seconds, 1),
            "members": self._replica.network.census[self.name],
            "refused": self.intake.refused,
            "gap_at": self.gap_at,
        }

    def _signal(self, frame: Frame) -> None:
        if self._pipe is not None:
            self._pipe.signal(encode(frame))

    def _pulsed(self, pulse: Heartbeat) -> None:
        if pulse.leaving:
            self.lose("it was stopped")
            return
        self.hear()
        is_new, self._run, self.links = pulse.run != self._run, pulse.run, pulse.links
        if not self.up:
            self.up = is_new = True
            _log.info("Linked to {peer}", peer=self.name)
            self._news("link", self)
        if is_new:
            self.pulse()
            self._fetcher.start()
        self._watch_progress(pulse)
        self.feed.pulsed(pulse)
        if self.is_partner != (self.trust == "own" and pulse.gives_own):
            self.is_partner = not self.is_partner
            self._news("trust", self)
            self.resynchronise()
        self._replica.owners.take(self.name, pulse.run, pulse.owners)
        # A peer that tells of no version is of a release whose versions are the time.
        time = milliseconds(wall_time(self._replica.clock))
        self._replica.lineage.hear_of(time if pulse.version is None else pulse.version)
        if (now := self._replica.running.seconds()) - self._noted > _HEARD_AT_PRECISION:
            self._replica.progress.update(self.name, heard_at=now)
            self._noted = now

    def _watch_progress(self, pulse: Heartbeat) -> None:
        """When the last batch is lost, there is none after it to show that."""
        have, now = self.intake.have, self._heard
        if self.intake.answered and have and have.run == pulse.run and have.position >= pulse.head:
            self._stuck_since = None
        elif self._stuck_since is None:
            self._stuck_since = now
        elif now - self._stuck_since >= PATIENCE * self._replica.heartbeat:
            self._stuck_since = None
            self.intake.ask_again()

    def _take(self, batch: Batch) -> None:
        # Even one that is out of date shows that the carrier's queue moves. Asking again would
        # only put more behind it.
        self._stuck_since = None
        before = self.intake.have
        if not self.intake.take(batch):
            return
        self.calls.end_those_caught_up()
        self._fetcher.wake()
        if self._pulse is None and self._pipe is not None:
            delay = _ACKNOWLEDGING * self._replica.heartbeat
            self._pulse = self._replica.clock.callLater(delay, self.pulse)
        if batch.gap and self.intake.have != before:
            self.gap_at = wall_time(self._replica.clock)
            _log.warn("{peer} pruned some events before it could send them", peer=self.name)
            self._news("gap", self)
            self._replica.progress.update(self.name, gap_at=self.gap_at)

    def _cancel_pulse(self) -> None:
        if self._pulse is not None and self._pulse.active():
            self._pulse.cancel()
        self._pulse = None
