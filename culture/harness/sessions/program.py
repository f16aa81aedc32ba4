"""A session's coding program: starting it, resting it, and holding it off after a crash."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import psutil
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.contracts.interfaces import BackendError, IRunner
from culture.harness.events import Events, ProgramChanged
from culture.harness.places import Fault, Place
from culture.harness.sessions.breaker import Breaker
from culture.harness.timer import Timer
from culture.harness.wording import duration, moment
from culture.net.clock import wall_time

START_SECONDS = 300


class Program:
    """At most one process for a session, started on demand."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        place: Place,
        rest_after: float,
        events: Events,
        *,
        may_start: Callable[[], bool],
        create_runner: Callable[[], IRunner],
        failed_to_start: Callable[[str], None],
    ) -> None:
        self.runner: IRunner | None = None  # Set while it can take a prompt.
        self.fault: Fault | None = None  # Why it cannot run, if a restart will not mend that.
        self.crashed_last = False  # It has not been ready since it crashed.
        self.breaker = Breaker()
        self._clock = clock
        self._rest_after = float(rest_after or "inf")
        self._announce = lambda: events.publish(ProgramChanged(place))
        self._may_start = may_start
        self._create_runner = create_runner
        self._failed_to_start = failed_to_start
        self._launching: Deferred[Any] | None = None
        self._one_process = DeferredLock()
        self._hold_off = Timer(clock, self._announce)
        self._rest = Timer(clock, self.rest)
        self._stopped = False

    @property
    def is_launching(self) -> bool:
        return self._launching is not None

    @property
    def is_starting(self) -> bool:
        """Whether it is being started, or waits to be after a crash."""
        return self.is_launching or self._hold_off.is_set

    @property
    def is_at_rest(self) -> bool:
        return not (self.runner or self.is_starting or self._one_process.locked)

    def start(self) -> None:
        """Start it, unless it is running or must wait after a crash."""
        if not (self.runner or self.is_starting or self._stopped) and self._may_start():
            launching = self._launching = self._one_process.acquire()
            launching.addCallback(lambda _: Deferred.fromCoroutine(self._launch()))
            launching.addErrback(lambda _: None)  # Only `stop` makes it fail.
            self._announce()

    async def try_out(self) -> str | None:
        """Start it now. Returns why that failed, which counts as no crash."""
        errors: list[str] = []
        self._hold_off.cancel()
        await self._one_process.run(lambda: None)
        report, self._failed_to_start = self._failed_to_start, errors.append
        try:
            self.start()
            await self._one_process.run(lambda: None)
        finally:
            self._failed_to_start = report
        return errors[0] if errors else None

    def busy(self) -> None:
        self._rest.cancel()

    def idle(self) -> None:
        if self.runner:
            self._rest.after(self._rest_after)

    def rest(self) -> Deferred[None]:
        """End the process. The next start resumes its session."""
        runner, self.runner = self.runner, None
        self._rest.cancel()
        self._announce()
        return self._one_process.run(self._end, runner)

    async def rest_when_started(self) -> None:
        await self._one_process.run(lambda: None)
        await self.rest()

    def crashed(self, fault: Fault, lasting: bool) -> None:
        self._log.warn("{cause}", cause=fault.describe(readable=True))
        pause = self.breaker.crashed(self._clock.seconds())
        self._hold_off.after(pause)
        self.crashed_last = True
        if self.breaker.tripped:
            now = wall_time(self._clock)
            when = moment(now + pause, now)
            self.fault = replace(fault, outlook=f"the next try is at {when}, or on !reset")
        elif lasting:
            self.fault = fault

    def worked(self) -> None:
        """A turn ran to its end, which is the proof that a breaker waits for."""
        if self.breaker.tripped:
            self.breaker.reset()

    def reset(self) -> None:
        """Let it be started again at once."""
        self.breaker.reset()
        self._hold_off.cancel()
        self._announce()

    def stop(self) -> Deferred[None]:
        self._stopped = True
        self._hold_off.close()
        if self._launching:
            self._launching.cancel()
        return self.rest()

    async def _launch(self) -> None:
        runner = None
        try:
            runner = self._create_runner()
            await runner.start().addTimeout(START_SECONDS, self._clock, _too_slow)
        except Exception as error:
            await self._end(runner)
            if not self._stopped:
                if not isinstance(error, BackendError):
                    self._log.failure("Starting the backend")
                self._failed_to_start(str(error))
        else:
            self.runner, self.fault, self.crashed_last = runner, None, False
            self.idle()
        finally:
            self._launching = None
            self._one_process.release()
            self._announce()

    async def _end(self, runner: IRunner | None) -> None:
        if runner:
            with self._log.failuresHandled("Stopping the backend"):
                await runner.stop()
            # A turn can leave megabytes free in the heap. musl has no way to return them.
            if hasattr(psutil, "heap_trim"):
                psutil.heap_trim()


def _too_slow(result: object, seconds: float) -> None:
    raise BackendError(f"it was not ready in {duration(seconds)}")
