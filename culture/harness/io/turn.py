"""A request while the model works on it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import IRunner
from culture.harness.core.prompts import is_silence
from culture.harness.core.requests import Request, State
from culture.harness.core.wording import duration
from culture.harness.io.timers import Alarm

T = TypeVar("T")

# A program that has not ended its turn this long after a cancel is stopped.
CANCEL_SECONDS = 10
MAX_CLOSING_MESSAGES = 10


@dataclass
class Desk:
    """What an agent has in hand."""

    turn: "Turn | None" = None
    # The supervisor's advice, until a prompt can carry it.
    whisper: str | None = None
    # "compact" or "clear", to do between turns, and who to tell how it went.
    chores: dict[str, Callable[[str], None]] = field(default_factory=dict)
    tidying: str | None = None  # "compacting" or "clearing", while a chore runs.

    def take_whisper(self) -> list[str]:
        whisper, self.whisper = self.whisper, None
        return [whisper] if whisper else []


class Turn:
    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        request: Request,
        runner: IRunner,
        timeout: float,
        *,
        set_state: Callable[[State, str], object],
        kill: Callable[[], object],
    ) -> None:
        self.request = request
        self.began = clock.seconds()
        self.sent: dict[str, str] = {}  # What tools sent to where the answer goes, by key.
        self.open_calls: dict[str, str] = {}
        self.additions: list[str] = []  # For the next prompt of this same request.
        self.verdict: tuple[State, str] | None = None  # Why it was ended early.
        self.timed_out = False
        self.waits: dict[Deferred[Any], str] = {}
        self._clock = clock
        self._runner = runner
        self._timeout = timeout
        self._set_state = set_state
        self._prompting = False
        self._over = False
        self._steered = False
        self._closing_words: deque[str] = deque(maxlen=MAX_CLOSING_MESSAGES)
        self._time_left = float(timeout or "inf")
        self._deadline = Alarm(clock, self._time_out)
        self._deadline.after(self._time_left)
        self._overdue = Alarm(clock, kill)

    async def prompt(self, text: str) -> TurnEnd:
        if self.verdict:
            return TurnEnd(Outcome.CANCELLED)
        self._prompting, self._steered = True, False
        self._closing_words.clear()
        try:
            end = await self._runner.prompt(text)
        finally:
            self._prompting = False
            self._overdue.cancel()
            self.open_calls.clear()
            self._give_up_waiting()
        if self._steered and self._closing_words:
            # Steering that comes during the answer gets a message of its own, after the answer.
            return replace(end, text="\n\n".join(self._closing_words))
        return end

    def said(self, text: str) -> None:
        if not is_silence(text):
            self._closing_words.append(text)

    def calls(self, call_id: str, call: str) -> None:
        self.open_calls[call_id] = call
        self._closing_words.clear()

    def abort(self, state: State, reason: str) -> None:
        if self.verdict is None:
            self.verdict = state, reason
            self._cancel()

    async def steer(self, text: str) -> bool:
        """Get text to the model: into the turn, or else by cancel and continue."""
        if await self.inject(text):
            return True
        return self.interrupt_with(text)

    async def inject(self, text: str) -> bool:
        self._steered = True
        return self._prompting and await self._runner.steer(text)

    def interrupt_with(self, text: str) -> bool:
        if self._over or self.verdict:
            return False
        self.additions.append(text)
        self._cancel()
        return True

    async def wait_for(self, person: Deferred[T], what: str) -> T:
        """Wait with the time-out paused. ``person`` is cancelled if the turn ends first."""
        if self._over:
            person.cancel()
        elif not self.waits:
            self._time_left = self._deadline.due - self._clock.seconds()
            self._deadline.cancel()
            self._set_state(State.WAITING, what)
        self.waits[person] = what
        try:
            return await person
        finally:
            del self.waits[person]
            if not self.waits and not self._over:
                self._deadline.after(self._time_left)
                self._set_state(State.WORKING, "")

    def close(self) -> None:
        self._over = True
        self._give_up_waiting()
        self._deadline.cancel()
        self._overdue.cancel()

    def _give_up_waiting(self) -> None:
        for person in list(self.waits):
            person.cancel()

    def _time_out(self) -> None:
        self.timed_out = self.verdict is None
        self.abort(State.FAILED, f"it ran past its limit of {duration(self._timeout)}")

    def _cancel(self) -> None:
        if not self._overdue.is_set and (self._prompting or self.verdict):
            self._overdue.after(CANCEL_SECONDS)
            self._runner.cancel().addErrback(
                lambda failure: self._log.failure("Cancelling a turn", failure)
            )
