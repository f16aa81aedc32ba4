"""This server's log as peers read it: the events that may cross, and what a cursor means."""

import json
import secrets
from collections import deque
from hashlib import sha256
from typing import NamedTuple

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.server.core.events import Event
from culture.server.federation.sending.sharing import Offer
from culture.server.federation.wire.frames import Cursor
from culture.server.store import rows
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.records import SERVER, Records

PAGE_EVENTS = 100
_PAGE_CHARACTERS = 128 * 1024
_MAX_RUNS = 1000
_MAX_MOMENTS = 3600
_PRUNE_STEP = 20_000
# A peer that is first met this soon after the start gets all that was said since.
_MEETING_SECONDS = 600
# Messages share one stored list of who was inside. Its key starts with the number of their span of
# positions, by which it is pruned.
_SPAN = 4096
_KEEP_LIST = "INSERT OR IGNORE INTO records VALUES (?, 'audiences', ?, ?)"
_LIST = "SELECT value FROM records WHERE owner = ? AND collection = 'audiences' AND key = ?"
_DROP_LISTS = """
    DELETE FROM records WHERE owner = ? AND collection = 'audiences'
    AND CAST(key AS INTEGER) < (SELECT min(position) FROM outgoing) / ?
"""
_JOINED = "outgoing JOIN events USING (position)"
_LAST_PRUNED = """
    SELECT coalesce(max(position), 0) FROM outgoing
    WHERE position < coalesce((SELECT min(position) FROM events), 1 << 62)
"""


class Page(NamedTuple):
    offers: list[tuple[Event, Offer]]
    last: int
    gap: bool


class Outgoing:
    def __init__(self, clock: IReactorTime, database: Database, log: EventLog) -> None:
        self.run = secrets.token_hex(8)
        self._clock = clock
        self._database = database
        self._log = log
        self._records = Records(database, "mesh")
        self._began = clock.seconds(), log.position
        self._ends: dict[str, int] = {}
        # The first position of each second in which there was an event, and when that was.
        self._moments: deque[tuple[int, float]] = deque(maxlen=_MAX_MOMENTS)

    def begin(self) -> None:
        """Record this run. Each earlier one ends where the log stood when the next began."""
        runs = [*self._records.get(SERVER, "runs", []), (self.run, self._began[1])][-_MAX_RUNS:]
        self._ends = {run: runs[index + 1][1] for index, (run, _) in enumerate(runs[:-1])}
        self._records.put(SERVER, "runs", runs)

    def locate(self, cursor: Cursor) -> int | None:
        """The position up to which this log is the one that the cursor was taken from."""
        end = self._log.position if cursor.run == self.run else self._ends.get(cursor.run)
        return None if end is None else min(cursor.position, end)

    def start_for_newcomer(self) -> int:
        time, position = self._began
        return position if self._clock.seconds() - time < _MEETING_SECONDS else self._log.position

    def add(self, event: Event, offer: Offer) -> None:
        now = self._clock.seconds()
        if not self._moments or now - self._moments[-1][1] >= 1:
            self._moments.append((event.position, now))
        *stored, inside = offer.to_json()
        if inside:
            key = f"{event.position // _SPAN} {sha256(' '.join(inside).encode()).hexdigest()[:32]}"
            self._database.write(_KEEP_LIST, (SERVER, key, json.dumps(inside)))
            inside = key
        row = (event.position, json.dumps([*stored, inside]))
        self._database.write("INSERT INTO outgoing VALUES (?, ?)", row)

    def add_if_missing(self, event: Event, offer: Offer) -> None:
        if self.offer_at(event.position) is None:
            self.add(event, offer)

    def offer_at(self, position: int) -> Offer | None:
        found = self._database.query("SELECT terms FROM outgoing WHERE position = ?", position)
        return self._offer(found[0][0], {}) if found else None

    def head(self) -> int:
        return int(self._database.query("SELECT max(position) FROM outgoing")[0][0] or 0)

    def page(self, after: int) -> Page:
        pruned = self._database.query(_LAST_PRUNED)[0][0]
        last = start = max(after, pruned)
        terms, room = [], _PAGE_CHARACTERS
        lists: dict[str, list[str]] = {}
        for position, stored, size in self._database.query(
            f"SELECT position, terms, length(text) FROM {_JOINED} WHERE position > ? "
            "ORDER BY position LIMIT ?",
            start,
            PAGE_EVENTS,
        ):
            last, room = position, room - (size or 0)
            terms.append(self._offer(stored, lists))
            if room < 0:
                break
        found = self._database.query(
            f"{rows.SELECT} WHERE position IN "
            "(SELECT position FROM outgoing WHERE position > ? AND position <= ?) "
            "ORDER BY position",
            start,
            last,
        )
        return Page(list(zip(map(rows.from_row, found), terms, strict=True)), last, pruned > after)

    def lag(self, after: int) -> tuple[int, float]:
        """How many events follow a position, and the age of the oldest."""
        [(count,)] = self._database.query("SELECT count(*) FROM outgoing WHERE position > ?", after)
        oldest = self._database.query(
            f"SELECT position, time FROM {_JOINED} WHERE position > ? ORDER BY position LIMIT 1",
            after,
        )
        return count, self._age(*oldest[0]) if oldest else 0

    def _age(self, position: int, time: int) -> float:
        """For an event from before the moments that are kept, only its date can tell."""
        now = self._clock.seconds()
        for first, moment in reversed(self._moments):
            if first <= position:
                return now - moment
        at_least = now - (self._moments[0][1] if self._moments else self._began[0])
        return max(at_least, wall_time(self._clock) - time / 1000)

    def prune(self) -> None:
        """Follow the log's pruning. The last row whose event is gone stays, to mark the gap."""
        self._database.write(
            "DELETE FROM outgoing WHERE position IN "
            f"(SELECT position FROM outgoing WHERE position < ({_LAST_PRUNED}) LIMIT ?)",
            (_PRUNE_STEP,),
        )
        self._database.write(_DROP_LISTS, (SERVER, _SPAN))

    def _offer(self, stored: str, lists: dict[str, list[str]]) -> Offer:
        """``lists`` has those that were read for earlier offers."""
        *rest, inside = json.loads(stored)
        if isinstance(inside, str):
            if inside not in lists:
                lists[inside] = json.loads(self._database.query(_LIST, SERVER, inside)[0][0])
            inside = lists[inside]
        return Offer.from_json([*rest, inside])
