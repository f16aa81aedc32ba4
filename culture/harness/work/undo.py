"""``!undo``: takes back what a request did to files, between turns."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from twisted.internet.defer import Deferred

from culture.harness.chat.outbox import Outbox
from culture.harness.control.authority import Caller
from culture.harness.events import ChoreChanged, Events
from culture.harness.places import Address, ReplyTo
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Request
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.harness.sessions.directory_lock import DirectoryLock
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.work.checkpoints import FAULTS, Checkpoints
from culture.harness.work.diffs import named
from culture.harness.work.merging import Clash
from culture.harness.work.record import Records
from culture.harness.work.snapshots import Span
from culture.ipc import ControlError
from culture.protocol.steps import Changes, StepKind, StepState
from culture.protocol.work import OPEN_STATES


class _Order(NamedTuple):
    """An undo that was asked for, as its chore stores it."""

    number: int
    by: str
    identity: str
    in_channel: bool
    may_read: bool  # Whether the one who asked may be told the names of its files.


class _Result(NamedTuple):
    text: str  # Anyone may read this.
    detail: str = ""  # This can name files.
    span: Span | None = None  # What was done, if anything was.


@dataclass
class Undo:
    """Stores an undo as a chore when it is asked for, carries it out, and reports."""

    store: Store
    writes: WriteQueue
    ledger: Ledger
    records: Records
    outbox: Outbox
    checkpoints: Checkpoints
    directory: DirectoryLock
    events: Events
    is_busy: Callable[[], bool]
    _awaited: Deferred[str] | None = None
    _asked: Chore | None = None  # The latest that was asked of this process.

    @property
    def waiting(self) -> Chore | None:
        return next((each for each in self.store.chores.all() if each.kind is ChoreKind.UNDO), None)

    def latest(self, caller: Caller) -> Request:
        """The request that is meant when none is named. Raises `ControlError` if in doubt."""
        request = self.store.requests.find(self.store.spans.latest_with_files() or 0)
        if request is None or request.changes is None:
            raise ControlError("no request has changed files, as far as my checkpoints show")
        if request.changes.undone:
            raise ControlError(
                f"request {request.number} is undone already; !undo {request.number} puts its "
                "changes back, and an earlier request needs its number"
            )
        if not _may_read(caller, request):
            raise ControlError("the latest change was asked for in private, so give a number")
        return request

    def ask(self, request: Request, caller: Caller, reply_to: ReplyTo | None) -> str:
        """Returns why it waits, or nothing if the result comes at once. Raises `ControlError`."""
        if earlier := self.waiting:
            number = _Order(*json.loads(earlier.argument)).number
            raise ControlError(f"the undo of request {number} is not done yet; ask again after it")
        if request.state not in OPEN_STATES and (nothing := _why_nothing(request)):
            raise ControlError(nothing)
        may_read = _may_read(caller, request)
        order = _Order(request.number, caller.name, caller.identity, bool(caller.target), may_read)
        chore = Chore(ChoreKind.UNDO, request.place, reply_to, json.dumps(order))
        self.store.chores.add(chore)
        self._asked = chore
        self.events.publish(ChoreChanged(chore))
        waits = f"The undo of request {request.number} waits"
        if self.is_busy():
            return f"{waits} for this turn to end."
        self.directory.request()
        if self.directory.ahead:
            return f"{waits} for {self.directory.ahead} to leave the directory."
        return ""

    def when_done(self) -> Deferred[str]:
        """The result of the undo that waits. A refusal is a `ControlError`."""
        self._awaited = Deferred()
        return self._awaited

    async def do(self, chore: Chore) -> None:
        await self.checkpoints.in_order(partial(self._do, chore))
        self.checkpoints.prune()

    async def _do(self, chore: Chore) -> None:
        order = _Order(*json.loads(chore.argument))
        request = self.store.requests.find(order.number)
        result = _Result(f"Request {order.number} is no longer kept.")
        try:
            if request:
                result = await self._attempt(request, resumed=chore != self._asked)
        except Exception:
            # A fault of ours must not be met again and again.
            result = _Result(f"The undo of request {order.number} failed; my log says why.")
            raise
        finally:
            await self.writes.complete(partial(self._conclude, chore, order, request, result))
            awaited, self._awaited = self._awaited, None
            if awaited and result.span:
                awaited.callback(f"{result.text} {result.detail}")
            elif awaited:
                awaited.errback(ControlError(f"{result.text} {result.detail}".rstrip(". ")))

    async def _attempt(self, request: Request, resumed: bool) -> _Result:
        changes, number = request.changes or Changes(), request.number
        verb = "put back the changes of" if changes.undone else "undo"
        refusal = f"I cannot {verb} request {number}"
        if nothing := _why_nothing(request):
            return _Result(f"{nothing.capitalize()}.")
        stored = self.store.spans.of(number)
        chosen = [each for each in stored if each.is_undo] or stored
        try:
            span, paths = await self.checkpoints.take_back(
                [Span(each.before, each.after) for each in chosen if each.after], resumed
            )
        except Clash as clash:
            why = "later changes are in the way. No file was touched"
            return _Result(f"{refusal}: {why}.", f"Changed since: {named(clash.paths)}.")
        except FAULTS as error:
            return _Result(f"{refusal}.", f"The cause: {error}.")
        counts, files = (
            replace(changes, commits=0, undone=False),
            f"Files: {named(paths) or 'none'}.",
        )
        if changes.undone:
            text = f"Put back the changes of request {number}: {counts}."
            return _Result(f"{text} !undo {number} takes them back again.", files, span)
        text = f"Undid request {number}: {counts}."
        if changes.commits:
            text += " What it committed stays in the history; only the files are changed."
        if any(each.is_late for each in stored):
            text += " That includes whatever was changed while the agent was down."
        return _Result(f"{text} !undo {number} again puts the changes back.", files, span)

    def _conclude(
        self, chore: Chore, order: _Order, request: Request | None, result: _Result
    ) -> None:
        self.store.chores.remove(chore)
        if request and request.changes:
            changes, state = request.changes, StepState.FAILED
            if result.span:
                changes, state = replace(changes, undone=not changes.undone), StepState.DONE
                self.store.spans.add_undo(request.number, *result.span, changes.undone)
                self.ledger.note_changes(request, changes)
            text = f"{result.text} {result.detail}".strip()
            record = self.records.of(request)
            record.add(StepKind.UNDO, text, state=state, by=order.by, changes=changes)
        if chore.reply_to:
            self._reply(chore.reply_to, order, result)

    def _reply(self, to: ReplyTo, order: _Order, result: _Result) -> None:
        more = result.detail
        if more and not order.may_read:
            more = "Its record says more, to those who may read it."
        elif more and order.in_channel:
            private = ReplyTo(Address(order.by, order.identity), "", to.msgid)
            self.outbox.reply(private, f"{result.text} {more}")
            more = "I have told you more in a DM."
        self.outbox.reply(to, f"{result.text} {more}".strip(), refused=not result.span)


def _may_read(caller: Caller, request: Request) -> bool:
    return caller.place is None or caller.may_read(request.place) or request.is_by(caller.identity)


def _why_nothing(request: Request) -> str:
    if request.changes is None:
        return f"request {request.number} has no checkpoint"
    if not request.changes.files:
        stay = ", and its commits stay" if request.changes.commits else ""
        return f"request {request.number} changed no file{stay}"
    return ""
