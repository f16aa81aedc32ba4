"""A request while the model works on it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import IRunner
from culture.contracts.optional import IImageRunner
from culture.harness.files.fetching import TurnFiles
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.prompts import is_silence
from culture.harness.timer import Timer
from culture.harness.wording import duration
from culture.harness.work.checkpoints import Checkpoint, NoSnapshots
from culture.harness.work.record import Record
from culture.protocol.tasks import Cause, TaskState
from culture.protocol.work import Reason, Spending, State

T = TypeVar("T")

# A program that has not ended its turn this long after a cancel is stopped.
CANCEL_SECONDS = 10
MAX_CLOSING_MESSAGES = 10
_BLOCKED = Ending(State.DONE, Reason.ANSWER, "the task needs a person")


class Conclusion(NamedTuple):
    """What a job's turn has decided about its task: that it is blocked, or a review's verdict."""

    state: TaskState
    cause: str = ""
    detail: str = ""


class Turn:
    """One attempt at a request: its prompts, its time limit, and what it waits for."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        request: Request,
        runner: IRunner,
        timeout: float,
        directory: DirectoryLock,
        record: Record,
        checkpoint: Checkpoint | NoSnapshots,
        files: TurnFiles,
        *,
        set_state: Callable[[State, Reason | None], object],
        kill: Callable[[], object],
    ) -> None:
        self.request = request
        self.record = record
        self.checkpoint = checkpoint
        self.files = files
        self.began = clock.seconds()
        self.spent = Spending()
        self.sent: dict[str, str] = {}  # What tools sent to where the answer goes, by key.
        self.open_calls: dict[str, str] = {}
        self.additions: list[str] = []  # For the next prompt of this same request.
        self.ending: Ending | None = None  # Why it was ended early.
        self.conclusion: Conclusion | None = None
        self.waits: dict[Deferred[Any], Reason] = {}
        self.awaited_agents: list[str] = []  # Folded nicks, once for each question to them.
        self.has_answered = False  # One of its prompts has ended.
        self._clock = clock
        self._runner = runner
        self._timeout = timeout
        self._directory = directory
        self._set_state = set_state
        self._prompting = False
        self.is_over = False
        self._steered = False
        self._closing_words: list[str] = []
        self._time_left = float(timeout or "inf")
        self._deadline = Timer(clock, self._time_out)
        self._deadline.after(self._time_left)
        self._overdue = Timer(clock, kill)

    async def prompt(self, text: str) -> TurnEnd:
        fetched = await self.files.for_prompt(text)
        with suppress(CancelledError):
            await self.wait_for_directory()
        if self.ending:
            return TurnEnd(Outcome.CANCELLED)
        self._prompting, self._steered = True, False
        self._closing_words.clear()
        try:
            if fetched.images and IImageRunner.providedBy(self._runner):
                images = list(fetched.images.values())
                end = await self._runner.prompt_with_images(fetched.text, images)
            else:
                end = await self._runner.prompt(fetched.text)
        finally:
            self._prompting, self.has_answered = False, True
            self._overdue.cancel()
            self.open_calls.clear()
            self.record.cut_off_calls()
            self._give_up_waiting()
        self.files.note_end(fetched, end.outcome)
        if self._steered and self._closing_words:
            # Steering that comes during the answer gets a message of its own, after the answer.
            return replace(end, text="\n\n".join(self._closing_words))
        return end

    def said(self, text: str) -> None:
        if len(self._closing_words) == MAX_CLOSING_MESSAGES:
            self._closing_words[-1] = f"[Some messages are left out here.]\n\n{text}"
        elif not is_silence(text):
            self._closing_words.append(text)

    def calls(self, call_id: str, call: str) -> None:
        self.open_calls[call_id] = call
        self._closing_words.clear()
        if len(self.open_calls) > 1 and not self.awaited_agents:
            self.checkpoint.open()

    def abort(self, ending: Ending) -> None:
        if self.ending is None:
            self.ending = ending
            self._cancel()
            self.files.give_up()
            if not self._prompting:
                self._give_up_waiting()

    def block(self, cause: Cause, detail: str) -> None:
        """End a job's turn, so that the agent is free while the task waits for a person."""
        if not (self.ending or self.is_over):
            self.conclusion = Conclusion(TaskState.BLOCKED, cause, detail)
            self.abort(_BLOCKED)

    async def steer(self, text: str) -> bool:
        """Get text to the model: into the turn, or else by cancel and continue."""
        if await self.inject(text):
            return True
        return self.interrupt_with(text)

    async def inject(self, text: str) -> bool:
        if self._prompting:
            text = await self.files.added_to(text)
        self._steered = True
        return self._prompting and await self._runner.steer(text)

    def interrupt_with(self, text: str) -> bool:
        if self.is_over or self.ending:
            return False
        self.additions.append(text)
        self._cancel()
        return True

    async def wait_for(self, awaited: Deferred[T], reason: Reason) -> T:
        """Wait with the time limit paused. ``awaited`` is cancelled if the turn ends first."""
        if self.is_over:
            awaited.cancel()
        elif not self.waits:
            self._time_left = self._deadline.due - self._clock.seconds()
            self._deadline.cancel()
            self._set_state(State.WAITING, reason)
        self.waits[awaited] = reason
        try:
            return await awaited
        finally:
            del self.waits[awaited]
            if not self.waits and not self.is_over:
                self._deadline.after(self._time_left)
                self._set_state(State.WORKING, None)

    async def wait_for_person(self, answer: Deferred[T], reason: Reason) -> T:
        """The person may edit files before they answer, and that is not the turn's doing."""
        if len(self.open_calls) <= 1:  # Or else another call may be changing files meanwhile.
            self.checkpoint.close()
        try:
            return await self.wait_for(answer, reason)
        finally:
            if not (self.awaited_agents or self.is_over or self.ending):
                await self.checkpoint.open()

    async def wait_for_agents(self, answer: Deferred[T], agents: set[str]) -> T:
        """Wait for an answer without the directory, since those who are asked may need it."""
        if self.is_over:
            return await self.wait_for(answer, Reason.ANSWER)
        self.awaited_agents += agents
        self.checkpoint.close().addCallback(lambda _: self._lend_directory())
        try:
            return await self.wait_for(answer, Reason.ANSWER)
        finally:
            for agent in agents:
                self.awaited_agents.remove(agent)
            if not (self.awaited_agents or self.is_over or self.ending):
                self._directory.request()
                await self.wait_for_directory()

    async def wait_for_directory(self) -> None:
        if not (self._directory.held or self.ending):
            await self.wait_for(self._directory.when_held(), Reason.DIRECTORY)
        if not self.ending:
            await self.checkpoint.open()

    def close(self) -> None:
        if self.is_over:
            return
        self.is_over = True
        self.files.give_up()
        self._give_up_waiting()
        self._deadline.close()
        self._overdue.close()
        self.record.end_turn(self.spent)

    def _lend_directory(self) -> None:
        if self.awaited_agents and not self.is_over:
            self._directory.release()

    def _give_up_waiting(self) -> None:
        for awaited in list(self.waits):
            awaited.cancel()

    def _time_out(self) -> None:
        detail = f"it ran past its limit of {duration(self._timeout)}"
        self.abort(Ending(State.FAILED, Reason.TIMED_OUT, detail))

    def _cancel(self) -> None:
        if not self._overdue.is_set and (self._prompting or self.ending):
            self._overdue.after(CANCEL_SECONDS)
            self._runner.cancel().addErrback(
                lambda failure: self._log.failure("Cancelling a turn", failure)
            )
