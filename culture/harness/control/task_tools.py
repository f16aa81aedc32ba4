"""The tools for tasks: ``task_add``, ``task_blocked`` and ``task_review``."""

import re
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

from culture.client import tasks
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.authority import Authority
from culture.harness.control.sending import WAITS_FOR_OWNER
from culture.harness.control.tool_rights import ToolContext
from culture.harness.requests.refusals import Refusals
from culture.harness.sessions.turn import Conclusion, Turn
from culture.harness.store.chains import ChainTable
from culture.harness.store.write_queue import WriteQueue
from culture.harness.work.git import top_folder
from culture.ipc import ControlError, results
from culture.ipc.results import Result
from culture.protocol.tasks import Cause, JobKind, TaskState

_NUMBERS = re.compile(r"[\s,]*(?:#?[0-9]{1,15}(?:[\s,]+|\Z))*")


@dataclass(frozen=True)
class TaskTools:
    """Each is refused outside the kind of turn that it is for."""

    connection: ConnectionState
    authority: Authority
    refusals: Refusals
    chains: ChainTable
    writes: WriteQueue

    async def task_add(
        self, context: ToolContext, text: str, to: str = "", after: str = ""
    ) -> Result:
        request = context.request
        if request is None or not self.authority.owns(request.chain.account):
            raise ControlError(
                "a task can be added only during an owner's request; "
                "an owner adds one with `culture task add` or !task"
            )
        if not _NUMBERS.fullmatch(after):
            raise ControlError("after must be the numbers of tasks, such as 3,4")
        # Each task is a turn of the chain, so tasks that add tasks come to an end.
        if why := self.refusals.looping(replace(request.chain, hops=request.chain.hops + 1)):
            raise ControlError(f"this request can add no more tasks: {why}")
        # A turn that is run again after a crash adds the same task only once.
        key = sha256(repr((request.msgid, text, to, after)).encode()).hexdigest()[:24]
        own = request.job.repository if request.job else top_folder(self.authority.agent.directory)
        number = await tasks.add(
            self.connection.require(),
            text,
            to=to.removeprefix("@") or None,
            repository=str(own) if own and not to else None,
            after=map(int, re.findall("[0-9]+", after)),
            on_behalf=request.msgid,
            key=key,
        )
        self.writes.add(partial(self.chains.note_turn, request.chain.root, f"task {key}"))
        return results.result(f"Added task {number}.", number=number)

    async def task_blocked(self, context: ToolContext, reason: str) -> Result:
        turn = _turn_of(context, JobKind.WORK, "task_blocked is only for the work on a task")
        if not reason.strip():
            raise ControlError("say what you need from a person")
        turn.block(Cause.NEEDS_PERSON, reason)
        return results.result(WAITS_FOR_OWNER)

    async def task_review(self, context: ToolContext, verdict: str, comment: str = "") -> Result:
        turn = _turn_of(context, JobKind.REVIEW, "task_review is only for the review of a task")
        if verdict == "accept":
            turn.conclusion = Conclusion(TaskState.CHECKING, "", comment)
        elif comment.strip():
            turn.conclusion = Conclusion(TaskState.QUEUED, Cause.CHANGES_ASKED, comment)
        else:
            raise ControlError("say in the comment what must change")
        return results.result("Your verdict is noted. End your turn now.")


def _turn_of(context: ToolContext, kind: JobKind, refusal: str) -> Turn:
    turn = context.turn
    if turn is None or turn.request.job is None or turn.request.job.kind is not kind:
        raise ControlError(f"{refusal}, and this is none; say it in your answer")
    if turn.ending or turn.is_over:
        raise ControlError("this turn has ended")
    return turn
