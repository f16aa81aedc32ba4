"""What each kind of job does, from its claim to its result."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from culture.client import tasks, work
from culture.client.errors import Refused
from culture.client.protocol import CultureClient
from culture.contracts.events import TurnEnd
from culture.harness.requests.request import Ending
from culture.harness.requests.worker import ending_for
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.tasks import prompts
from culture.harness.tasks.conversation import TurnResult, session_in, take_turn
from culture.harness.tasks.running import RunningJob
from culture.harness.work.git import GitError, top_folder
from culture.harness.work.tasks.records import Obstacle, Outcome
from culture.net.processes import ending_abandoned
from culture.protocol.names import fold
from culture.protocol.steps import StepKind, StepState
from culture.protocol.tasks import Cause, JobKind, TaskState
from culture.protocol.work import Reason, State, StepReport, read

STEPS_HANDED_OVER = 30
_SETBACKS = {
    Reason.CRASHED: (TaskState.QUEUED, Cause.CRASHED),
    Reason.TIMED_OUT: (TaskState.QUEUED, Cause.TIMED_OUT),
    Reason.ERROR: (TaskState.QUEUED, Cause.ERROR),
    Reason.STOPPED: (TaskState.FAILED, Cause.STOPPED),
}
_NO_VERDICT = Ending(State.FAILED, Reason.ERROR, "the reviewer gave no verdict")
_LOST = Ending(State.INTERRUPTED, Reason.CRASHED, "the agent stopped in the middle of it")
_NOT_CURRENT = Ending(State.CANCELLED, Reason.WITHDRAWN, "taken back before it could land")


@dataclass(frozen=True)
class JobResult:
    """With no outcome, the server decides by the ending what becomes of the task."""

    outcomes: Sequence[Outcome] = ()
    ending: Ending | None = None
    end: TurnEnd | None = None  # Of a turn that failed by itself, and so may be held instead.


async def recover(run: RunningJob) -> JobResult:
    """After a crash of the daemon, which may have come between landing and its report."""
    if run.job.kind in (JobKind.WORK, JobKind.LAND) and (landed := await _landed(run)):
        return landed
    return JobResult(ending=_LOST)


async def _work(run: RunningJob) -> JobResult:
    if landed := await _landed(run):
        return landed
    job, workshop = run.job, run.workshop
    notes = await run.with_server(partial(tasks.notes, number=run.task))
    row = await run.with_server(partial(_row, run))
    steps = await run.with_server(partial(_earlier_steps, run))
    if job.cause in (Cause.CRASHED, Cause.HANDED_OVER) and job.previous_agent:
        await run.off(_end_strays, run.parts.home.agent_state(job.previous_agent))
    await _prepare_branch(run)
    with await run.off(workshop.open_checkout, run.task, run.recipe) as checkout:
        prompt = partial(
            prompts.work_prompt,
            job,
            checkout=checkout,
            row=row,
            check=run.recipe.check,
            steps=steps,
            was_held=run.before.is_held,
        )
        async with session_in(run, checkout) as session:
            given = session.conversation.notes_given
            first, whole = prompt(notes[given:], is_new=not given), prompt(notes, is_new=True)
            turn = await take_turn(run, session, notes, first, whole)
        sent_back = None
        if run.may_use_git:
            sent_back = await run.off(workshop.commit, run.task, job.title, job.agent)
    is_handed_in = turn.is_complete and not turn.conclusion
    if is_handed_in and not sent_back:
        return await _land(run)
    await _send_diff(run)
    return JobResult([sent_back]) if is_handed_in and sent_back else _result_of(run, turn)


async def _prepare_branch(run: RunningJob) -> None:
    """The task is to start from the person's latest commits, and from a check that passes."""
    job, workshop = run.job, run.workshop
    # New tasks share one failure. One that comes again may follow a repair that git cannot see.
    afresh = bool(job.previous)
    try:
        for outcome in await run.off(workshop.restack, run.task, run.recipe, afresh):
            run.parts.agent.writes.add(partial(run.report, outcome))
    except Obstacle as obstacle:
        if not (job.skips_base and obstacle.cause in (Cause.BASE_FAILS, Cause.SETUP_FAILS)):
            raise
    if not job.skips_base:
        await run.off(workshop.check_base, run.recipe, afresh)


async def _review(run: RunningJob) -> JobResult:
    notes = await run.with_server(partial(tasks.notes, number=run.task))
    diff = await run.off(run.workshop.patch, run.task, run.record.secrets)
    prompt = prompts.review_prompt(run.job, notes, diff)
    recipe = run.recipe
    if top_folder(recipe.folder) != Path(run.job.repository):  # Its `setup` is another project's.
        recipe = replace(recipe, folder=Path(), setup=None)
    with await run.off(run.workshop.open_review, run.task, recipe) as checkout:
        async with session_in(run, checkout) as session:
            turn = await take_turn(run, session, notes, prompt, prompt)
    if turn.is_complete and not turn.conclusion:
        return JobResult(ending=_NO_VERDICT)
    return _result_of(run, turn)


async def _land_again(run: RunningJob) -> JobResult:
    return await _landed(run) or await _land(run)


async def _withdraw(run: RunningJob) -> JobResult:
    job = run.job
    return JobResult(await run.off(run.workshop.withdraw, job.tasks, run.recipe, job.drop))


async def _accept(run: RunningJob) -> JobResult:
    """It changes the person's files, so no agent's turn may be running among them."""
    agent, top = run.parts.agent, Path(run.job.repository)
    line = DirectoryLock(agent.reactor, run.parts.home.locks, agent.config.nick, top, agent.events)
    try:
        line.request()
        await run.wait_for(line.when_held())
        return JobResult(await run.off(run.workshop.accept, run.job.tasks, run.recipe))
    finally:
        line.release()


KINDS: Mapping[JobKind, Callable[[RunningJob], Awaitable[JobResult]]] = {
    JobKind.WORK: _work,
    JobKind.REVIEW: _review,
    JobKind.LAND: _land_again,
    JobKind.WITHDRAW: _withdraw,
    JobKind.ACCEPT: _accept,
}


def _result_of(run: RunningJob, turn: TurnResult) -> JobResult:
    if turn.conclusion and not run.ending:
        return JobResult([Outcome(run.task, *turn.conclusion)])
    early = run.ending or turn.ending
    ending, outcomes = early or ending_for(turn.end), []
    # The ending alone would do for the task, but only an outcome says where its diff is.
    if run.has_diff and ending.reason in _SETBACKS:
        outcomes = [Outcome(run.task, *_SETBACKS[ending.reason], ending.detail)]
    return JobResult(outcomes, ending, None if early else turn.end)


async def _landed(run: RunningJob) -> JobResult | None:
    """Git is the truth: a task that is on the branch is not done again."""
    if outcome := await run.off(run.workshop.landed, run.task):
        await _send_diff(run)
        return JobResult([outcome])
    return None


async def _land(run: RunningJob) -> JobResult:
    agent = run.parts.agent
    agent.writes.add(partial(run.report, Outcome(run.task, TaskState.CHECKING)))
    needs_review = run.job.kind is JobKind.WORK and agent.config.reviewer
    may_land = None if needs_review else run.may_land
    land = partial(run.off, run.workshop.land, run.task, run.recipe, run.job.after, may_land)
    outcome = await run.with_server(lambda _: land())
    await _send_diff(run)
    return JobResult([outcome]) if outcome else JobResult(ending=_NOT_CURRENT)


async def _send_diff(run: RunningJob) -> None:
    """The task's whole diff becomes that of the job's request."""
    if not run.may_use_git:
        return
    agent, record = run.parts.agent, run.record
    try:
        diff = await run.off(run.workshop.patch, run.task, record.secrets)
    except (GitError, OSError) as error:  # What has become of the task must still be reported.
        record.add(StepKind.CHANGES, f"There is no diff: {error}.", state=StepState.FAILED)
        return
    record.add(StepKind.CHANGES, diff.text, changes=diff.changes)

    def write() -> None:
        agent.ledger.note_changes(run.request, diff.changes)
        for report in diff.reports(run.request.msgid, record.count):
            agent.records.send(run.request, report)

    await agent.writes.complete(write)
    run.has_diff = bool(diff.parts)


def _end_strays(state: Path) -> None:
    """A program can outlive its daemon, and must not go on writing in the checkout."""
    for pause in ending_abandoned(state.glob("sessions/*/*/runs/*")):
        time.sleep(pause)


async def _row(run: RunningJob, client: CultureClient) -> work.Row:
    """It has the reviewer's comment, and the error that cut the last turn off."""
    rows, _ = await work.page(client, "TASKS", server=run.parts.server, number=run.task)
    return rows[0]


async def _earlier_steps(run: RunningJob, client: CultureClient) -> list[StepReport]:
    """The end of the record of another agent's job. The work goes on without it, if need be."""
    job = run.job
    if job.previous and fold(job.previous_agent) != fold(job.agent):
        with suppress(Refused):
            rows, _ = await work.page(
                client,
                "STEPS",
                agent=job.previous_agent,
                msgid=job.previous,
                last=STEPS_HANDED_OVER,
            )
            return [read(StepReport, row) for row in rows]
    return []
