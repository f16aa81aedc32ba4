"""What every runner promises, however its program is spoken to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, DeferredLock
from twisted.internet.threads import deferToThreadPool
from twisted.logger import Logger
from zope.interface import implementer

from culture.backends.common.failures import classify_failure
from culture.backends.common.images import ImageLimits, LoadedImage, load_images
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import ProgramEnded
from culture.backends.common.text import whole_characters, with_whole_characters
from culture.contracts.events import (
    Decision,
    Exited,
    Outcome,
    PermissionRequest,
    RunnerEvent,
    TurnEnd,
)
from culture.contracts.interfaces import BackendError, IRunner, IRunnerHost
from culture.contracts.optional import IImageRunner, Image, IQuestionHost, ModelQuestion
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor

START_SECONDS = 300.0
COMPACT_SECONDS = 600.0
REQUEST_SECONDS = 120.0
CANCEL_SECONDS = 15.0
CANCEL_INTERVAL_SECONDS = 0.5

TURN_OVER = "The turn is over."

T = TypeVar("T")

_log = Logger()


class GuardedHost:
    """The host, as a program may use it: it is asked things only while a turn is running."""

    def __init__(self, host: IRunnerHost, is_bare: bool) -> None:
        self.accepts_questions = False
        self.can_ask_people = IQuestionHost.providedBy(host) and not is_bare
        self._host = host
        self._is_bare = is_bare
        self._questions: list[Deferred[Any]] = []

    def report(self, event: RunnerEvent) -> None:
        self._host.report(with_whole_characters(event))

    async def permit(self, request: PermissionRequest) -> Decision | None:
        """The host's decision, or None if the turn ended first."""
        if self._is_bare and self.accepts_questions:
            return Decision(False, "this session has no tools")
        return await self._ask(lambda: self._host.permit(with_whole_characters(request)))

    async def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolReply:
        reply = await self._ask(lambda: self._host.call_tool(name, arguments))
        return with_whole_characters(reply or ToolReply(TURN_OVER, failed=True))

    async def ask(self, question: ModelQuestion) -> tuple[str, ...]:
        """A person's answer; nothing if nobody can be asked, or answers before the turn ends."""
        if not self.can_ask_people:
            return ()
        answer = await self._ask(
            lambda: IQuestionHost(self._host).ask(with_whole_characters(question))
        )
        return tuple(map(whole_characters, answer or ()))

    def withdraw_questions(self) -> None:
        for question in list(self._questions):
            question.cancel()

    async def _ask(self, ask: Callable[[], Deferred[T]]) -> T | None:
        if not self.accepts_questions:
            return None
        question = ask()
        self._questions.append(question)
        try:
            return await question
        except CancelledError:
            return None
        finally:
            self._questions.remove(question)


@implementer(IRunner, IImageRunner)
class BaseRunner(ABC):
    """
    Keeps `IRunner`'s promises about time limits, crashes, cancelling and stopping.

    A subclass speaks to the program, in the abstract methods.
    """

    _image_limits = ImageLimits()

    def __init__(self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost) -> None:
        self._reactor = reactor
        self._settings = settings
        self._host = GuardedHost(host, settings.bare)
        self._started = False
        self._ended: ProgramEnded | None = None
        self._crashed = False
        self._cancelled = False
        # Reached at the end of the running turn or compaction.
        self._job: Milestone | None = None
        self._shutting_down = DeferredLock()

    @abstractmethod
    async def _open(self) -> None:
        """Start the program and open the session. Call `_crash` if the program ever ends."""

    @abstractmethod
    async def _run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd: ...

    @abstractmethod
    async def _steer(self, text: str) -> bool: ...

    @abstractmethod
    async def _interrupt(self) -> None:
        """Ask for the running turn to end. Called again until it does."""

    @abstractmethod
    async def _compact(self) -> None: ...

    @abstractmethod
    async def _clear(self) -> None: ...

    @abstractmethod
    async def _shut_down(self) -> None:
        """End all processes, and fail whatever waits for them with `_ended`. May be repeated."""

    @abstractmethod
    async def _with_backend_errors(self, job: Coroutine[Any, Any, T]) -> T:
        """Run ``job``, and turn the ways in which it may fail into `BackendError`."""

    def _status_of(self, error: BackendError) -> int | None:
        """The provider's HTTP status, if the error has one."""
        return None

    def start(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._start())

    def prompt(self, text: str) -> Deferred[TurnEnd]:
        return self.prompt_with_images(text, ())

    def prompt_with_images(self, text: str, images: Sequence[Image]) -> Deferred[TurnEnd]:
        return Deferred.fromCoroutine(self._prompt(text, images))

    def steer(self, text: str) -> Deferred[bool]:
        async def steer() -> bool:
            if self._job is not None and not self._cancelled:
                with suppress(BackendError):
                    words = whole_characters(text)
                    return await self._attempt(lambda: self._steer(words), REQUEST_SECONDS)
            return False

        return Deferred.fromCoroutine(steer())

    def cancel(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._cancel())

    def compact(self) -> Deferred[None]:
        async def compact() -> None:
            with self._working(is_turn=False):
                await self._attempt(self._compact, COMPACT_SECONDS)

        return Deferred.fromCoroutine(compact())

    def clear(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._attempt(self._clear, REQUEST_SECONDS))

    def stop(self) -> Deferred[None]:
        self._ended = self._ended or ProgramEnded("the program was stopped")
        self._host.accepts_questions = False
        return self._shutting_down.run(self._shut_down)

    async def _start(self) -> None:
        try:
            if not self._settings.directory.is_dir():
                raise BackendError(f"the directory {self._settings.directory} does not exist")
            await self._attempt(self._open, START_SECONDS)
            if self._ended is not None:  # Its end came too early to be reported.
                raise self._ended
        except BaseException:
            await self.stop()
            raise
        self._started = True

    async def _prompt(self, text: str, images: Sequence[Image]) -> TurnEnd:
        with self._working(is_turn=True):
            loaded = await self._load(images) if images else []
            if self._cancelled:
                return TurnEnd(Outcome.CANCELLED)
            try:
                # Copilot never answers a message that holds half a character.
                words = whole_characters(text)
                end = await self._attempt(lambda: self._run_turn(words, loaded), None)
            except ProgramEnded as error:
                if not self._crashed:
                    return TurnEnd(Outcome.CANCELLED)
                end = TurnEnd(Outcome.CRASHED, error=str(error))
            except BackendError as error:
                end = classify_failure(str(error), wall_time(self._reactor), self._status_of(error))
            end = with_whole_characters(end)
            return TurnEnd(Outcome.CANCELLED, end.text) if self._cancelled else end

    def _load(self, images: Sequence[Image]) -> Deferred[list[LoadedImage]]:
        pool = self._reactor.getThreadPool()
        return deferToThreadPool(self._reactor, pool, load_images, images, self._image_limits)

    async def _cancel(self) -> None:
        if (job := self._job) is None:
            return
        self._cancelled, self._host.accepts_questions = True, False
        with self._time_limit(CANCEL_SECONDS, "did not end its turn when asked"):
            # A program ignores a request that overtakes the start of its turn, so it is repeated.
            while not job.reached:
                with suppress(BackendError):
                    await self._attempt(self._interrupt, None)
                # Only now, or the model would take the refusals as answers and carry on.
                if not job.reached:
                    self._host.withdraw_questions()
                await job.wait(CANCEL_INTERVAL_SECONDS)
        if self._ended is not None:
            await self.stop()

    def _crash(self, reason: str) -> None:
        """The program has ended by itself, or is in a state that is no longer known."""
        if self._ended is None:
            self._ended, self._crashed = ProgramEnded(reason), True
            if self._started:
                with _log.failuresHandled("Could not report the program's end"):
                    self._host.report(Exited(reason))
            self.stop()

    async def _attempt(self, job: Callable[[], Coroutine[Any, Any, T]], seconds: float | None) -> T:
        """Run ``job``, which fails only with `BackendError`: `ProgramEnded`, if that is why."""
        if self._ended is not None:
            raise self._ended
        with self._time_limit(seconds, "gave no answer"):
            try:
                return await self._with_backend_errors(job())
            except (BackendError, CancelledError) as error:
                raise (self._ended or error) from None

    @contextmanager
    def _time_limit(self, seconds: float | None, fault: str) -> Iterator[None]:
        """End the program if the block takes longer than ``seconds``."""
        if seconds is None:
            yield
            return
        reason = f"the program {fault}, and was stopped after {seconds:g} seconds"
        timer = self._reactor.callLater(seconds, self._crash, reason)
        try:
            yield
        finally:
            if timer.active():
                timer.cancel()

    @contextmanager
    def _working(self, is_turn: bool) -> Iterator[None]:
        job = self._job = Milestone(self._reactor)
        self._cancelled, self._host.accepts_questions = False, is_turn
        try:
            yield
        finally:
            self._job, self._host.accepts_questions = None, False
            self._host.withdraw_questions()
            job.reach()
