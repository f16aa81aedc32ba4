"""The life of a runner whose program speaks JSON-RPC on its standard streams."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from zope.interface import implementer

from culture.backends.common.failures import classify_failure
from culture.backends.common.jsonrpc import FrameTooLarge, JsonRpc, RpcError, RpcTimeout
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import Program, ProgramEnded
from culture.contracts.events import Decision, Exited, Outcome, PermissionRequest, TurnEnd
from culture.contracts.interfaces import BackendError, IRunner, IRunnerHost
from culture.contracts.settings import RunnerSettings

COMPACT_SECONDS = 600.0
CANCEL_ATTEMPTS = 15
CANCEL_INTERVAL_SECONDS = 1.0

T = TypeVar("T")

_log = Logger()


@implementer(IRunner)
class RpcRunner(ABC):
    """Keeps `IRunner`'s promises about failure and stopping. Subclasses speak the protocol."""

    def __init__(self, reactor: Any, settings: RunnerSettings, host: IRunnerHost) -> None:
        self._reactor = reactor
        self._settings = settings
        self._host = host
        self._program = Program(reactor, settings.state_directory, self._receive)
        self._rpc = JsonRpc(reactor, self._program.write)
        self._started = False
        self._ended: ProgramEnded | None = None
        self._cancelled = False
        self._job: Milestone | None = None

    @abstractmethod
    async def _open(self) -> None:
        """Start the program and open the session."""

    @abstractmethod
    async def _run_turn(self, text: str) -> TurnEnd: ...

    @abstractmethod
    def _interrupt(self) -> None:
        """Ask for the running turn to end."""

    @abstractmethod
    async def _compact(self) -> None: ...

    @abstractmethod
    async def _clear(self) -> None: ...

    @abstractmethod
    def steer(self, text: str) -> Deferred[bool]: ...

    def start(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._start())

    def prompt(self, text: str) -> Deferred[TurnEnd]:
        return Deferred.fromCoroutine(self._prompt(text))

    def cancel(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._cancel())

    def compact(self) -> Deferred[None]:
        async def compact() -> None:
            with self._working():
                await self._checked(self._compact())

        return Deferred.fromCoroutine(compact())

    def clear(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._checked(self._clear()))

    def stop(self) -> Deferred[None]:
        if self._ended is None:
            self._ended = ProgramEnded("the program was stopped")
            self._cancelled = True
        self._close(self._ended)
        return Deferred.fromCoroutine(self._program.stop())

    async def _start(self) -> None:
        Deferred.fromCoroutine(self._watch())
        try:
            await self._checked(self._open())
            if self._ended is not None:  # Its end came too early to be reported.
                raise self._ended
        except BaseException:
            await self.stop()
            raise
        self._started = True

    async def _watch(self) -> None:
        reason = await self._program.ended()
        if self._ended is None:
            self._ended = ProgramEnded(reason)
            if self._started:
                with _log.failuresHandled("Could not report the program's end"):
                    self._host.report(Exited(reason))
            self._close(self._ended)

    def _close(self, reason: ProgramEnded) -> None:
        self._rpc.close(reason)

    def _receive(self, data: bytes) -> None:
        try:
            self._rpc.receive(data)
        except FrameTooLarge as error:
            Deferred.fromCoroutine(self._program.stop(str(error)))

    @contextmanager
    def _working(self) -> Iterator[None]:
        finished = self._job = Milestone(self._reactor)
        self._cancelled = False
        try:
            yield
        finally:
            self._job = None
            self._rpc.cancel_responders()
            finished.reach()

    async def _checked(self, job: Coroutine[Any, Any, T]) -> T:
        """Run ``job``, which may then fail only with `BackendError`."""
        try:
            return await job
        except RpcTimeout as error:
            # It may yet do what was asked, so its state is no longer known.
            await self._program.stop(f"gave {error}")
            raise ProgramEnded(await self._program.ended()) from error
        except OSError as error:
            raise BackendError(str(error)) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            _log.failure("Could not read the program's answer")
            raise BackendError(f"the program's answer was not understood: {error!r}") from error

    async def _prompt(self, text: str) -> TurnEnd:
        async def turn() -> TurnEnd:
            try:
                return await self._run_turn(text)
            except RpcError as error:
                status = error.code if isinstance(error.code, int) else None
                return classify_failure(str(error), self._reactor.seconds(), status)

        with self._working():
            try:
                end = await self._checked(turn())
            except ProgramEnded as error:
                end = TurnEnd(Outcome.CRASHED, error=str(error))
            except BackendError as error:
                end = TurnEnd(Outcome.FAILED, error=str(error))
            return TurnEnd(Outcome.CANCELLED, end.text) if self._cancelled else end

    async def _cancel(self) -> None:
        if (job := self._job) is None:
            return
        self._cancelled = True
        # A program ignores a request that overtakes the start of its turn, so it is repeated.
        for _ in range(CANCEL_ATTEMPTS):
            self._interrupt()
            self._rpc.cancel_responders()
            if await job.wait(CANCEL_INTERVAL_SECONDS):
                return
        await self._program.stop("did not end its turn when asked, and was stopped")

    async def _ask_permission(self, request: PermissionRequest) -> Decision | None:
        """The host's decision, or None if the turn ended first."""
        if self._job is None or self._cancelled:
            return None
        if self._settings.bare:
            return Decision(False, "this session has no tools")
        try:
            return await self._host.permit(request)
        except CancelledError:
            return None
