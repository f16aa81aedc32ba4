"""The event log: stamp, commit, and only then publish."""

import secrets
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.net.clock import wall_time
from culture.protocol.extensions import PRIVATE
from culture.protocol.names import fold
from culture.protocol.numerics import STORAGE_UNAVAILABLE
from culture.server.core.events import Chat, Event
from culture.server.core.fanout import Post, Shortening, deliver, runs, unshortened
from culture.server.core.network import Network
from culture.server.core.periods import period_at_origin
from culture.server.core.replies import Fail, Reply
from culture.server.store import rows
from culture.server.store.arrivals import last_arrival, note_setback
from culture.server.store.database import Database
from culture.sqlite import StorageFault

E = TypeVar("E", bound=Event)
C = TypeVar("C", bound=Chat)
Classes = type[E] | tuple[type[E], ...]
# Is given a posted message with its stamp, once it is published, or None if it was not stored.
Receipt = Callable[[Chat | None], None]

_MAX_WAITING = 4096
_MAX_OWED = 10000
_log = Logger()


def unavailable(command: str, fault: StorageFault, *context: str) -> Fail:
    return Fail(command, STORAGE_UNAVAILABLE, *context, text=f"Not done; try again later: {fault}")


class _Subscribers(dict[type[Event], list[Callable[[Any], None]]]):
    """For each class of event, those that subscribed to it or to a base class, oldest first."""

    def __init__(self) -> None:
        self._all: list[tuple[Classes[Event], Callable[[Any], None]]] = []

    def add(self, classes: Classes[E], subscriber: Callable[[E], None]) -> None:
        self._all.append((classes, subscriber))
        self.clear()

    def __missing__(self, wanted: type[Event]) -> list[Callable[[Any], None]]:
        self[wanted] = [each for classes, each in self._all if issubclass(wanted, classes)]
        return self[wanted]


class EventLog:
    def __init__(
        self, clock: IReactorTime, database: Database, network: Network, origin: str
    ) -> None:
        self._clock = clock
        self._database = database
        self._network = network
        self._origin = origin
        self.shortened: Shortening = unshortened
        self._projections = _Subscribers()
        self._listeners = _Subscribers()
        self._anticipators = _Subscribers()
        self._waiting: list[Chat] = []
        self._causes: list[Reply | None] = []  # One for each that is waiting.
        self._receipts: dict[int, Receipt] = {}  # By index in those lists.
        self._end_of_turn: IDelayedCall | None = None
        self._owed: deque[Event] = deque(maxlen=_MAX_OWED)
        self._unpublished: deque[list[Post]] = deque()
        self._faulty = False
        # Random for each run, so that a wiped or restored server repeats no msgid.
        run = secrets.token_hex(8)
        self._msgids = (f"{run}{number:08x}.{fold(origin)}" for number in count())
        self.position = self._number("SELECT seq FROM sqlite_sequence WHERE name = 'events'")
        self._sequence = self._number("SELECT sequence FROM origins WHERE origin = ?", origin)
        self._arrived = last_arrival(database.query)

    def project(self, classes: Classes[E], projection: Callable[[E], None]) -> None:
        """Have ``projection`` write to the database in the transaction that stores each event."""
        self._projections.add(classes, projection)

    def listen(self, classes: Classes[E], listener: Callable[[E], None]) -> None:
        """Call ``listener`` with each event, once it is delivered and applied."""
        self._listeners.add(classes, listener)

    def anticipate(self, classes: Classes[E], listener: Callable[[E], None]) -> None:
        """Like `listen`, but while the network is still as it was before the event."""
        self._anticipators.add(classes, listener)

    def post(
        self, message: Chat, cause: Reply | None = None, receipt: Receipt | None = None
    ) -> None:
        """Commit a message with the others of this reactor turn. A fault is told to ``cause``."""
        if receipt is not None:
            self._receipts[len(self._waiting)] = receipt
        self._waiting.append(message)
        self._causes.append(cause)
        if len(self._waiting) >= _MAX_WAITING:
            self.flush()
        elif self._end_of_turn is None:
            self._end_of_turn = self._clock.callLater(0, self.flush)

    def commit(self, event: E, cause: Reply | None = None) -> E:
        """Commit and publish now, or raise `StorageFault` with nothing changed."""
        self.flush()
        now = self._now()
        [event] = self._stamp([event], now)
        self._store([event], now)
        self._publish([(event, cause)])
        return event

    def commit_all(
        self, events: Sequence[E], alongside: Callable[[list[E]], None] | None = None
    ) -> None:
        """Like `commit`, in one transaction. ``alongside`` shares it, and is given the stamps."""
        self.flush()
        now = self._now()
        stamped = self._stamp(events, now)
        self._store(stamped, now, partial(alongside, stamped) if alongside else None)
        self._publish([(event, None) for event in stamped])

    def announce(self, event: E, cause: Reply | None = None) -> E:
        """Like `commit`, for what cannot be refused, such as a QUIT. After a fault it is owed."""
        self.flush()
        now = self._now()
        [event] = self._stamp([event], now)
        try:
            self._store([event], now)
        except StorageFault:
            self._owed.append(event)
            self._move_past([event])
        self._publish([(event, cause)])
        return event

    def relay(self, event: Event, cause: Reply | None = None) -> None:
        """Publish what is of no use a moment later, such as typing, and do not store it."""
        self.flush()
        [event] = self._stamp([event], self._now())
        self._publish([(replace(event, position=0, sequence=0), cause)])

    def flush(self) -> None:
        if not self._waiting:
            return
        messages, causes, receipts = self._waiting, self._causes, self._receipts
        self._waiting, self._causes, self._receipts = [], [], {}
        if self._end_of_turn is not None and self._end_of_turn.active():
            self._end_of_turn.cancel()
        self._end_of_turn = None
        now = self._now()
        messages = self._stamp(messages, now)
        try:
            self._store(messages, now)
        except StorageFault as fault:
            for message, cause in zip(messages, causes, strict=True):
                if cause is not None:
                    unavailable(message.verb, fault, message.target).send(cause)
            for receipt in receipts.values():
                receipt(None)
        else:
            self._publish(list(zip(messages, causes, strict=True)))
            for index, receipt in receipts.items():
                receipt(messages[index])

    async def end_of_turn(self) -> None:
        """Wait for the commit of all that arrives in this reactor turn, from any client."""
        await deferLater(self._clock, 0)
        self.flush()

    def settle(self) -> None:
        """Store whatever is waiting or owed, if that can be done."""
        self.flush()
        if self._owed:
            with suppress(StorageFault):
                self._store([], self._now())

    def find(self, msgid: str) -> Event | None:
        found = self._database.query(f"{rows.SELECT} WHERE msgid = ?", msgid)
        return rows.from_row(found[0]) if found else None

    def find_keyed(self, author: str, key: str) -> Event | None:
        found = self._database.query(f"{rows.SELECT} WHERE author = ? AND key = ?", author, key)
        return rows.from_row(found[0]) if found else None

    def _number(self, sql: str, *arguments: object) -> int:
        found = self._database.query(sql, *arguments)
        return int(found[0][0]) if found else 0

    def _now(self) -> int:
        return rows.milliseconds(wall_time(self._clock))

    def _stamp(self, events: Sequence[E], now: int) -> list[E]:
        """Copies that have their places in the log, if they are the next to be stored."""
        stamped = []
        sequences = count(self._sequence + 1)
        for position, event in enumerate(events, self.position + 1):
            if event.origin in ("", self._origin):
                stamp = self._origin, next(sequences), now / 1000, next(self._msgids)
            elif event.msgid:
                stamp = event.origin, event.sequence, event.time, event.msgid
            else:  # Made up here, to bring a linked server's part up to date.
                stamp = event.origin, event.sequence, event.time or now / 1000, next(self._msgids)
            event = event.stamped(*stamp, position)
            if isinstance(event, Chat) and event.recipient is None:
                event = self._with_period(event)
            stamped.append(event)
        return stamped

    def _with_period(self, message: C) -> C:
        channel = self._network.channel_named(message.target)
        period = channel.settings.period if channel else ""
        if period and message.origin == self._origin:
            # For linked servers, on which the channel may be open.
            return replace(message, tags={**message.tags, PRIVATE: period}, period=period)
        period = period or period_at_origin(message)
        return message if period == message.period else replace(message, period=period)

    def _move_past(self, events: Sequence[Event]) -> None:
        self.position, self._sequence = events[-1].position, self._last_sequence(events)

    def _last_sequence(self, events: Sequence[Event]) -> int:
        own = (event.sequence for event in reversed(events) if event.origin == self._origin)
        return next(own, self._sequence)

    def _store(
        self, events: Sequence[Event], now: int, alongside: Callable[[], None] | None = None
    ) -> None:
        events = [*self._owed, *events]
        try:
            with self._database.transaction():
                self._database.insert("events", [rows.to_row(e, now) for e in events])
                if now < self._arrived:
                    note_setback(self._database, events[0].position)
                self._database.write(
                    "INSERT OR REPLACE INTO origins VALUES (?, ?)",
                    (self._origin, self._last_sequence(events)),
                )
                for event in events:
                    for projection in self._projections[type(event)]:
                        projection(event)
                if alongside is not None:
                    alongside()
        except StorageFault as fault:
            if not self._faulty:
                _log.error("Refusing messages, as they cannot be stored: {fault}", fault=fault)
            self._faulty = True
            raise
        if self._faulty:
            _log.info("Messages are being stored again")
        self._faulty = False
        self._arrived = now
        self._owed.clear()
        self._move_past(events)

    def _publish(self, posts: list[Post]) -> None:
        # What a listener commits waits for the events before it.
        nested = bool(self._unpublished)
        self._unpublished.extend(runs(posts))
        while self._unpublished and not nested:
            with _log.failuresHandled("While publishing an event"):
                self._publish_run(self._unpublished[0])
            self._unpublished.popleft()

    def _publish_run(self, run: list[Post]) -> None:
        deliver(run, self._network.audience(run[0][0]), self.shortened)
        for event, _ in run:
            if anticipators := self._anticipators[type(event)]:
                _tell(anticipators, event)
            self._network.apply(event)
            _tell(self._listeners[type(event)], event)


def _tell(listeners: list[Callable[[Any], None]], event: Event) -> None:
    for listener in listeners:
        try:
            listener(event)
        except Exception:
            _log.failure("In a listener to {kind}", kind=type(event).__name__)
