"""Snapshots the directory around each turn, and reports what the turn changed."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred, DeferredLock, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.harness.events import CheckpointsRecovered, Events
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Request
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.timer import Timer
from culture.harness.work.diffs import Diff, diff_of
from culture.harness.work.git import Git, GitError, is_in_repository
from culture.harness.work.record import Record, Records
from culture.harness.work.reversal import take_back
from culture.harness.work.scanner import Scanner
from culture.harness.work.snapshots import NoCheckpoint, SnapshotStore, Span
from culture.protocol.steps import StepKind, StepState

T = TypeVar("T")
InThread = Callable[[Callable[[], Any]], Deferred[Any]]

# An agent that is stopping waits this long for git. Its next start finishes the checkpoint.
STOP_SECONDS = 3
TAKEN_LATE = (
    "The later snapshot was taken when the agent started again, so this includes whatever "
    "anyone changed while it was down."
)
FAULTS = (GitError, NoCheckpoint, OSError)


class Checkpoints(Service):
    """Does the git work of one agent, one piece at a time and off the reactor."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        in_thread: InThread,
        directory: Path,
        folder: Path,
        private: Sequence[Path],
        store: Store,
        writes: WriteQueue,
        ledger: Ledger,
        records: Records,
        events: Events,
    ) -> None:
        self.is_recovering = False  # Spans from before this start are still to be closed.
        self._in_thread = in_thread
        self._git = Git(directory)
        self.snapshots = SnapshotStore(self._git, folder)
        self._scanner = Scanner(self._git, self.snapshots, private)
        self._store = store
        self._writes = writes
        self._ledger = ledger
        self._records = records
        self._events = events
        self._lock = DeferredLock()
        self._give_up = Timer(clock, self._git.stopped.set)

    def startService(self) -> None:
        super().startService()
        self.is_recovering = bool(self._store.spans.untold())
        self.in_order(self._start)

    def hurry(self) -> None:
        """The agent is stopping."""
        self._give_up.after(STOP_SECONDS)

    def stopService(self) -> Deferred[None]:
        super().stopService()
        self._give_up.close()
        self._git.stopped.set()
        return self._lock.run(lambda: None)

    def in_order(self, work: Callable[[], Coroutine[Deferred[Any], Any, None]]) -> Deferred[None]:
        """Fires when it is done. It never fails, and to cancel the wait does not stop the work."""
        done: Deferred[None] = Deferred()

        async def run() -> None:
            async with self._lock:
                with self._log.failuresHandled("Keeping checkpoints"), suppress(CancelledError):
                    await work()
            done.callback(None)

        Deferred.fromCoroutine(run())
        return done

    def of(self, request: Request, record: Record, *more_secrets: str) -> "Checkpoint":
        return Checkpoint(self, request, record, more_secrets)

    def prune(self) -> None:
        """Delete the snapshots that the ledger no longer names, or that do not fit."""
        self.in_order(self._prune)

    async def open(self, request: Request) -> None:
        """Raises one of `FAULTS`."""
        await self._writes.complete(partial(self._note_opened, request, await self._snapshot()))

    async def close(self, request: Request, is_late: bool = False) -> None:
        """Raises one of `FAULTS`. If the agent's stop is the cause, the span stays open."""
        spans = self._store.spans
        try:
            after = await self._snapshot()
        except FAULTS:
            if not self._git.stopped.is_set():
                await self._writes.complete(partial(spans.discard_open, request.number))
            raise
        await self._writes.complete(partial(spans.close, request.number, after, is_late))

    async def sum_up(
        self, request: Request, record: Record, fault: str, more_secrets: Sequence[str] = ()
    ) -> Diff | None:
        """Write the step that says what the request has changed, or why that is not known."""
        stored = [each for each in self._store.spans.of(request.number) if not each.is_undo]
        spans = [Span(each.before, each.after) for each in stored if each.after]
        secrets, diff = (*self._records.secrets, *more_secrets), None
        try:
            if spans:
                diff = await self._off(diff_of, self.snapshots, self._scanner, spans, secrets)
        except FAULTS as error:
            fault = fault or str(error)
        if diff:
            late = TAKEN_LATE * any(each.is_late for each in stored)
            text = "\n".join(filter(None, (diff.text, late)))
            record.add(StepKind.CHANGES, text, changes=diff.changes)
            self._writes.add(partial(self._ledger.note_changes, request, diff.changes))
        if fault:
            heading = "Some changes may be missing from the diff" if diff else "There is no diff"
            record.add(StepKind.CHANGES, f"{heading}: {fault}.", state=StepState.FAILED)
        return diff

    def send(self, request: Request, diff: Diff | None, version: int) -> None:
        def write() -> None:
            # An empty patch is sent only to replace that of an earlier attempt.
            if diff and (diff.changes.files or request.attempt > 1):
                for report in diff.reports(request.msgid, version):
                    self._records.send(request, report)
            if diff or not self._git.stopped.is_set():
                self._store.spans.note_told(request.number)

        if self._store.spans.of(request.number):
            self._writes.add(write)
            self.prune()

    async def take_back(self, spans: Sequence[Span], resumed: bool) -> tuple[Span, list[str]]:
        """Returns a span of what it did, and the paths. Raises `Clash`, or one of `FAULTS`."""

        def work() -> tuple[Span, list[str]]:
            done = take_back(self.snapshots, self._scanner, spans, resumed)
            return done, [edit.path for edit in self.snapshots.edits(done)]

        return await self._off(work)

    def _note_opened(self, request: Request, before: str) -> None:
        stored = self._store.requests.find(request.number)
        # A request that is run again after an undo begins with nothing to its name.
        is_undone = bool(stored and stored.changes and stored.changes.undone)
        self._store.spans.discard(request.number, only_undo=not is_undone)
        self._store.spans.discard_open(request.number)
        self._store.spans.open(request.number, before)
        if is_undone:
            self._store.requests.update(request, changes=None)

    async def _start(self) -> None:
        try:
            for request in filter(None, map(self._store.requests.find, self._store.spans.untold())):
                await self._recover(request)
        finally:
            if self.is_recovering:
                self.is_recovering = False
                self._events.publish(CheckpointsRecovered())
        # The first snapshot reads every file, and no request should have to wait for that.
        if is_in_repository(self._git.directory):
            with suppress(*FAULTS):
                await self._off(self._scanner.take)

    async def _recover(self, request: Request) -> None:
        record, fault = self._records.of(request), ""
        try:
            if any(each.after is None for each in self._store.spans.of(request.number)):
                await self.close(request, is_late=True)
        except FAULTS as error:
            fault = str(error)
        self.send(request, await self.sum_up(request, record, fault), record.count)

    async def _prune(self) -> None:
        if self.snapshots.path.exists():
            await self._writes.when_empty()
            try:
                await self._off(self.snapshots.prune, self._store.spans.snapshots())
            except FAULTS as error:
                if not self._git.stopped.is_set():
                    self._log.warn("Cannot prune the checkpoints: {error}", error=str(error))

    async def _snapshot(self) -> str:
        if not is_in_repository(self._git.directory):
            raise NoCheckpoint("the agent's directory is not in a git repository")
        return await self._off(lambda: self.snapshots.save(self._scanner.take()))

    async def _off(self, work: Callable[..., T], *arguments: object) -> T:
        result: T = await self._in_thread(partial(work, *arguments))
        return result


class NoSnapshots:
    """In place of a `Checkpoint`, for a turn in a task's checkout: its commit is the record."""

    def open(self) -> Deferred[None]:
        return succeed(None)

    close = finish = open

    def send(self) -> None:
        pass


class Checkpoint:
    """The spans of one turn. Nothing here fails: a fault goes into the record."""

    def __init__(
        self, checkpoints: Checkpoints, request: Request, record: Record, secrets: Sequence[str]
    ) -> None:
        self._checkpoints = checkpoints
        self._request = replace(request, text="")
        self._record = record
        self._secrets = secrets
        self._is_open = self._is_finished = False
        self._fault = ""
        self._diff: Diff | None = None

    def open(self) -> Deferred[None]:
        """What changes from now on is the turn's doing."""
        return self._checkpoints.in_order(self._open)

    def close(self) -> Deferred[None]:
        """What changes from now on is not."""
        return self._checkpoints.in_order(self._close)

    def finish(self) -> Deferred[None]:
        """Fires when the ledger knows what has changed."""
        return self._checkpoints.in_order(self._finish)

    def send(self) -> None:
        """Queue the patch. The index of the latest step is a version that only rises."""
        self._checkpoints.send(self._request, self._diff, self._record.count)

    async def _open(self) -> None:
        if not (self._is_open or self._is_finished or self._fault):
            try:
                await self._checkpoints.open(self._request)
                self._is_open = True
            except FAULTS as error:
                self._fault = str(error)

    async def _close(self) -> None:
        if self._is_open:
            self._is_open = False
            try:
                await self._checkpoints.close(self._request)
            except FAULTS as error:
                self._fault = str(error)

    async def _finish(self) -> None:
        self._is_finished = True
        await self._close()
        self._diff = await self._checkpoints.sum_up(
            self._request, self._record, self._fault, self._secrets
        )
