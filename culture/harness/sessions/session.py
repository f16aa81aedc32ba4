"""One conversation with the model, which hears only what was said in its place."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.logger import Logger
from zope.interface import implementer

from culture.config.agent import AgentConfig
from culture.contracts.events import (
    Decision,
    Exited,
    LateText,
    Outcome,
    PermissionRequest,
    Remark,
    RunnerEvent,
    SessionStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError, IRunner, IRunnerHost
from culture.contracts.optional import IAttachable, IQuestionHost, ModelQuestion
from culture.contracts.settings import ToolReply
from culture.harness.control.approvals import Approvals
from culture.harness.control.tool_rights import Folders, ToolContext
from culture.harness.control.tools import Tools
from culture.harness.events import Events, ProgramChanged, TurnProgressed
from culture.harness.files.fetching import FileParts, TurnFiles
from culture.harness.oversight.budget import exhausted
from culture.harness.oversight.supervisor import Supervisor
from culture.harness.places import OPEN, SHARED, Fault, Place
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.attachment import Attachment
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.harness.sessions.conversation import Conversation
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.faults import cause_of_crash, without_traceback
from culture.harness.sessions.program import Program
from culture.harness.sessions.prompts import is_silence, without_silence
from culture.harness.sessions.settings import ProgramSettings, TaskSetting
from culture.harness.sessions.turn import Turn
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.wording import clip, duration
from culture.harness.work.checkpoints import Checkpoints, NoSnapshots
from culture.harness.work.record import Record, Records
from culture.ipc import ControlError
from culture.net.interfaces import IReactor
from culture.protocol.work import Kind, Reason, Spending, State

CHORE_SECONDS = 600
_MAX_FAULT_CHARACTERS = 1000


@dataclass(frozen=True)
class SessionParts:
    """The parts of an agent that all its sessions use."""

    reactor: IReactor
    config: AgentConfig
    settings: ProgramSettings
    store: Store
    writes: WriteQueue
    events: Events
    ledger: Ledger
    records: Records
    checkpoints: Checkpoints
    approvals: Approvals
    tools: Tools
    files: FileParts
    create_supervisor: Callable[[], Supervisor]


@implementer(IRunnerHost, IQuestionHost)
class Session:
    """Owns a place's program, its supervisor and its turn, and is the host of its runner."""

    _log = Logger()

    def __init__(
        self,
        parts: SessionParts,
        place: Place,
        folder: str,
        path: Path,
        keeps_failing: Callable[["Session"], None],
        task: TaskSetting | None = None,
    ) -> None:
        self.place = place
        self.folder = folder
        # A call on the control socket that carries this is judged as part of this session.
        self.token = token_hex(16)
        self.turn: Turn | None = None
        self.is_for_task = task is not None  # Then it is loaded only while its job runs.
        self.job_record: Record | None = None  # A job's record begins before its turn.
        self.chore: ChoreKind | None = None  # The one that is being done.
        self.turn_fault: Fault | None = None  # Set while one turn after another fails.
        self._failed_last = False
        self.supervisor = parts.create_supervisor()
        self.program = Program(
            parts.reactor,
            place,
            parts.config.rest_after_seconds,
            parts.events,
            may_start=lambda: not self.attachment.is_active,
            create_runner=self._create_runner,
            failed_to_start=partial(self._crashed, "cannot start", lasting=True),
        )
        self.attachment = Attachment(
            parts.reactor, path / "attached", lambda: parts.events.publish(ProgramChanged(place))
        )
        received = parts.files.received.folder_of(folder)
        settings = parts.settings.for_session(path, received, self.token, task)
        self.conversation = Conversation(
            parts.store.sessions, parts.writes, folder, parts.settings.backend.name, settings
        )
        self._folders = Folders(settings.directory, received)
        self._images_shown: set[str] = set()
        self._parts = parts
        self._keeps_failing = keeps_failing
        self._last_request: Request | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self.turn or self.chore or self.is_for_task)

    @property
    def is_at_rest(self) -> bool:
        in_use = self.is_busy or self.supervisor.is_judging or self.attachment.is_active
        return self.program.is_at_rest and not in_use

    @property
    def tool_context(self) -> ToolContext:
        return ToolContext(self.place, self.turn, folders=self._folders)

    @contextmanager
    def running(
        self, request: Request, runner: IRunner, directory: DirectoryLock
    ) -> Iterator[Turn]:
        """The turn for ``request``. Whatever the runner does meanwhile is part of it."""
        parts = self._parts
        self.conversation.note_use()
        self.program.busy()
        record = self.job_record or parts.records.of(request, self.token)
        turn = self.turn = Turn(
            parts.reactor,
            request,
            runner,
            parts.config.task_timeout_seconds if request.job else parts.config.turn_timeout_seconds,
            directory,
            record,
            NoSnapshots() if request.job else parts.checkpoints.of(request, record, self.token),
            TurnFiles(parts.files, request, self._folders.received, self._images_shown),
            set_state=partial(parts.ledger.note_wait, request),
            kill=self.program.rest,
        )
        try:
            yield turn
        finally:
            turn.close()
            self.turn, self._last_request = None, replace(request, text="")
            self.program.idle()

    async def hand_to_terminal(self) -> dict[str, Any]:
        """Rest the program, and say how a person opens the session. Raises `ControlError`."""
        backend, settings = self._parts.settings.backend, self.conversation.runner_settings()
        if not IAttachable.providedBy(backend):
            raise ControlError(f"the backend {backend.name} has no terminal to attach to")
        if self.attachment.is_active:
            raise ControlError("that session is open in a terminal already")
        if self.is_busy:
            raise ControlError("a turn is running in that session; wait for it, or cancel it")
        if not self.conversation.has_had_a_turn:
            raise ControlError(f"nothing has been said in the session of {self.place} yet")
        try:
            command = backend.terminal_command(settings)
        except BackendError as error:
            raise ControlError(str(error)) from None
        self.attachment.reserve()
        await self.program.rest_when_started()
        return {
            "place": str(self.place),
            "command": command.arguments,
            "environment": dict(command.environment),
            "directory": str(settings.directory),
            "lock": str(self.attachment.path),
        }

    def note_budget_spent(self, turn: Turn, end: TurnEnd) -> None:
        """A program learns what is left of the budget only when it starts."""
        if end.outcome is not Outcome.COMPLETED:
            self._check_budget(turn)
        self.program.rest()

    def note_success(self) -> None:
        self.program.worked()
        self.turn_fault, self._failed_last = None, False

    def note_failure(self, request: Request, error: str) -> bool:
        """Whether the turn before failed too. A provider can refuse a session's whole history."""
        if self._failed_last:
            detail = clip(error, _MAX_FAULT_CHARACTERS).rstrip(".")
            self.turn_fault = Fault("one request after another fails", detail, request.place)
        self._failed_last = True
        return self.turn_fault is not None

    async def do_chore(self, chore: Chore) -> str | None:
        """Between turns. Returns what went wrong, if anything did; clearing cannot fail."""
        kind = self.chore = chore.kind
        self.program.busy()
        try:
            if kind is ChoreKind.CHANGE_MODEL:
                await self.program.rest_when_started()
                model = chore.argument or None
                error = await self.conversation.change_model(model, self.program.try_out)
                return error and self._parts.settings.masked(error)
            runner = self.program.runner
            error = await self.tidy(runner, kind) if runner else "the backend is not running"
            if kind is ChoreKind.COMPACT:
                return error
            if error:
                # A start that is under way would store the old conversation's id again.
                await self.program.rest_when_started()
                self.conversation.forget()
            self.supervisor.forget()
            self._images_shown.clear()
            self.turn_fault, self._failed_last = None, False
            return None
        finally:
            self.chore = None
            self.program.idle()

    async def tidy(self, runner: IRunner, kind: ChoreKind) -> str | None:
        """Have the program compact or clear. Returns what went wrong, if anything did."""
        do = runner.compact if kind is ChoreKind.COMPACT else runner.clear
        try:
            await do().addTimeout(CHORE_SECONDS, self._parts.reactor)
        except BackendError as error:
            self._log.warn("Cannot {chore}: {error}", chore=kind, error=str(error))
            return without_traceback(self._parts.settings.masked(str(error)))
        except TimedOut:
            self.program.rest()
            return f"it took more than {duration(CHORE_SECONDS)}"
        return None

    async def stop(self) -> None:
        if self.turn:
            self.turn.abort(
                Ending(State.INTERRUPTED, Reason.AGENT_STOPPED, "the agent was stopped")
            )
        self.attachment.close()
        await self.supervisor.stop()
        await self.program.stop()

    def report(self, event: RunnerEvent) -> None:
        if self.turn:
            self.turn.record.take(event)
        match event:
            case SessionStarted():
                at_start = self.program.runner is None
                self.conversation.note_id(event, at_start=at_start, in_turn=self.turn is not None)
            case Exited(reason) if self.program.runner:
                self.program.rest()
                self._crashed("ended", reason, lasting=False)
            case Usage():
                if self.turn:
                    self.turn.spent += Spending(**vars(event))
                self._parts.ledger.note_usage(event, self.turn.request if self.turn else None)
            case Remark(text) if self.turn:
                self.supervisor.said(text)
                self.turn.sent[""] = text.strip()
                self._parts.writes.add(partial(self._post_late, self.turn.request, text))
            case LateText(text):
                answered = self.turn.request if self.turn and self.turn.has_answered else None
                self._parts.writes.add(
                    partial(self._post_late, answered or self._last_request, text)
                )
            case Text() | ToolCall() | ToolResult() if self.turn:
                self._note_step(self.turn, event)

    def permit(self, request: PermissionRequest) -> Deferred[Decision]:
        return Deferred.fromCoroutine(self._parts.approvals.permit(self.turn, request))

    def ask(self, question: ModelQuestion) -> Deferred[tuple[str, ...]]:
        timeout = math.ceil(self._parts.config.approval_timeout_seconds)
        asking = self._parts.tools.ask_asker(self.tool_context, question, timeout)
        return Deferred.fromCoroutine(asking)

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        async def call(context: ToolContext) -> ToolReply:
            try:
                return ToolReply((await self._parts.tools.call(context, name, arguments))["text"])
            except ControlError as error:
                return ToolReply(str(error), failed=True)

        return Deferred.fromCoroutine(call(self.tool_context))

    def _create_runner(self) -> IRunner:
        parts, settings = self._parts, self.conversation.runner_settings()
        parts.files.received.create(self._folders.received)
        if (budget := parts.config.budget.cost) is not None:
            settings = replace(settings, cost_left=budget - parts.store.spending.today().cost)
        return parts.settings.backend.create_runner(parts.reactor, settings, self)

    def _note_step(self, turn: Turn, step: Text | ToolCall | ToolResult) -> None:
        match step:
            case Text(text):
                self.supervisor.said(text)
                turn.said(text)
                return
            case ToolCall(call_id, tool, detail):
                turn.calls(call_id, f"{tool}: {detail}")
                self._check_budget(turn)
            case ToolResult(call_id, output, failed):
                call = turn.open_calls.pop(call_id, None)
                self._check_budget(turn)
                if call and not turn.ending:
                    self.supervisor.called(call, output, failed)
        self._parts.events.publish(TurnProgressed(turn.request))

    def _check_budget(self, turn: Turn) -> None:
        """Only around tool calls, where the turn goes on: a finished answer is paid for."""
        spent = self._parts.store.spending.today()
        if detail := exhausted(self._parts.config.budget, spent, begun=True):
            turn.abort(Ending(State.FAILED, Reason.BUDGET, detail))

    def _post_late(self, earlier: Request | None, text: str) -> None:
        request = earlier and self._parts.store.requests.find(earlier.number)
        if request is None or is_silence(text) or request.state is State.CANCELLED:
            return
        if request.kind is not Kind.POLL or request.reason is not Reason.NOTHING_TO_SAY:
            self._parts.ledger.add_to_answer(request, without_silence(text), request.state)

    def _crashed(self, what: str, cause: str, lasting: bool) -> None:
        settings, place = self._parts.settings, self.place
        if place == SHARED:
            place = self.turn.request.place if self.turn else OPEN
        cause = settings.masked(cause)
        if (told := cause_of_crash(cause)) != cause:
            self._log.warn("The program's error in full: {cause}", cause=cause)
        detail = clip(told, _MAX_FAULT_CHARACTERS).rstrip(".")
        was_tripped = self.program.breaker.tripped
        self.program.crashed(Fault(f"{settings.backend.name} {what}", detail, place), lasting)
        if self.program.breaker.tripped and not was_tripped:
            self._keeps_failing(self)
