"""Takes one request from its prompt to its outcome."""

from dataclasses import replace
from functools import partial

from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.daemon import AlertEvent
from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import BackendError, IRunner
from culture.harness.core import prompts
from culture.harness.core.requests import USAGE_LIMIT, Kind, Request, State
from culture.harness.core.spending import Spending
from culture.harness.core.wording import clip, duration, moment
from culture.harness.io.background import Background
from culture.harness.io.database import Database
from culture.harness.io.ledger import Ledger
from culture.harness.io.measures import Measures
from culture.harness.io.outcomes import Outcomes, RaiseAlert
from culture.harness.io.program import Program
from culture.harness.io.supervisor import Supervisor
from culture.harness.io.turn import Desk, Turn

CHORE_SECONDS = 600
# With no reset time given, that is about two days of waiting.
MAX_LIMIT_HITS = 50
FIRST_LIMIT_WAIT_SECONDS = 60
LONGEST_LIMIT_WAIT_SECONDS = 3600
LONGEST_TOLD_WAIT_SECONDS = 8 * 86400


class Worker:
    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        turn_timeout: float,
        desk: Desk,
        program: Program,
        database: Database,
        ledger: Ledger,
        outcomes: Outcomes,
        supervisor: Supervisor,
        background: Background,
        measures: Measures,
        raise_alert: RaiseAlert,
    ) -> None:
        self._clock = clock
        self._turn_timeout = turn_timeout
        self._desk = desk
        self._program = program
        self._database = database
        self._ledger = ledger
        self._outcomes = outcomes
        self._supervisor = supervisor
        self._background = background
        self._measures = measures
        self._raise_alert = raise_alert

    async def work(self, request: Request, runner: IRunner) -> None:
        resumed, waiting_since = request.reason == USAGE_LIMIT, request.changed_at
        prompt = prompts.request_prompt(request)
        self._supervisor.turn_began(prompt)
        # Once the model has the prompt, nothing may make us forget that it does.
        with self._database.surviving_power_loss(), self._database.transaction():
            request = self._outcomes.move(request, State.WORKING)
            self._ledger.spend(Spending(turns=0 if resumed else 1))
        request = self._measures.turn_began(request, waiting_since)
        turn = self._desk.turn = Turn(
            self._clock,
            request,
            runner,
            self._turn_timeout,
            set_state=partial(self._outcomes.move, request),
            kill=self._program.rest,
        )
        try:
            first = prompts.resumed_prompt(request, USAGE_LIMIT) if resumed else prompt
            end = await self._converse(turn, runner, first)
        except Exception as error:
            self._log.failure("Running {origin}", origin=request.origin)
            self._program.rest()
            end = TurnEnd(Outcome.CRASHED, error=f"the backend failed: {error}")
        finally:
            turn.close()
            self._desk.turn = None
        self._measures.turn_ended(end.outcome, turn.verdict[0] if turn.verdict else None)
        self._conclude(turn, replace(end, error=self._program.masked(end.error)))

    async def do_chores(self, runner: IRunner) -> None:
        chore = next(iter(self._desk.chores))
        tell = self._desk.chores.pop(chore)
        self._desk.tidying = f"{chore}ing"
        try:
            error = await self._tidy(runner, chore)
        finally:
            self._desk.tidying = None
        tell(f"Could not {chore} the context: {error}" if error else f"The context is {chore}ed.")

    def interrupted(self, request: Request, reason: str) -> None:
        self._outcomes.end(request, State.INTERRUPTED, reason)
        self._raise_alert("agent_error", f"Interrupted {request.origin}{_why(request, reason)}")

    async def _converse(self, turn: Turn, runner: IRunner, prompt: str) -> TurnEnd:
        remedies = ["compact", "clear"]
        unseen = background = await self._background.of(turn.request)
        while self._program.runner is runner:
            additions, turn.additions = turn.additions, []
            parts, unseen = [*unseen, prompt, *additions, *self._desk.take_whisper()], []
            end = await turn.prompt("\n\n".join(filter(None, parts)))
            if turn.verdict or self._program.runner is not runner:
                return end
            if end.outcome is Outcome.CONTEXT_FULL and await self._make_room(
                turn, runner, remedies
            ):
                turn.additions[:0], unseen = additions, background
                prompt = prompts.resumed_prompt(turn.request, "a full context")
            elif end.outcome is Outcome.CANCELLED and turn.additions:
                # A program that is cancelled early may not have kept the prompt.
                prompt = prompts.resumed_prompt(turn.request, "the message below it")
            elif end.outcome is Outcome.COMPLETED and turn.additions:
                if not prompts.is_silence(end.text):
                    self._outcomes.answer(turn.request, end.text, State.WORKING)
                    turn.sent[""] = end.text.strip()
                prompt = ""
            else:
                return end
        return TurnEnd(Outcome.CRASHED)

    async def _make_room(self, turn: Turn, runner: IRunner, remedies: list[str]) -> bool:
        # A compaction that was cancelled is no reason to forget the conversation.
        while remedies and not turn.verdict:
            if await self._tidy(runner, remedies.pop(0)) is None:
                return True
        return False

    async def _tidy(self, runner: IRunner, chore: str) -> str | None:
        """Compact or clear. Returns what went wrong, if anything did."""
        do = runner.compact if chore == "compact" else runner.clear
        try:
            await do().addTimeout(CHORE_SECONDS, self._clock)
        except BackendError as error:
            self._log.warn("Cannot {chore}: {error}", chore=chore, error=str(error))
            return self._program.masked(str(error))
        except TimedOut:
            self._program.rest()
            return f"it took more than {duration(CHORE_SECONDS)}"
        return None

    def _conclude(self, turn: Turn, end: TurnEnd) -> None:
        request = turn.request
        if end.outcome is Outcome.COMPLETED and not (turn.verdict and prompts.is_silence(end.text)):
            self._complete(turn, end.text)
        elif turn.verdict:
            self._outcomes.end(request, *turn.verdict)
            if turn.verdict[0] is State.FAILED:
                event: AlertEvent = "agent_timeout" if turn.timed_out else "agent_error"
                self._raise_alert(event, f"Ended {request.origin}: {turn.verdict[1]}.")
        elif end.outcome is Outcome.USAGE_LIMIT and request.limit_hits < MAX_LIMIT_HITS:
            self._hold(request, end.retry_at)
        elif end.outcome in (Outcome.CRASHED, Outcome.CANCELLED):
            self.interrupted(request, end.error or "the backend stopped")
        else:
            reason = end.error or end.outcome
            self._outcomes.end(request, State.FAILED, reason)
            self._raise_alert("agent_error", f"Failed {request.origin}{_why(request, reason)}")

    def _complete(self, turn: Turn, text: str) -> None:
        request = turn.request
        # In a poll, models often give their reasons and then the word for silence.
        last_line = text.strip().rpartition("\n")[2]
        declines = request.kind is Kind.POLL and last_line.strip("`*. ") == prompts.SILENCE
        silent = declines or prompts.is_silence(text)
        if not silent and text.strip() not in turn.sent.values():
            self._outcomes.answer(request, text)
        elif turn.sent or request.kind is Kind.POLL:
            self._outcomes.move(request, State.DONE)
        else:
            self._outcomes.end(request, State.DONE, "is done, with nothing to say")
        self._program.worked()
        if request.kind is not Kind.POLL or not silent:
            self._supervisor.turn_ended()
        if request.kind is not Kind.POLL:
            took = duration(self._clock.seconds() - turn.began)
            self._raise_alert("agent_complete", f"Finished {request.origin}, in {took}.")

    def _hold(self, request: Request, reset: float | None) -> None:
        now = self._clock.seconds()
        wait = min(FIRST_LIMIT_WAIT_SECONDS * 2**request.limit_hits, LONGEST_LIMIT_WAIT_SECONDS)
        if reset is not None and reset > now:
            wait = min(reset - now, LONGEST_TOLD_WAIT_SECONDS)
        when = moment(now + wait, now)
        self._outcomes.hold(request, now + wait, when)
        if not request.limit_hits:
            self._raise_alert(
                "agent_error", f"The usage limit holds {request.origin} until {when}."
            )


def _why(request: Request, reason: str) -> str:
    """The end of an alert. A provider's error, or a program's last words, can quote the request."""
    return "." if request.kind is Kind.DM else f": {clip(reason, 500)}"
