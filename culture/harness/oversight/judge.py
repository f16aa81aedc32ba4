"""Asks the supervising model one question, in a session that has no tools and no memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from twisted.internet.defer import CancelledError, Deferred, DeferredLock, succeed
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.logger import Logger
from zope.interface import implementer

from culture.contracts.events import (
    Decision,
    Outcome,
    PermissionRequest,
    RunnerEvent,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.harness.oversight.supervision import Concern, parse_verdict
from culture.harness.places import Fault, Place
from culture.harness.sessions.faults import without_traceback
from culture.harness.sessions.settings import ProgramSettings
from culture.harness.wording import clip, duration
from culture.net.interfaces import IReactor

ANSWER_SECONDS = 180


class NoVerdict(Exception):
    """The supervising model failed, or talked nonsense."""


@implementer(IRunnerHost)
class Judge:
    """The supervising model, which all of an agent's sessions share."""

    _log = Logger()

    def __init__(
        self,
        reactor: IReactor,
        settings: ProgramSettings,
        enabled: bool,
        spent: Callable[[Usage], None],
    ) -> None:
        self.enabled = enabled
        self.fault: Fault | None = None  # Why the last question got no verdict.
        self._masked = settings.masked
        self._reactor = reactor
        self._backend = settings.supervisor_backend
        self._settings = settings.supervisor_runner
        self._fallback = replace(self._settings, model=settings.fallback_model)
        self._spent = spent
        self._one_program = DeferredLock()

    async def verdict(self, question: str, place: Place) -> Concern | None:
        """None when all is well. Raises `NoVerdict`."""
        try:
            concern = parse_verdict(await self._one_program.run(self._ask_either_model, question))
        except CancelledError:
            raise
        except Exception as error:
            cause = clip(without_traceback(self._masked(str(error))) or type(error).__name__, 300)
            self.fault = Fault("failing", cause, place)
            self._log.warn("The supervisor is failing: {cause}", cause=cause)
            raise NoVerdict from error
        self.fault = None
        return concern

    async def _ask_either_model(self, question: str) -> str:
        try:
            return await self._ask(self._settings, question)
        except _Unavailable:
            raise
        except BackendError as error:
            if self._settings == self._fallback:
                raise
            answer = await self._ask(self._fallback, question)
            self._log.warn(
                "The supervisor cannot use {model} ({error}), so it uses {fallback}",
                model=self._settings.model,
                error=str(error),
                fallback=self._fallback.model or "the program's own model",
            )
            self._settings = self._fallback
            return answer

    async def _ask(self, settings: RunnerSettings, question: str) -> str:
        # A program for each question: verdicts are rare, and an idle one holds hundreds of MB.
        runner = self._backend.create_runner(self._reactor, settings, self)
        try:
            answered: Deferred[TurnEnd] = runner.start().addCallback(
                lambda _: runner.prompt(question)
            )
            end = await answered.addTimeout(ANSWER_SECONDS, self._reactor)
        except TimedOut:
            raise _Unavailable(f"it gave no verdict in {duration(ANSWER_SECONDS)}") from None
        finally:
            await runner.stop()
        if end.outcome is Outcome.COMPLETED:
            return end.text
        raise (BackendError if end.outcome is Outcome.FAILED else _Unavailable)(
            end.error or end.outcome
        )

    def report(self, event: RunnerEvent) -> None:
        if isinstance(event, Usage):
            self._spent(event)

    def permit(self, request: PermissionRequest) -> Deferred[Decision]:
        return succeed(Decision(False, "A supervisor only watches."))

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        return succeed(ToolReply("A supervisor has no tools.", failed=True))


class _Unavailable(BackendError):
    """A failure that another model would not cure."""
