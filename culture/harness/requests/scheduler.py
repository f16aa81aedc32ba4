"""Decides what an agent does next."""

from collections.abc import Coroutine
from secrets import token_hex
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.client.errors import Refused
from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.events import (
    CheckpointsRecovered,
    ChoreChanged,
    ConnectionChanged,
    DirectoryChanged,
    Events,
    NewsHeard,
    ProgramChanged,
    RequestChanged,
    SleepChanged,
)
from culture.harness.oversight.sleep import Sleep
from culture.harness.places import OPEN, Place
from culture.harness.requests.chains import Chain
from culture.harness.requests.delays import DelayNotices
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.refusals import Refusals
from culture.harness.requests.request import Ending, Request
from culture.harness.requests.worker import Worker
from culture.harness.sessions import prompts
from culture.harness.sessions.chore_queue import ChoreQueue
from culture.harness.sessions.chores import ChoreKind
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.pool import SessionPool
from culture.harness.sessions.session import Session
from culture.harness.sessions.turn import Turn
from culture.harness.store.store import Store
from culture.harness.timer import Timer
from culture.harness.work.checkpoints import Checkpoints
from culture.harness.work.undo import Undo
from culture.net.clock import RECHECK_SECONDS, wall_time
from culture.protocol.addressing import PASTE_GAP_SECONDS
from culture.protocol.work import Kind, Reason, State

PAUSE_AFTER_FAULT_SECONDS = 5
_LOST_WITH_THE_DAEMON = Ending(
    State.INTERRUPTED, Reason.AGENT_STOPPED, "the agent stopped in the middle of it"
)
_CAUSES = (
    CheckpointsRecovered,
    ChoreChanged,
    ConnectionChanged,
    DirectoryChanged,
    NewsHeard,
    ProgramChanged,
    RequestChanged,
    SleepChanged,
)


class Scheduler(Service):
    """Does one thing at a time: a chore if any waits, or else a request, or else a poll."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        store: Store,
        ledger: Ledger,
        connection: ConnectionState,
        channels: Channels,
        sessions: SessionPool,
        chores: ChoreQueue,
        undo: Undo,
        checkpoints: Checkpoints,
        directory: DirectoryLock,
        sleep: Sleep,
        worker: Worker,
        refusals: Refusals,
        delays: DelayNotices,
        events: Events,
    ) -> None:
        self._clock = clock
        self._store = store
        self._ledger = ledger
        self._connection = connection
        self._channels = channels
        self._sessions = sessions
        self._chores = chores
        self._undo = undo
        self._checkpoints = checkpoints
        self._directory = directory
        self._sleep = sleep
        self._worker = worker
        self._refusals = refusals
        self._delays = delays
        self._job: Deferred[None] | None = None
        self._winding_down = False
        self._is_newly_started = True
        # The request that is next and its `not_before`, and when that wait is over at the latest.
        self._awaited, self._deadline = (0, 0.0), 0.0
        self._look_again = Timer(clock, self._look)
        self._when_due = Timer(clock, self._look_again.soon)
        self._pause = Timer(clock, self._look_again.soon)
        for cause in _CAUSES:
            events.subscribe(cause, lambda _: self._look_again.soon())

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def wind_down(self) -> Deferred[None]:
        """Start nothing more, and fire when what is running has ended."""
        self._winding_down = True
        ended: Deferred[None] = Deferred()
        (self._job or succeed(None)).addCallback(ended.callback)
        return ended

    def stopService(self) -> Deferred[None]:
        """Fires when the job has ended, which stopping its session brings about."""
        super().stopService()
        for timer in (self._look_again, self._when_due, self._pause):
            timer.close()
        return self.wind_down().addCallback(lambda _: self._directory.release())

    def _look(self) -> None:
        if self._pause.is_set:
            return
        try:
            self._restart_after_crash()
            self._retry_after_start()
            for turn in self._sessions.chat_turns:
                self._hand_over_paste(turn)
                self._refusals.refuse_deadlocks(turn)
            if not self._job and not self._start_something():
                self._directory.release()
            if self._connection.client:
                self._delays.explain()
            self._sessions.trim()
        except Exception:
            self._recover()

    def _restart_after_crash(self) -> None:
        """The open channels' program is tried until it runs, so that the status stays true."""
        session = self._sessions.loaded(OPEN)
        if session and session.program.crashed_last:
            session.program.start()

    def _retry_after_start(self) -> None:
        """A new key reaches an agent only by a restart, so that may be what a hold waits for."""
        if self._is_newly_started and self._connection.client:
            self._ledger.lift_hold([Reason.NEEDS_PERSON])
            self._is_newly_started = False

    def _start_something(self) -> bool:
        """Whether a request has started, or waits only for its program or the directory."""
        if self._winding_down or self._checkpoints.is_recovering:
            return False
        if chore := self._undo.waiting:
            self._directory.request()
            if self._directory.held:
                self._run(self._undo.do(chore))
            return True
        # What was missed may cancel or add to what is queued, so nothing starts before it is read.
        if not self._connection.client or self._start_chore():
            return False
        first = self._store.requests.next()
        if first and first.state is not State.QUEUED and not first.is_held:
            self._worker.end(first, _LOST_WITH_THE_DAEMON)
            return False
        if self._sleep.phase.asleep:
            return False
        request = self._next_request() or self._due_poll()
        if not request or not self._is_due(request) or self._refusals.refuse(request):
            return False
        session = self._sessions.for_request(request)
        if session.program.fault or session.attachment.is_active:
            if self._next_request() != request:  # Its session was not loaded until now.
                self._look_again.soon()
            return False
        self._directory.request()
        session.program.start()
        if self._directory.held and (runner := session.program.runner):
            self._run(self._worker.run(request, session, runner, self._directory))
        return True

    def _start_chore(self) -> bool:
        """Whether a chore has started, or waits only for its program."""
        for chore in self._store.chores.all():
            session = self._sessions.open(chore.place)
            if session.attachment.is_active:
                continue
            if chore.kind is not ChoreKind.COMPACT or session.program.runner:
                self._run(self._chores.do(chore, session.do_chore))
                return True
            if not self._is_failing(session):
                session.program.start()
                return True
        return False

    def _next_request(self) -> Request | None:
        for request in self._store.requests.next_of_each_place():
            session = self._sessions.loaded(request.place)
            if session is None or not (session.attachment.is_active or self._is_failing(session)):
                return request
        return None

    def _is_failing(self, session: Session) -> bool:
        """A session whose program cannot run is tried again, and holds up no other."""
        if session.program.fault and not any(each.program.is_launching for each in self._sessions):
            session.program.start()
        return session.program.fault is not None

    def _is_due(self, request: Request) -> bool:
        """A usage limit ends at a time of day. Setting the clock back makes no wait longer."""
        now, left = self._clock.seconds(), request.not_before - wall_time(self._clock)
        if self._awaited != (request.number, request.not_before):
            self._awaited = request.number, request.not_before
            held = request.not_before - request.changed_at
            self._deadline = now + min(left, held if request.is_held else PASTE_GAP_SECONDS)
        left = min(left, self._deadline - now)
        if left > 0:
            self._when_due.after(min(left, RECHECK_SECONDS))
        return left <= 0

    def _due_poll(self) -> Request | None:
        due, channel = self._channels.next_poll()
        if channel is None or due > self._clock.seconds():
            self._when_due.at(due)
            return None
        if self._store.requests.has_open_poll():
            return None
        with self._store.transaction():
            if not (news := self._channels.take_news(channel)):
                self._look_again.soon()
                return None
            text, chain, place = prompts.poll_text(news), Chain.of_poll(news), Place.of(news[0])
            return self._ledger.add(
                Request(f"poll-{token_hex(8)}", Kind.POLL, place, channel.name, text, chain)
            )

    def _hand_over_paste(self, turn: Turn) -> None:
        """The late lines of a paste go into the turn that began without them."""
        rest = self._store.requests.rest_of(turn.request)
        if not (rest and self._connection.client and self._is_due(rest)):
            return
        rest = self._store.pastes.gather(rest)
        if turn.interrupt_with(prompts.steering_prompt(rest.author, rest.text)):
            self._store.requests.extend(turn.request, rest.text)
            detail = f"part of request {turn.request.number}"
            self._ledger.move(rest, State.DONE, Reason.MERGED, detail)

    def _run(self, work: Coroutine[Deferred[Any], Any, None]) -> None:
        async def run(done: Deferred[None]) -> None:
            try:
                await work
            except Refused as refusal:
                self._log.warn("The server grants no claim for now: {why}", why=refusal.text)
                self._pause.after(PAUSE_AFTER_FAULT_SECONDS)
            except Exception:
                self._recover()
            self._job = None
            self._directory.release()
            self._look_again.soon()
            done.callback(None)

        self._job = Deferred()
        Deferred.fromCoroutine(run(self._job))

    def _recover(self) -> None:
        """Most likely the disk is full. The ledger still says what is open, so look again soon."""
        self._log.failure("Working on the queue")
        if not self._job:
            self._directory.release()
        self._pause.after(PAUSE_AFTER_FAULT_SECONDS)
