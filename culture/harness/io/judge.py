"""Asks the supervising model one question, in a session that has no tools and no memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from twisted.internet.defer import Deferred, succeed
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
from culture.harness.core.wording import duration
from culture.harness.io.launch import Launch

ANSWER_SECONDS = 180


@implementer(IRunnerHost)
class Judge:
    _log = Logger()

    def __init__(self, reactor: Any, launch: Launch, spent: Callable[[Usage], None]) -> None:
        self.masked = launch.masked
        self._reactor = reactor
        self._backend = launch.supervisor_backend
        self._settings = launch.supervisor_settings
        self._fallback = replace(self._settings, model=launch.fallback_model)
        self._spent = spent

    async def ask(self, question: str) -> str:
        """Raises `BackendError`."""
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
