"""The event log: stamp, commit, and only then publish."""

import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.net.clock import wall_time
from culture.protocol.extensions import PRIVATE
from culture.protocol.names import fold
from culture.protocol.numerics import STORAGE_UNAVAILABLE
from culture.server.core.events import CHAT, Event
from culture.server.core.fanout import Post, Shortening, deliver, runs, unshortened
from culture.server.core.network import Network
from culture.server.core.periods import period_at_origin
from culture.server.core.replies import Fail, Reply
from culture.server.store import rows
from culture.server.store.arrivals import last_arrival, note_setback
from culture.server.store.database import Database, StorageFault

Listener = Callable[[Event], None]

_MAX_WAITING = 4096
_MAX_OWED = 10000
_log = Logger()


def unavailable(command: str, fault: StorageFault, *context: str) -> Fail:
    return Fail(command, STORAGE_UNAVAILABLE, *context, text=f"Not done; try again later: {fault}")


class EventLog:
    def __init__(
        self, clock: IReactorTime, database: Database, network: Network, origin: str
    ) -> None:
        self._clock = clock
        self._database = database
        self._network = network
        self._origin = origin
        self.shortened: Shortening = unshortened
        self._projections: defaultdict[str, list[Listener]] = defaultdict(list)
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        self._anticipators: defaultdict[str, list[Listener]] = defaultdict(list)
        self._waiting: list[Post] = []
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

    def project(self, kinds: Iterable[str], projection: Listener) -> None:
        """Have ``projection`` write to the database in the transaction that stores each event."""
        for kind in kinds:
            self._projections[kind].append(projection)

    def listen(self, kinds: Iterable[str], listener: Listener) -> None:
        """Call ``listener`` with each event, once it is delivered and applied."""
        for kind in kinds:
            self._listeners[kind].append(listener)

    def anticipate(self, kinds: Iterable[str], listener: Listener) -> None:
        """Like `listen`, but while the network is still as it was before the event."""
        for kind in kinds:
            self._anticipators[kind].append(listener)

    def post(self, event: Event, cause: Reply | None = None) -> None:
        """Commit a message with the others of this reactor turn. A fault is told to ``cause``."""
        self._waiting.append(Post(event, cause))
        if len(self._waiting) >= _MAX_WAITING:
            self.flush()
        elif self._end_of_turn is None:
            self._end_of_turn = self._clock.callLater(0, self.flush)

    def commit(self, event: Event, cause: Reply | None = None) -> None:
        """Commit and publish now, or raise `StorageFault` with nothing changed."""
        self.flush()
        self._store([event])
        self._publish([Post(event, cause)])

    def adopt(self, events: Sequence[Event], alongside: Callable[[], None]) -> None:
        """Like `commit`, for another server's events. ``alongside`` shares their transaction."""
        self.flush()
        self._store(events, alongside)
        self._publish([Post(event) for event in events])

    def announce(self, event: Event, cause: Reply | None = None) -> None:
        """Like `commit`, for what cannot be refused, such as a QUIT. After a fault it is owed."""
        self.flush()
        try:
            self._store([event])
        except StorageFault:
            self._owed.append(event)
            self._move_past([event])
        self._publish([Post(event, cause)])

    def relay(self, event: Event, cause: Reply | None = None) -> None:
        """Publish what is of no use a moment later, such as typing, and do not store it."""
        self.flush()
        self._stamp([event])
        event.position = event.sequence = 0
        self._publish([Post(event, cause)])

    def flush(self) -> None:
        if not self._waiting:
            return
        posts, self._waiting = self._waiting, []
        if self._end_of_turn is not None and self._end_of_turn.active():
            self._end_of_turn.cancel()
        self._end_of_turn = None
        try:
            self._store([post.event for post in posts])
        except StorageFault as fault:
            for event, cause in posts:
                if cause is not None:
                    unavailable(event.kind, fault, event.target).send(cause)
        else:
            self._publish(posts)

    async def end_of_turn(self) -> None:
        """Wait for the commit of all that arrives in this reactor turn, from any client."""
        await deferLater(self._clock, 0)
        self.flush()

    def settle(self) -> None:
        """Store whatever is waiting or owed, if that can be done."""
        self.flush()
        if self._owed:
            with suppress(StorageFault):
                self._store([])

    def find(self, msgid: str) -> Event | None:
        found = self._database.query(f"{rows.SELECT} WHERE msgid = ?", msgid)
        return rows.from_row(found[0]) if found else None

    def find_keyed(self, author: str, key: str) -> Event | None:
        found = self._database.query(f"{rows.SELECT} WHERE author = ? AND key = ?", author, key)
        return rows.from_row(found[0]) if found else None

    def _number(self, sql: str, *arguments: object) -> int:
        found = self._database.query(sql, *arguments)
        return int(found[0][0]) if found else 0

    def _stamp(self, events: Sequence[Event]) -> int:
        """Returns the time of arrival."""
        now = rows.milliseconds(wall_time(self._clock))
        sequences = count(self._sequence + 1)
        for offset, event in enumerate(events, 1):
            event.position = self.position + offset
            if event.origin in ("", self._origin):
                event.origin, event.sequence = self._origin, next(sequences)
                event.time, event.msgid = now / 1000, next(self._msgids)
            elif not event.msgid:  # Made up here, to bring a linked server's part up to date.
                event.time, event.msgid = event.time or now / 1000, next(self._msgids)
            if event.kind in CHAT and event.recipient is None:
                self._stamp_period(event)
        return now

    def _stamp_period(self, event: Event) -> None:
        channel = self._network.channel_named(event.target)
        period = channel.settings.period if channel else ""
        if period and event.origin == self._origin:
            # For linked servers, on which the channel may be open.
            event.tags = {**event.tags, PRIVATE: period}
        event.period = period or period_at_origin(event)

    def _move_past(self, events: Sequence[Event]) -> None:
        self.position, self._sequence = events[-1].position, self._last_sequence(events)

    def _last_sequence(self, events: Sequence[Event]) -> int:
        own = (event.sequence for event in reversed(events) if event.origin == self._origin)
        return next(own, self._sequence)

    def _store(self, events: Sequence[Event], alongside: Callable[[], None] | None = None) -> None:
        now = self._stamp(events)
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
                    for projection in self._projections[event.kind]:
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
        deliver(run, self._network.audience(run[0].event), self.shortened)
        for event, _ in run:
            if anticipators := self._anticipators[event.kind]:
                _tell(anticipators, event)
            self._network.apply(event)
            if listeners := self._listeners[event.kind]:
                _tell(listeners, event)


def _tell(listeners: list[Listener], event: Event) -> None:
    for listener in listeners:
        with _log.failuresHandled("In a listener to {kind}", kind=event.kind):
            listener(event)
