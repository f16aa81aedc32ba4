"""Takes one request from its prompt to its outcome."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.daemon import AlertEvent
from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import IRunner
from culture.harness.chat.background import Background
from culture.harness.events import Events, PromptPending
from culture.harness.oversight.telemetry import AgentTelemetry
from culture.harness.requests.claims import Claims
from culture.harness.requests.holds import Holds, Wait
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions import prompts
from culture.harness.sessions.chores import ChoreKind
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.faults import cause_of_crash, without_traceback
from culture.harness.sessions.session import Session
from culture.harness.sessions.settings import ProgramSettings
from culture.harness.sessions.turn import Turn
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.wording import clip, duration, moment
from culture.net.alerts import Alerts
from culture.net.clock import wall_time
from culture.protocol.steps import StepKind
from culture.protocol.work import Kind, Reason, State

_LOST = "My program no longer has our earlier conversation here, so I start afresh."
_TRY_CLEAR = "So did the last one here; if the session is at fault, an owner's !clear here mends it"


class Worker:
    """Runs a request in its session, and records how the turn ended."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        settings: ProgramSettings,
        store: Store,
        writes: WriteQueue,
        ledger: Ledger,
        claims: Claims,
        background: Background,
        telemetry: AgentTelemetry,
        alerts: Alerts,
        events: Events,
    ) -> None:
        self._clock = clock
        self._settings = settings
        self._store = store
        self._writes = writes
        self._ledger = ledger
        self._claims = claims
        self._background = background
        self._telemetry = telemetry
        self._alerts = alerts
        self._events = events
        self._holds = Holds()

    async def run(
        self, request: Request, session: Session, runner: IRunner, directory: DirectoryLock
    ) -> None:
        self._events.publish(PromptPending(True))
        try:
            await self._run(request, session, runner, directory)
        finally:
            self._events.publish(PromptPending(False))

    async def _run(
        self, request: Request, session: Session, runner: IRunner, directory: DirectoryLock
    ) -> None:
        # Asked for first, so that it shares the claim's journey to the server and back.
        reading = Deferred.fromCoroutine(self._background.of(request))
        if not await self._claims.claim(request):
            return
        # Meanwhile it may have been stopped, its paste grown, or its program ended.
        if (
            self._store.requests.find(request.number) != request
            or session.program.runner is not runner
        ):
            return
        request = self._store.pastes.gather(request)
        first = prompts.request_prompt(request)
        if request.is_held:
            limited = request.reason is Reason.USAGE_LIMIT
            first = prompts.resumed_prompt(request, "the usage limit" if limited else "an outage")
        before, request = request, self._ledger.begin(request)
        if session.conversation.take_loss():
            first = f"{prompts.LOST_CONVERSATION}\n\n{first}"
            self._writes.add(partial(self._ledger.tell, request, State.WORKING, _LOST))
        undos = self._store.spans.notes_for(session.place)
        first = "\n\n".join([*self._undo_prompts(undos), first])
        turn, end = await self.take_turn(
            request, session, runner, directory, first, before.changed_at, reading
        )
        if end.outcome is Outcome.COMPLETED:
            for number in undos:
                self._writes.add(partial(self._store.spans.remove_note, number))
        self._ledger.note_time(request, self._clock.seconds() - turn.began)
        with suppress(CancelledError):  # The agent has stopped, with its ledger still out of order.
            await self._conclude(session, turn, end, before)
        turn.checkpoint.send()

    async def take_turn(
        self,
        request: Request,
        session: Session,
        runner: IRunner,
        directory: DirectoryLock,
        first: str,
        waiting_since: float,
        reading: Deferred[list[str]] | None = None,
    ) -> tuple[Turn, TurnEnd]:
        """
        One turn, which opens with the prompt ``first``. Its error is made fit for chat.

        ``reading`` fires with what goes before that prompt. A job has no such background.
        """
        spans = self._telemetry.turn_began(request, waiting_since)
        with session.running(replace(request, trace=spans.trace), runner, directory) as turn:
            session.supervisor.turn_began(turn, prompts.request_prompt(request))
            try:
                background = [] if reading is None else await reading
                self._events.publish(PromptPending(False))
                end = await self._converse(session, turn, runner, background, first)
            except Exception as error:
                self._log.failure("Running {request}", request=request.label)
                session.program.rest()
                end = TurnEnd(Outcome.CRASHED, error=f"the backend failed: {error}")
            session.supervisor.turn_ended()
            # The session keeps its turn meanwhile, so that a !stop does not end the request twice.
            turn.close()
            await turn.checkpoint.finish()
        if end.outcome is Outcome.COMPLETED:
            self._holds.provider_answered()
        self._telemetry.turn_ended(spans, turn, end.outcome)
        return turn, replace(end, error=self._error_for_chat(end))

    def wait_after(self, before: Request, end: TurnEnd) -> Wait | None:
        """The hold that is due, if any. ``before`` is the request as it was before it began."""
        return self._holds.wait_after(before, end, wall_time(self._clock))

    def end(self, request: Request, ending: Ending) -> None:
        """Close a request that did not come to an answer, and raise the alert that is due."""
        self._ledger.end(request, ending)
        self._alert(request, ending)

    def _undo_prompts(self, undos: dict[int, bool]) -> list[str]:
        return [
            prompts.undo_prompt(request.number, clip(request.text, 80), undos[request.number])
            for request in filter(None, map(self._store.requests.find, undos))
        ]

    def _error_for_chat(self, end: TurnEnd) -> str:
        error = self._settings.masked(end.error)
        told = cause_of_crash(error) if end.outcome is Outcome.CRASHED else without_traceback(error)
        if told != error:
            self._log.warn("The turn's error in full: {error}", error=error)
        return told

    def _alert(self, request: Request, ending: Ending) -> None:
        if ending.state is State.CANCELLED:
            return
        # A list of events that leaves out time-outs still asks to hear of a failed request.
        timed_out = ending.reason is Reason.TIMED_OUT and self._alerts.sends("agent_timeout")
        event: AlertEvent = "agent_timeout" if timed_out else "agent_error"
        # A provider's error, or a program's last words, can quote the request.
        why = f": {clip(ending.detail, 500)}" if request.place.is_open else "."
        self._alerts.raise_alert(
            event, f"{ending.state.capitalize()} {request.label}{why}", request=request.number
        )

    async def _converse(
        self, session: Session, turn: Turn, runner: IRunner, background: list[str], prompt: str
    ) -> TurnEnd:
        remedies = [ChoreKind.COMPACT, ChoreKind.CLEAR]
        unseen = background
        while session.program.runner is runner:
            additions, turn.additions = turn.additions, []
            if whisper := session.supervisor.take_whisper():
                turn.record.add(StepKind.WHISPER, whisper)
            parts, unseen = [*unseen, prompt, *additions, whisper], []
            end = await turn.prompt("\n\n".join(filter(None, parts)))
            if end.budget_spent and not (end.outcome is Outcome.COMPLETED and turn.additions):
                session.note_budget_spent(turn, end)
            if turn.ending or session.program.runner is not runner:
                return end
            if end.outcome is Outcome.CONTEXT_FULL and await self._make_room(
                session, turn, runner, remedies
            ):
                turn.additions[:0], unseen = additions, background
                prompt = prompts.resumed_prompt(turn.request, "a full context")
            elif end.outcome is Outcome.CANCELLED and turn.additions:
                # A program that is cancelled early may not have kept the prompt.
                prompt = prompts.resumed_prompt(turn.request, "the message below it")
            elif end.outcome is Outcome.COMPLETED and turn.additions:
                if not prompts.is_silence(end.text):
                    add = self._ledger.add_to_answer
                    self._writes.add(
                        partial(add, turn.request, prompts.without_silence(end.text), State.WORKING)
                    )
                    turn.sent[""] = end.text.strip()
                prompt = ""
            else:
                return end
        return TurnEnd(Outcome.CRASHED)

    async def _make_room(
        self, session: Session, turn: Turn, runner: IRunner, remedies: list[ChoreKind]
    ) -> bool:
        # A compaction that was cancelled is no reason to forget the conversation.
        while remedies and not turn.ending:
            if await session.tidy(runner, remedies.pop(0)) is None:
                return True
        return False

    async def _conclude(self, session: Session, turn: Turn, end: TurnEnd, before: Request) -> None:
        """Each outcome is held until the ledger has it, and only then is anyone alerted."""
        request, ending = turn.request, turn.ending
        if end.outcome is Outcome.COMPLETED and not (ending and prompts.is_silence(end.text)):
            await self._complete(session, turn, end.text)
        elif not ending and (wait := self.wait_after(before, end)):
            await self.hold(request, wait, end)
        else:
            ending = ending or ending_for(end)
            if ending.reason is Reason.ERROR and session.note_failure(request, ending.detail):
                ending = replace(
                    ending, detail=f"{clip(ending.detail, 800).rstrip('.')}. {_TRY_CLEAR}"
                )
            await self._writes.complete(partial(self._ledger.end, request, ending))
            if ending.reason is not Reason.AGENT_STOPPED:  # Whoever stopped it knows.
                self._alert(request, ending)

    async def _complete(self, session: Session, turn: Turn, text: str) -> None:
        request = turn.request
        # A person who asked is owed the reasons. In a poll or between agents they are only noise.
        waited_for = request.from_person and not request.continues
        silent = prompts.is_silence(text) or (prompts.declines(text) and not waited_for)
        text = prompts.without_silence(text)
        if not silent and text.strip() not in turn.sent.values():
            await self._writes.complete(partial(self._ledger.answer, request, text))
        elif turn.sent or request.continues:
            key = next(reversed(turn.sent), "")
            await self._writes.complete(partial(self._ledger.answered_already, request, key))
        else:
            ending = Ending(State.DONE, Reason.NOTHING_TO_SAY, "with nothing to say")
            await self._writes.complete(partial(self._ledger.end, request, ending))
        session.note_success()
        if request.kind is not Kind.POLL or not silent:
            session.supervisor.answered()
        if request.kind is not Kind.POLL:
            took = duration(self._clock.seconds() - turn.began)
            self._alerts.raise_alert(
                "agent_complete", f"Finished {request.label}, in {took}.", request=request.number
            )

    async def hold(self, request: Request, wait: Wait, end: TurnEnd) -> None:
        await self._writes.complete(partial(self._ledger.hold, request, wait, end.error, end.cure))
        if wait.count > 1 or wait.reason is Reason.PROVIDER_DOWN:  # That may pass in seconds.
            return
        now = wall_time(self._clock)
        why = (
            f" ({clip(end.error, 500).rstrip('.')})" if request.place.is_open and end.error else ""
        )
        text = (
            f"The usage limit holds {request.label} until {moment(now + wait.seconds, now)}{why}."
        )
        if wait.reason is Reason.NEEDS_PERSON:
            cure = end.cure.rstrip(".") or "check its credit, plan and login, and the network"
            what = "A task" if request.job else "The queue"
            text = f"{what} is held at {request.label}{why}. To go on: {cure}; then !reset."
        self._alerts.raise_alert("agent_error", text, request=request.number)


def ending_for(end: TurnEnd) -> Ending:
    """How a request ends whose turn did not come to an answer."""
    if end.outcome in (Outcome.CRASHED, Outcome.CANCELLED):
        return Ending(State.INTERRUPTED, Reason.CRASHED, end.error or "the backend stopped")
    return Ending(State.FAILED, Reason.ERROR, end.error or end.outcome)
