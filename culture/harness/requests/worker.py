"""Takes one request from its prompt to its outcome."""

from dataclasses import replace

from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.daemon import AlertEvent
from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import IRunner
from culture.harness.chat.background import Background
from culture.harness.oversight.telemetry import AgentTelemetry
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import AWAITED, Ending, Kind, Reason, Request, State
from culture.harness.sessions import prompts
from culture.harness.sessions.chores import ChoreKind
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.session import Session
from culture.harness.sessions.settings import ProgramSettings
from culture.harness.sessions.turn import Turn
from culture.harness.wording import clip, duration, moment
from culture.net.alerts import RaiseAlert

# With no reset time given, that is about two days of waiting.
MAX_LIMIT_HITS = 50
FIRST_LIMIT_WAIT_SECONDS = 60
LONGEST_LIMIT_WAIT_SECONDS = 3600
LONGEST_TOLD_WAIT_SECONDS = 8 * 86400


class Worker:
    """Runs a request in its session, and records how the turn ended."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        settings: ProgramSettings,
        ledger: Ledger,
        background: Background,
        telemetry: AgentTelemetry,
        raise_alert: RaiseAlert,
    ) -> None:
        self._clock = clock
        self._settings = settings
        self._ledger = ledger
        self._background = background
        self._telemetry = telemetry
        self._raise_alert = raise_alert

    async def run(
        self, request: Request, session: Session, runner: IRunner, directory: DirectoryLock
    ) -> None:
        first = prompt = prompts.request_prompt(request)
        if request.is_held_by_limit:
            first = prompts.resumed_prompt(request, AWAITED[Reason.USAGE_LIMIT])
        waiting_since = request.changed_at
        request = self._ledger.begin(request)
        spans = self._telemetry.turn_began(request, waiting_since)
        with session.running(replace(request, trace=spans.trace), runner, directory) as turn:
            session.supervisor.turn_began(turn, prompt)
            try:
                end = await self._converse(session, turn, runner, first)
            except Exception as error:
                self._log.failure("Running {request}", request=request.label)
                session.program.rest()
                end = TurnEnd(Outcome.CRASHED, error=f"the backend failed: {error}")
            session.supervisor.turn_ended()
        self._telemetry.turn_ended(spans, turn, end.outcome)
        self._conclude(session, turn, replace(end, error=self._settings.masked(end.error)))

    def end(self, request: Request, ending: Ending) -> None:
        """Close a request that did not come to an answer, and raise the alert that is due."""
        self._ledger.end(request, ending)
        if ending.state is State.CANCELLED:
            return
        event: AlertEvent = "agent_timeout" if ending.reason is Reason.TIMED_OUT else "agent_error"
        # A provider's error, or a program's last words, can quote the request.
        why = f": {clip(ending.detail, 500)}" if request.place.is_open else "."
        self._raise_alert(event, f"{ending.state.capitalize()} {request.label}{why}")

    async def _converse(
        self, session: Session, turn: Turn, runner: IRunner, prompt: str
    ) -> TurnEnd:
        remedies = [ChoreKind.COMPACT, ChoreKind.CLEAR]
        unseen = background = await self._background.of(turn.request)
        while session.program.runner is runner:
            additions, turn.additions = turn.additions, []
            parts, unseen = [*unseen, prompt, *additions, session.supervisor.take_whisper()], []
            end = await turn.prompt("\n\n".join(filter(None, parts)))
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
                    self._ledger.add_to_answer(turn.request, end.text, State.WORKING)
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

    def _conclude(self, session: Session, turn: Turn, end: TurnEnd) -> None:
        request = turn.request
        if end.outcome is Outcome.COMPLETED and not (turn.ending and prompts.is_silence(end.text)):
            self._complete(session, turn, end.text)
        elif turn.ending and turn.ending.reason is Reason.AGENT_STOPPED:
            self._ledger.end(request, turn.ending)  # Whoever stopped the agent needs no alert.
        elif turn.ending:
            self.end(request, turn.ending)
        elif end.outcome is Outcome.USAGE_LIMIT and request.limit_hits < MAX_LIMIT_HITS:
            self._hold(request, end.retry_at)
        elif end.outcome in (Outcome.CRASHED, Outcome.CANCELLED):
            detail = end.error or "the backend stopped"
            self.end(request, Ending(State.INTERRUPTED, Reason.CRASHED, detail))
        else:
            self.end(request, Ending(State.FAILED, Reason.ERROR, end.error or end.outcome))

    def _complete(self, session: Session, turn: Turn, text: str) -> None:
        request = turn.request
        # In a poll, models often give their reasons and then the word for silence.
        last_line = text.strip().rpartition("\n")[2]
        declines = request.kind is Kind.POLL and last_line.strip("`*. ") == prompts.SILENCE
        silent = declines or prompts.is_silence(text)
        if not silent and text.strip() not in turn.sent.values():
            self._ledger.answer(request, text)
        elif turn.sent:
            self._ledger.move(request, State.DONE)
        else:
            ending = Ending(State.DONE, Reason.NOTHING_TO_SAY, "with nothing to say")
            self._ledger.end(request, ending)
        session.program.worked()
        if request.kind is not Kind.POLL or not silent:
            session.supervisor.answered()
        if request.kind is not Kind.POLL:
            took = duration(self._clock.seconds() - turn.began)
            self._raise_alert("agent_complete", f"Finished {request.label}, in {took}.")

    def _hold(self, request: Request, reset: float | None) -> None:
        now = self._clock.seconds()
        wait = min(FIRST_LIMIT_WAIT_SECONDS * 2**request.limit_hits, LONGEST_LIMIT_WAIT_SECONDS)
        if reset is not None and reset > now:
            wait = min(reset - now, LONGEST_TOLD_WAIT_SECONDS)
        when = moment(now + wait, now)
        self._ledger.hold_for_limit(request, now + wait, when)
        if not request.limit_hits:
            self._raise_alert("agent_error", f"The usage limit holds {request.label} until {when}.")
