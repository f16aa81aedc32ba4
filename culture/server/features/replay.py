"""What a person missed, for clients that cannot ask for it with CHATHISTORY."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import LoopingCall

from culture.protocol.extensions import CHATHISTORY
from culture.protocol.framing import STANDARD_LINE_BYTES
from culture.protocol.splitting import split_text
from culture.server.actions.pings import Pings
from culture.server.core.events import Event, TextMessage, UserModesChanged
from culture.server.core.features import Feature
from culture.server.core.identities import is_local_account
from culture.server.core.members import Channel, Member, Session
from culture.server.core.rendering import takes_multiline
from culture.server.core.replies import Reply
from culture.server.store import scopes
from culture.server.store.database import Database
from culture.server.store.history import History, Reader, wire_size
from culture.server.store.log import EventLog
from culture.server.store.records import Records
from culture.server.store.scopes import Scope
from culture.sqlite import StorageFault

# After a crash, about this much is replayed that had been seen.
CHECKPOINT_SECONDS = 60
# A client without server-time cannot know a line again, so it is pinged this soon after each
# message, and its answer moves its mark.
CONFIRM_SECONDS = 1
_TIMED = "server-time"
_ACTION = "\x01ACTION "


class _Missed(NamedTuple):
    """In one place: the newest events, and if they are not all, one of the others."""

    events: list[TextMessage]
    left_out: Event | None


class Replay(Feature):
    """Each account has a mark: the log's position when such a client was last heard from."""

    def __init__(
        self,
        clock: IReactorTime,
        database: Database,
        log: EventLog,
        history: History,
        pings: Pings,
        limit: int,
    ) -> None:
        self._marks = Records(database, "replay")
        self._log = log
        self._history = history
        self._pings = pings
        self._limit = limit
        self._current: set[Session] = set()
        # While a session logs in: the position after which it hears each place as it happens.
        self._live_after: dict[Session, dict[Scope, int]] = {}
        self._checkpoints = LoopingCall(self._checkpoint)
        self._checkpoints.clock = clock
        self._clock = clock
        self._untimed: set[Session] = set()  # The current sessions that lack server-time.
        self._unconfirmed: set[Session] = set()  # Those with messages since their last ping.
        self._pinged: set[Session] = set()  # Those that have yet to answer it.
        self._spoken_to: set[str] = set()  # Channels and identities, since the last confirmation.
        self._confirmation: IDelayedCall | None = None
        log.listen(TextMessage, self._spoken)
        log.listen(UserModesChanged, self._modes_changed)

    def start(self) -> None:
        self._checkpoints.start(CHECKPOINT_SECONDS)

    def stop(self) -> None:
        self._checkpoints.stop()
        if self._confirmation is not None:
            self._confirmation.cancel()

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
        # A bot that cannot tell old lines from new ones would act on them as if they were new.
        if _TIMED in session.caps or not self._is_bot(member):
            for each in await self._history.read(partial(self._missed, places, after)):
                events = each.events
                if not takes_multiline(session.caps):
                    events = list(map(self._log.shortened, events))
                _show(reply, events, each.left_out)
        if not session.closed:
            self._current.add(session)
            if _TIMED not in session.caps:
                self._untimed.add(session)
                self._unconfirmed.add(session)
                self._confirm_soon()

    def ended(self, session: Session, reason: str) -> None:
        self._live_after.pop(session, None)
        self._untimed.discard(session)
        self._unconfirmed.discard(session)
        if session in self._current:
            self._current.remove(session)
            self._mark(session)

    def _missed(self, places: dict[Scope, int], after: int, reader: Reader) -> list[_Missed]:
        """All the places share one page, so that the client is not dropped as it logs in."""
        missed = []
        room = self._history.page_bytes
        for place, last in places.items():
            events = reader.page([place], self._limit, after=after, before=last + 1, newest=True)
            shown: list[TextMessage] = []
            for event in reversed(events):
                if (size := wire_size(event)) > room:
                    break
                room -= size
                shown.append(event)
            before = shown[-1].position if shown else last + 1
            left_out = reader.page([place], 1, after=after, before=before)
            missed.append(_Missed(shown[::-1], left_out[0] if left_out else None))
        return missed

    def _is_bot(self, member: Member) -> bool:
        """A client sets +B only after it has logged in, so what it set last time counts too."""
        return "B" in member.modes or bool(self._marks.get(member.identity, "bot"))

    def _modes_changed(self, event: UserModesChanged) -> None:
        if is_local_account(event.author):
            self._remember_modes(event.author, event.modes)

    def _remember_modes(self, identity: str, modes: str) -> None:
        with suppress(StorageFault):  # The next checkpoint tries again.
            if (bot := "B" in modes or None) != self._marks.get(identity, "bot"):
                self._marks.put(identity, "bot", bot)

    def _spoken(self, event: Event) -> None:
        if self._untimed:
            self._spoken_to.add(event.recipient or event.place)
            self._confirm_soon()

    def _confirm_soon(self) -> None:
        if self._confirmation is None:
            self._confirmation = self._clock.callLater(CONFIRM_SECONDS, self._confirm)

    def _confirm(self) -> None:
        self._confirmation, spoken_to, self._spoken_to = None, self._spoken_to, set()
        for session in self._untimed:
            assert session.member is not None
            if not spoken_to.isdisjoint((session.member.identity, *session.member.channels)):
                self._unconfirmed.add(session)
        for session in self._unconfirmed - self._pinged:
            Deferred.fromCoroutine(self._mark_when_read(session))

    async def _mark_when_read(self, session: Session) -> None:
        position = self._log.position
        self._unconfirmed.discard(session)
        self._pinged.add(session)
        if await self._pings.answers(session, CHECKPOINT_SECONDS):
            # A slow reader has not yet come to what was sent after the ping.
            session.heard_at = position
            self._mark(session)
        self._pinged.remove(session)
        if session in self._unconfirmed:
            self._confirm_soon()

    def _checkpoint(self) -> None:
        for session in self._current:
            assert session.member is not None
            self._mark(session)
            self._remember_modes(session.member.identity, session.member.modes)

    def _mark(self, session: Session) -> None:
        assert session.member is not None
        with suppress(StorageFault):  # Then more is replayed than need be.
            if session.heard_at > self._marks.get(session.member.identity, "seen", 0):
                self._marks.put(session.member.identity, "seen", session.heard_at)


def _show(reply: Reply, events: list[TextMessage], left_out: Event | None) -> None:
    if left_out is not None:
        place = left_out.target if left_out.in_channel else reply.member.nick
        name = left_out.target if left_out.in_channel else "*"
        advice = f"You missed more than is shown here; see /quote HISTORY RECENT {name} 1000"
        reply.line("NOTICE", place, text=advice)
    # Not in a batch: clients that lack chathistory may hide one, or skip its highlights.
    for event in events:
        reply.show(event if _TIMED in reply.session.caps else _with_time_in_text(event))


def _with_time_in_text(event: TextMessage) -> TextMessage:
    """Every line starts with the time at which it was said. One that no longer fits is split."""
    stamp = f"[{datetime.fromtimestamp(event.time, UTC):%Y-%m-%d %H:%M:%S} UTC] "
    frame = f":{event.source} {event.verb} {event.target} :{_ACTION}{stamp}\x01"
    room = STANDARD_LINE_BYTES - len(frame.encode())
    lines: list[str] = []
    for line, _ in event.pieces():
        start, end = (_ACTION, "\x01") if line.startswith(_ACTION) else ("", "")
        parts = split_text(line.removeprefix(start).removesuffix(end), room)
        lines += (f"{start}{stamp}{part.text}{end}" for part in parts if part.text)
    return replace(event, text="\n".join(lines), joins=())
