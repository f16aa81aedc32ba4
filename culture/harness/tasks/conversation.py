"""The one turn of a job, in a session that is loaded for it and runs in its checkout."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from twisted.internet.defer import Deferred, DeferredLock

from culture.client import tasks
from culture.client.errors import Disconnected, Refused
from culture.client.work import Row
from culture.contracts.events import Outcome, TurnEnd
from culture.harness.places import Place, PlaceKind
from culture.harness.requests.request import Ending
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.sessions.prompts import is_silence, without_silence
from culture.harness.sessions.session import Session
from culture.harness.sessions.settings import TaskSetting
from culture.harness.sessions.turn import Conclusion
from culture.harness.tasks import prompts
from culture.harness.tasks.running import RunningJob
from culture.harness.work.tasks.records import Checkout
from culture.protocol.steps import StepKind
from culture.protocol.tasks import JobKind
from culture.protocol.work import State


class ProgramUnavailable(Exception):
    """The program did not start. That is no fault of the task, so it costs no attempt."""


class TurnResult(NamedTuple):
    """How a job's turn has ended."""

    end: TurnEnd
    ending: Ending | None  # Why it was ended early.
    conclusion: Conclusion | None

    @property
    def is_complete(self) -> bool:
        return self.end.outcome is Outcome.COMPLETED and not self.ending


@asynccontextmanager
async def session_in(run: RunningJob, checkout: Checkout) -> AsyncIterator[Session]:
    """Its program is ready. Afterwards that has ended, with all that it has started."""
    agent, job = run.parts.agent, run.job
    is_review = job.kind is JobKind.REVIEW
    review = run.request.msgid if is_review else ""
    place = Place(PlaceKind.TASK, f"{job.backlog}-{run.task}", review, f"task {run.task}")
    setting = TaskSetting(
        checkout.directory,
        {**agent.settings.runner.environment, **checkout.environment},
        prompts.system_prompt(job, agent.config.nick, agent.config.system_prompt),
    )
    session = run.session = run.parts.sessions.open_for_task(place, setting)
    session.job_record = run.record
    run.record.secrets += (session.token,)
    try:
        if not run.ending:
            session.program.start()
        await run.until(lambda: not session.program.is_launching)
        yield session
    finally:
        run.session = None
        await run.parts.sessions.unload(session, forget=is_review)


async def take_turn(
    run: RunningJob, session: Session, notes: Sequence[Row], first: str, whole: str
) -> TurnResult:
    """``whole`` is the prompt for a context that has been cleared in the middle of the turn."""
    agent, runner = run.parts.agent, session.program.runner
    if runner is None:
        fault = session.program.fault
        raise ProgramUnavailable(fault.describe(readable=True) if fault else "its program ended")
    if not run.before.is_held:
        agent.ledger.note_turn(run.request)
    steering = _Steering(run, session, len(notes))
    if run.job.kind is JobKind.WORK:
        run.hear_notes = steering.look
    # The checkout has a lock of its own, so this one has no line to wait in.
    directory = DirectoryLock(
        agent.reactor, None, agent.config.nick, agent.config.directory, agent.events
    )
    directory.request()
    request = replace(run.request, text=whole)
    turn, end = await run.parts.worker.take_turn(
        request, session, runner, directory, first, run.before.changed_at
    )
    result = TurnResult(end, turn.ending, turn.conclusion)
    # A turn that was cut off may not have kept what was steered into it.
    run.notes_given = steering.given if result.is_complete else len(notes)
    if result.is_complete or result.conclusion:
        session.conversation.set_notes_given(run.notes_given)
    text = without_silence(end.text)
    if result.is_complete and not is_silence(text) and text.strip() not in turn.sent.values():
        await agent.writes.complete(partial(_post_answer, run, text))
    return result


def _post_answer(run: RunningJob, text: str) -> None:
    run.answer_key = run.parts.agent.ledger.add_to_answer(run.request, text, State.WORKING)


class _Steering:
    """Brings new notes into a running turn. For any that it misses, the server reopens the task."""

    def __init__(self, run: RunningJob, session: Session, given: int) -> None:
        self.given = given
        self._run = run
        self._session = session
        self._one_at_a_time = DeferredLock()

    def look(self) -> None:
        if self._session.turn and not self._one_at_a_time.waiting:
            self._one_at_a_time.run(lambda: Deferred.fromCoroutine(self._steer()))

    async def _steer(self) -> None:
        run = self._run
        with suppress(Disconnected, Refused):
            notes = await tasks.notes(run.parts.connection.require(), run.task)
            for note in notes[self.given :]:
                turn = self._session.turn
                if not (turn and await turn.steer(prompts.note_prompt(run.job, note))):
                    return
                run.record.add(StepKind.STEERING, note["text"], by=note["by"])
                self.given += 1
