"""Taking a peer's log into ours: each event once, in order, with the cursor in its transaction."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from twisted.logger import Logger

from culture.config.mesh import Trust
from culture.protocol.names import fold
from culture.server.core.allowance import Allowance
from culture.server.core.events import (
    Chat,
    CustomEvent,
    Event,
    LoggedIn,
    Login,
    MessageRedacted,
    Tagmsg,
    TextMessage,
)
from culture.server.federation.progress import Progress
from culture.server.federation.receiving.gate import Gate
from culture.server.federation.replica import Replica
from culture.server.federation.sending.sharing import is_partner
from culture.server.federation.wire.checks import Malformed, require
from culture.server.federation.wire.frames import Batch, Cursor, Work
from culture.server.federation.wire.names import home_of, speaks_for
from culture.server.federation.wire.parcels import Parcel, Unpacker
from culture.server.federation.wire.shapes import SHAPE_OF
from culture.server.federation.work.task_rows import unpack_copy
from culture.server.store.codec import KINDS
from culture.server.store.rows import key_of

_log = Logger()


class Intake:
    """Its methods may raise `StorageFault`, and then the cursor says what was taken."""

    def __init__(self, replica: Replica, gate: Gate, trust: Trust, progress: Progress) -> None:
        self.have = progress.have
        self.refused = 0
        # Whether the peer's members are known, so that its comings and goings can be followed.
        self.in_step = False
        self._replica = replica
        self._gate = gate
        self._trust = trust
        self._peer = progress.name
        self._warnings = Allowance(20, 1 / 60, replica.clock.seconds())
        self.ask_again()

    def ask_again(self) -> None:
        """Have the next pulse ask for all that follows the cursor, and then for the state."""
        self.ticket = secrets.token_hex(8)
        self.answered = False

    def take(self, batch: Batch) -> bool:
        """Whether it was next in line."""
        if not self._follows(batch.after):
            if batch.ticket == self.ticket:  # One went missing. Older tickets' are just late.
                self.ask_again()
            return False
        same_run = self.have is not None and self.have.run == batch.upto.run
        known = self.have.position if self.have and same_run else 0
        if batch.upto.position < known:
            return False
        self.in_step &= same_run
        # First, so that no message is judged by owners older than itself.
        self._replica.owners.take(self._peer, batch.upto.run, batch.owners)
        if batch.has_tasks and self._is_partner:
            self._replica.tasks().open_channel(self._peer)
        if not batch.whole:
            self._restate(self._unpack(batch.state))
        if batch.work is not None and self._trust == "own":
            # Before the cursor moves, since no state makes up for a record that was lost.
            self._replica.work_intake.take_records(self._peer, batch.work, self.refusals)
        self._replay([each for each in self._unpack(batch.events) if each.position > known], batch)
        if batch.whole and batch.ticket == self.ticket:
            self._take_whole(batch)
        elif not batch.whole:
            self._take_work(batch)
        if self._gate.channels.lacks_a_channel and self.answered and not batch.whole:
            self.ask_again()
        self._gate.channels.lacks_a_channel = False
        return True

    def pass_on(self, packed: Any) -> None:
        for parcel in self._unpack([packed]):
            with self.refusals():
                require(isinstance(parcel.event, Tagmsg), "only tags may pass unstored")
                for event in self._gate.admit(parcel):
                    self._replica.log.relay(event)

    def split(self, reason: str) -> None:
        self.in_step = False
        self.ask_again()
        for event in self._gate.departures([], reason):
            self._replica.log.announce(event)

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """What is malformed is passed over, so that it cannot hold up what follows."""
        try:
            yield
        except Malformed as fault:
            self.refused += 1
            if not self._warnings.wait(self._replica.clock.seconds()):
                self._warnings.spend()
                _log.warn("Refused from {peer}: {fault}", peer=self._peer, fault=fault)

    @property
    def _is_partner(self) -> bool:
        return is_partner(self._replica.network, self._peer)

    def _follows(self, after: Cursor | None) -> bool:
        if after is None or self.have is None:
            return after == self.have
        return after.run == self.have.run and after.position <= self.have.position

    def _unpack(self, packed: Iterable[Any]) -> list[Parcel]:
        parcels, unpacker = [], Unpacker(self._peer, self._replica.name, self._is_partner)
        for each in packed:
            with self.refusals():
                parcels.append(unpacker.unpack(each))
        return parcels

    def _replay(self, parcels: list[Parcel], batch: Batch) -> None:
        """Chat changes nothing that the gate looks at, so a run of it shares one transaction."""
        pending: list[Event] = []
        seen: set[object] = set()
        for parcel in parcels:
            event = parcel.event
            if (SHAPE_OF[type(event)].fleeting and not self.in_step) or self._is_known(event, seen):
                continue
            cursor = Cursor(batch.upto.run, min(parcel.position, batch.upto.position))
            if not isinstance(event, Chat) and pending:
                self._commit(pending, cursor._replace(position=cursor.position - 1))
                pending = []
            with self.refusals():
                pending += [self._with_files(each, parcel) for each in self._gate.admit(parcel)]
            # Whether the next message may carry a file can depend on this one.
            if (not isinstance(event, Chat) or parcel.files) and pending:
                self._commit(pending, cursor)
                pending = []
        self._commit(pending, batch.upto)

    def _with_files(self, event: Event, parcel: Parcel) -> Event:
        if not isinstance(event, TextMessage):
            return event
        message = self._replica.file_intake.attach(event, parcel.files, self._trust, self.refusals)
        if message.text == event.text:
            return message
        return self._gate.cut_again(replace(message, joins=()))

    def _is_known(self, event: Event, seen: set[object]) -> bool:
        """A restored server sends again what it cannot know that we have."""
        log, key = self._replica.log, key_of(event)
        names = {event.msgid, (event.author, key)} if key else {event.msgid}
        repeated = not seen.isdisjoint(names)
        seen |= names
        return bool(
            repeated or log.find(event.msgid) or (key and log.find_keyed(event.author, key))
        )

    def _commit(self, events: list[Event], cursor: Cursor) -> None:
        advance = partial(self._replica.progress.update, self._peer, have=cursor)
        if events:
            self._adopt(events, advance)
        elif cursor != self.have:
            advance()
        self.have = cursor

    def _adopt(self, events: list[Event], also: Callable[[], None] | None = None) -> None:
        def alongside(stamped: list[Event]) -> None:
            for event in stamped:
                self._learn_account(event)
            if also is not None:
                also()

        self._replica.log.commit_all(events, alongside)

    def _learn_account(self, event: Event) -> None:
        if isinstance(event, Login) or event.recipient is not None:
            name = (isinstance(event, Login) and event.account) or event.tags.get("account")
            identity = event.identity if isinstance(event, LoggedIn) else event.author
            if name is not None:
                self._replica.accounts.learn(self._peer, name, identity)

    def _restate(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            with self.refusals():
                require(
                    _is_state(parcel.event), f"{KINDS[type(parcel.event)]} is no part of a state"
                )
                if events := self._gate.admit(parcel):
                    self._adopt(events)

    def _take_whole(self, batch: Batch) -> None:
        parcels = self._unpack(batch.state)
        for event in self._gate.departures(parcels, f"Left while {self._peer} was away"):
            self._adopt([event])
        self._restate(parcels)
        with self.refusals():
            for event in self._gate.vacancies(parcels):
                self._adopt([event])
        self._replica.lineage.forget_absent_guests(self._peer)
        self._replica.state.forget_rooms(self._peer, set(batch.withheld))
        if batch.accounts is not None:
            own = {
                name: identity
                for name, identity in batch.accounts.items()
                if speaks_for(self._peer, name) and home_of(identity) == fold(self._peer)
            }
            self._replica.accounts.replace(self._peer, own)
            self._replica.work_intake.keep_only(self._peer, set(own.values()))
        self._take_work(batch)
        self.in_step = self.answered = True

    def _take_work(self, batch: Batch) -> None:
        """After the batch's messages, by which it is judged who may read each request."""
        if batch.work is not None:
            self._replica.work_intake.take(self._peer, self._trust, batch.work, self.refusals)
            if self._is_partner:
                self._take_tasks(batch.work)

    def _take_tasks(self, work: Work) -> None:
        copies, whole = [], work.since is not None
        for packed in work.tasks:
            with self.refusals():
                copies.append(unpack_copy(self._peer, packed))
        if copies or whole:
            self._replica.tasks().take(self._peer, copies, whole=whole)


def _is_state(event: Event) -> bool:
    return not event.msgid and not isinstance(event, Chat | MessageRedacted | CustomEvent)
