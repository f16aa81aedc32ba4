"""Keeps an agent's coding program running when it is needed: start, resume, rest and restart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import psutil
from twisted.internet.defer import Deferred, DeferredLock
from twisted.logger import Logger
from zope.interface import implementer

from culture.contracts.events import (
    Decision,
    Exited,
    PermissionRequest,
    RunnerEvent,
    SessionStarted,
)
from culture.contracts.interfaces import BackendError, IRunner, IRunnerHost
from culture.contracts.settings import ToolReply
from culture.harness.core.breaker import Breaker
from culture.harness.core.wording import clip, duration, moment
from culture.harness.io.database import Database
from culture.harness.io.launch import Launch
from culture.harness.io.outcomes import RaiseAlert
from culture.harness.io.timers import Alarm, Pulse

START_SECONDS = 300


@implementer(IRunnerHost)
class Program:
    """Stands between the runner and ``host``, and keeps what concerns the process to itself."""

    _log = Logger()

    def __init__(
        self,
        reactor: Any,
        launch: Launch,
        rest_after: float,
        host: IRunnerHost,
        database: Database,
        raise_alert: RaiseAlert,
        changed: Pulse,
    ) -> None:
        self.runner: IRunner | None = None  # Set while it can take a prompt.
        self.masked = launch.masked
        self._reactor = reactor
        self._backend = launch.backend
        self._settings = launch.settings
        self._host = host
        self._database = database
        self._rest_after = float(rest_after or "inf")
        self._raise_alert = raise_alert
        self._changed = changed
        self._session = f"session of {launch.backend.name} in {launch.settings.directory}"
        self._breaker = Breaker()
        self._fault: str | None = None
        self._starting: Deferred[Any] | None = None
        self._one_process = DeferredLock()
        self._restart = Alarm(reactor, self.start)
        self._rest = Alarm(reactor, self.rest)
        self._stopped = False

    @property
    def starting(self) -> bool:
        return self._starting is not None or self._restart.is_set

    @property
    def problem(self) -> str | None:
        """Why it cannot run, if that is more than a crash that a restart will mend."""
        if self._fault and self._breaker.tripped and self._restart.is_set:
            when = moment(self._restart.due, self._reactor.seconds())
            return f"{self._fault}; the next try is at {when}, or on !reset"
        return self._fault

    def start(self) -> None:
        """Start it, unless it is running or must wait after a crash."""
        if not (self.runner or self.starting or self._stopped):
            starting = self._starting = self._one_process.acquire()
            starting.addCallback(lambda _: Deferred.fromCoroutine(self._launch()))
            starting.addErrback(lambda _: None)  # Only `stop` makes it fail.
            self._changed()

    def busy(self) -> None:
        self._rest.cancel()

    def idle(self) -> None:
        if self.runner:
            self._rest.after(self._rest_after)

    def rest(self) -> Deferred[None]:
        """End the process. The next start resumes its session."""
        runner, self.runner = self.runner, None
        self._rest.cancel()
        self._changed()
        return self._one_process.run(self._end, runner)

    def worked(self) -> None:
        """A turn ran to its end, which is the proof that a breaker waits for."""
        if self._breaker.tripped:
            self._breaker.reset()

    def reset(self) -> None:
        self._breaker.reset()
        self._restart.cancel()
        self.start()

    def forget_session(self) -> None:
        self._database.remember(self._session, None)

    def stop(self) -> Deferred[None]:
        self._stopped = True
        self._restart.cancel()
        if self._starting:
            self._starting.cancel()
        return self.rest()

    def report(self, event: RunnerEvent) -> None:
        match event:
            case SessionStarted(session_id, resumed):
                self._log.info("Session {id}, resumed: {resumed}", id=session_id, resumed=resumed)
                self._database.remember(self._session, session_id)
            case Exited(reason):
                if self.runner:
                    self.rest()
                    self._crashed(f"{self._backend.name} ended: {reason}", lasting=False)
            case _:
                self._host.report(event)

    def permit(self, request: PermissionRequest) -> Deferred[Decision]:
        return self._host.permit(request)

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        return self._host.call_tool(name, arguments)

    async def _launch(self) -> None:
        runner = None
        try:
            settings = replace(self._settings, resume=self._database.recall(self._session))
            runner = self._backend.create_runner(self._reactor, settings, self)
            await runner.start().addTimeout(START_SECONDS, self._reactor, _too_slow)
        except Exception as error:
            await self._end(runner)
            if not self._stopped:
                if not isinstance(error, BackendError):
                    self._log.failure("Starting {name}", name=self._backend.name)
                self._crashed(f"{self._backend.name} cannot start: {error}", lasting=True)
        else:
            self.runner, self._fault = runner, None
            self.idle()
        finally:
            self._starting = None
            self._one_process.release()
            self._changed()

    async def _end(self, runner: IRunner | None) -> None:
        if runner:
            with self._log.failuresHandled("Stopping the backend"):
                await runner.stop()
            # Importing an SDK leaves megabytes free in the heap. musl has no way to return them.
            if hasattr(psutil, "heap_trim"):
                psutil.heap_trim()

    def _crashed(self, cause: str, lasting: bool) -> None:
        cause = clip(self.masked(cause), 1000).rstrip(".")
        self._log.warn("{cause}", cause=cause)
        was_tripped = self._breaker.tripped
        self._restart.after(self._breaker.crashed(self._reactor.seconds()))
        if lasting or self._breaker.tripped:
            self._fault = cause
        if self._breaker.tripped and not was_tripped:
            self._raise_alert("agent_error", f"The backend keeps failing. {self.problem}.")


def _too_slow(result: object, seconds: float) -> None:
    raise BackendError(f"it was not ready in {duration(seconds)}")
