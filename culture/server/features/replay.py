"""What a person missed, for clients that cannot ask for it with CHATHISTORY."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

from culture.protocol.extensions import CHATHISTORY
from culture.server.core.channels import Channel
from culture.server.core.events import Event
from culture.server.core.features import Feature
from culture.server.core.members import Session
from culture.server.core.replies import Reply
from culture.server.store import scopes
from culture.server.store.database import Database, StorageFault
from culture.server.store.history import History, Reader, wire_size
from culture.server.store.log import EventLog
from culture.server.store.records import Records
from culture.server.store.scopes import Scope

# After a crash, about this much is replayed that had been seen.
CHECKPOINT_SECONDS = 60


class _Missed(NamedTuple):
    """In one place: the newest events, and if they are not all, one of the others."""

    events: list[Event]
    left_out: Event | None


class Replay(Feature):
    """Each account has a mark: the log's position when such a client was last heard from."""

    def __init__(
        self, clock: IReactorTime, database: Database, log: EventLog, history: History, limit: int
    ) -> None:
        self._marks = Records(database, "replay")
        self._log = log
        self._history = history
        self._limit = limit
        self._current: set[Session] = set()
        # While a session logs in: the position after which it hears each place as it happens.
        self._live_after: dict[Session, dict[Scope, int]] = {}
        self._checkpoints = LoopingCall(self._checkpoint)
        self._checkpoints.clock = clock

    def start(self) -> None:
        self._checkpoints.start(CHECKPOINT_SECONDS)

    def stop(self) -> None:
        self._checkpoints.stop()

    def welcomed(self, reply: Reply) -> None:
        if reply.member.account and CHATHISTORY not in reply.session.caps and self._limit:
            _, received = scopes.direct(reply.member)
            self._live_after[reply.session] = {received: self._log.position}

    def joined(self, reply: Reply, channel: Channel) -> None:
        if places := self._live_after.get(reply.session):
            places[scopes.in_channel(reply.member, channel)] = self._log.position

    async def catch_up(self, reply: Reply) -> None:
        session, member = reply.session, reply.member
        if not (places := self._live_after.pop(session, None)):
            return
        marks = [other.heard_at for other in member.sessions if other in self._current]
        after = max([self._marks.get(member.identity, "seen", 0), *marks])
        session.heard_at = self._log.position
        missed = await self._history.read(partial(self._missed, places, after))
        for each in missed:
            _show(reply, *each)
        if not session.closed:
            self._current.add(session)

    def ended(self, session: Session, reason: str) -> None:
        self._live_after.pop(session, None)
        if session in self._current:
            self._current.remove(session)
            self._mark(session)

    def _missed(self, places: dict[Scope, int], after: int, reader: Reader) -> list[_Missed]:
        """All the places share one page, so that the client is not dropped as it logs in."""
        missed = []
        room = self._history.page_bytes
        for place, last in places.items():
            events = reader.page([place], self._limit, after=after, before=last + 1, newest=True)
            shown: list[Event] = []
            for event in reversed(events):
                if (size := wire_size(event)) > room:
                    break
                room -= size
                shown.append(event)
            before = shown[-1].position if shown else last + 1
            left_out = reader.page([place], 1, after=after, before=before)
            missed.append(_Missed(shown[::-1], left_out[0] if left_out else None))
        return missed

    def _checkpoint(self) -> None:
        for session in self._current:
            self._mark(session)

    def _mark(self, session: Session) -> None:
        assert session.member is not None
        with suppress(StorageFault):  # Then more is replayed than need be.
            if session.heard_at > self._marks.get(session.member.identity, "seen", 0):
                self._marks.put(session.member.identity, "seen", session.heard_at)


def _show(reply: Reply, events: list[Event], left_out: Event | None) -> None:
    if left_out is not None:
        place = left_out.target if left_out.in_channel else reply.member.nick
        name = left_out.target if left_out.in_channel else "*"
        advice = f"You missed more than is shown here; see /quote HISTORY RECENT {name} 1000"
        reply.line("NOTICE", place, text=advice)
    # Not in a batch: clients that lack chathistory may hide one, or skip its highlights.
    for event in events:
        reply.show(event)
