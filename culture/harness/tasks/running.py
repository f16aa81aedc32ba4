"""A job while it runs: what it waits for, how it is called off, and how it reaches git."""

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater

from culture.client.errors import Disconnected
from culture.client.protocol import CultureClient
from culture.config.home import Home
from culture.harness.chat.connection import ConnectionState
from culture.harness.requests.claims import Claims
from culture.harness.requests.request import Ending, Request
from culture.harness.requests.worker import Worker
from culture.harness.sessions.pool import SessionPool
from culture.harness.sessions.session import Session, SessionParts
from culture.harness.tasks.fitting import safe_report
from culture.harness.work.checkpoints import InThread
from culture.harness.work.tasks.records import CommandRun, Outcome, Recipe
from culture.harness.work.tasks.workshop import Workshop
from culture.protocol.steps import StepKind, StepState
from culture.protocol.tasks import CheckOutcome, Job
from culture.protocol.work import Reason

T = TypeVar("T")
# Calls a function on the reactor, and blocks the calling thread until it has its result.
FromThread = Callable[[Callable[[], Any]], Any]

LOOK_SECONDS = 0.25
# One question is asked on at most so many connections.
MAX_CONNECTIONS = 20


@dataclass(frozen=True)
class JobParts:
    """The parts of an agent that all its jobs use."""

    agent: SessionParts
    server: str
    home: Home
    connection: ConnectionState
    claims: Claims
    sessions: SessionPool
    worker: Worker
    in_thread: InThread
    from_thread: FromThread


class RunningJob:
    """Once it is called off, each of its waits raises `CancelledError`."""

    def __init__(self, parts: JobParts, request: Request, job: Job) -> None:
        agent = parts.agent
        self.parts = parts
        self.request = request
        self.before = request  # As it was before it began, and so with its hold.
        self.job = job
        self.task = job.tasks[0]
        self.record = agent.records.of(request)
        self.ending: Ending | None = None  # Why it was called off.
        self.session: Session | None = None
        self.notes_given = 0
        self.has_diff = False
        self.reported: set[int] = set()  # The tasks that it has reported on.
        self.answer_key = ""
        self.hear_notes: Callable[[], object] = lambda: None  # Set while the model works.
        self.recipe = Recipe(
            agent.config.directory,
            agent.config.setup,
            agent.config.check,
            agent.config.base_branch,
            agent.settings.runner.environment,
            agent.config.task_timeout_seconds,
        )
        self._stopped = threading.Event()
        self.workshop = Workshop(
            parts.home,
            Path(job.repository),
            job.backlog,
            stopped=self._stopped,
            on_run=lambda run: parts.from_thread(partial(self._note_command, run)),
        )
        self._waiting: Deferred[Any] | None = None
        self._command_step = 0

    @property
    def may_use_git(self) -> bool:
        return not self._stopped.is_set()

    def call_off(self, ending: Ending) -> None:
        self.ending = self.ending or ending
        turn = self.session and self.session.turn
        # What a turn has done when a person stops it is still committed, for them to look at.
        if not (turn and ending.reason is Reason.STOPPED):
            self._stopped.set()
        if turn:
            turn.abort(ending)
        if self._waiting:
            self._waiting.cancel()

    async def off(self, work: Callable[..., T], *arguments: object, **more: object) -> T:
        """Call in a thread. It is always waited for, since it may have moved the branch."""
        try:
            result: T = await self.parts.in_thread(partial(work, *arguments, **more))
        finally:
            self.record.finish(self._command_step, StepState.CUT_OFF)
        return result

    async def wait_for(self, awaited: Deferred[T]) -> T:
        if self.ending:
            awaited.cancel()
        self._waiting = awaited
        try:
            return await awaited
        finally:
            self._waiting = None

    async def until(self, is_so: Callable[[], object]) -> None:
        while not (is_so() or self.ending):
            await self.wait_for(deferLater(self.parts.agent.reactor, LOOK_SECONDS))
        if self.ending:
            raise CancelledError

    async def with_server(self, ask: Callable[[CultureClient], Awaitable[T]]) -> T:
        """Ask again on the next connection, if this one is lost. A restart costs no attempt."""
        connection = self.parts.connection
        for _ in range(MAX_CONNECTIONS):
            await self.until(lambda: connection.client)
            with suppress(Disconnected):
                return await ask(connection.require())
        raise Disconnected("the connection to the server was lost again and again")

    def may_land(self) -> bool:
        """Called in a thread. It raises `Disconnected` rather than wait with the branch locked."""

        async def ask() -> bool:
            return not self.ending and await self.parts.claims.may_land(self.request)

        return bool(self.parts.from_thread(lambda: Deferred.fromCoroutine(ask())))

    def report(self, outcome: Outcome) -> None:
        """Put it in the outbox, in the caller's transaction."""
        self.reported.add(outcome.task)
        report = outcome.report(self.request.msgid)
        if outcome.task == self.task:
            report = replace(report, has_diff=self.has_diff, notes=self.notes_given)
        self.parts.agent.records.send(self.request, safe_report(report, self.record.secrets))

    def _note_command(self, run: CommandRun) -> None:
        if run.result is None:
            self._command_step = self.record.add(
                StepKind.TOOL, run.command, tool=run.name, state=StepState.RUNNING
            )
        else:
            state = (
                StepState.DONE if run.result.outcome is CheckOutcome.PASSED else StepState.FAILED
            )
            self.record.finish(self._command_step, state, run.result.output)
