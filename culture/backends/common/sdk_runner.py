"""The life of a runner whose program is driven by an asyncio SDK."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, DeferredLock
from twisted.internet.task import deferLater
from twisted.logger import Logger
from zope.interface import implementer

from culture.backends.common.failures import classify_failure
from culture.backends.common.process_tree import ProcessTree
from culture.backends.common.sdk_driver import SdkDriver, SessionFactory
from culture.contracts.events import Exited, Outcome, TurnEnd
from culture.contracts.interfaces import BackendError, IRunner, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.net.asyncio_bridge import AsyncioBridge

T = TypeVar("T")

START_SECONDS = 180.0
COMPACT_SECONDS = 600.0
REQUEST_SECONDS = 60.0
CANCEL_SECONDS = 15.0
# A write to a dying program can fail before its death is seen.
DEATH_NOTICE_SECONDS = 3.0

_log = Logger()


class _Ended(BackendError):
    """The program is gone."""


@implementer(IRunner)
class SdkRunner:
    """Keeps `IRunner`'s promises about failure and stopping. A session speaks to the SDK."""

    def __init__(
        self, reactor: Any, settings: RunnerSettings, host: IRunnerHost, factory: SessionFactory
    ) -> None:
        self._reactor = reactor
        self._tree = ProcessTree(reactor, settings.state_directory)
        self._settings = replace(
            settings, environment={**settings.environment, **self._tree.environment}
        )
        self._host = host
        self._factory = factory
        self._driver: SdkDriver | None = None
        self._jobs: list[Deferred[Any]] = []
        self._fate: str | None = None
        self._crashed = False
        self._ending = DeferredLock()

    def start(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._start())

    def prompt(self, text: str) -> Deferred[TurnEnd]:
        return Deferred.fromCoroutine(self._prompt(text))

    def steer(self, text: str) -> Deferred[bool]:
        return Deferred.fromCoroutine(self._steer(text))

    def cancel(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._cancel())

    def compact(self) -> Deferred[None]:
        work = self._work(lambda driver: driver.session.compact(), COMPACT_SECONDS)
        return Deferred.fromCoroutine(work)

    def clear(self) -> Deferred[None]:
        work = self._work(lambda driver: driver.session.clear(), REQUEST_SECONDS)
        return Deferred.fromCoroutine(work)

    def stop(self) -> Deferred[None]:
        self._fate = self._fate or "the program was stopped"
        return self._ending.run(self._end)

    async def _start(self) -> None:
        try:
            if not self._settings.directory.is_dir():
                raise BackendError(f"the directory {self._settings.directory} does not exist")
            await self._tree.begin()
            if self._fate is None:
                self._driver = SdkDriver(AsyncioBridge(self._reactor), self._host)
            # Two steps, so that a stop during the import is seen before anything is spawned.
            await self._work(lambda d: d.prepare(self._factory, self._settings), START_SECONDS)
            await self._work(lambda driver: driver.session.open(), START_SECONDS)
        except BaseException:
            await self.stop()
            raise
        Deferred.fromCoroutine(self._watch())

    async def _watch(self) -> None:
        if self._driver is not None and self._fate is None:
            with suppress(CancelledError):
                self._crash(await self._driver.bridge.run(self._driver.session.ended()))

    def _crash(self, reason: str) -> None:
        if self._fate is None:
            self._fate, self._crashed = reason, True
            try:
                self._host.report(Exited(reason))
            finally:
                self.stop()

    async def _end(self) -> None:
        driver, self._driver = self._driver, None
        was_idle = not self._jobs
        for job in list(self._jobs):
            job.cancel()
        if driver is not None:
            if was_idle:  # Let it save the session.
                await driver.bridge.run(driver.close())
            await self._tree.end()
            await driver.bridge.run(driver.close())
            await driver.bridge.close()
        # Again, for a program that was spawned just as its start was cancelled.
        await self._tree.end()
        if driver is not None:
            driver.resources.close()

    async def _prompt(self, text: str) -> TurnEnd:
        try:
            return await self._work(lambda driver: driver.run_turn(text), None)
        except _Ended as error:
            if self._crashed:
                return TurnEnd(Outcome.CRASHED, error=str(error))
            return TurnEnd(Outcome.CANCELLED)
        except BackendError as error:
            return classify_failure(str(error), self._reactor.seconds())

    async def _steer(self, text: str) -> bool:
        try:
            return await self._work(lambda driver: driver.steer(text), REQUEST_SECONDS)
        except BackendError:
            return False

    async def _cancel(self) -> None:
        with suppress(BackendError):
            await self._work(lambda driver: driver.cancel(), CANCEL_SECONDS)

    async def _work(
        self, job: Callable[[SdkDriver], Coroutine[Any, Any, T]], seconds: float | None
    ) -> T:
        """Run a job on the loop. It fails only with `BackendError`, unless it is cancelled."""
        if self._driver is None or self._fate is not None:
            raise _Ended(self._fate or "the program has not been started")
        running = self._driver.bridge.run(job(self._driver))
        try:
            with self._tracking(running, seconds):
                return await running
        except Exception as error:
            if self._fate is None and not isinstance(error, BackendError | CancelledError):
                _log.warn("The SDK failed: {error!r}", error=error)
                with suppress(CancelledError):
                    pause: Deferred[None] = deferLater(self._reactor, DEATH_NOTICE_SECONDS)
                    with self._tracking(pause, None):
                        await pause
            if self._fate is not None:
                raise _Ended(self._fate) from None
            if isinstance(error, BackendError | CancelledError):
                raise
            raise BackendError(str(error) or repr(error)) from error

    @contextmanager
    def _tracking(self, job: Deferred[Any], seconds: float | None) -> Iterator[None]:
        """Have ``job`` cancelled if the program ends, and end a program that takes too long."""
        timer = None
        if seconds is not None:
            reason = f"the program gave no answer in {seconds:g} seconds"
            timer = self._reactor.callLater(seconds, self._crash, reason)
        self._jobs.append(job)
        try:
            yield
        finally:
            self._jobs.remove(job)
            if timer is not None and timer.active():
                timer.cancel()
