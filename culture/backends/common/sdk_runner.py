"""A runner whose program is driven by a vendor's asyncio SDK, on a loop in another thread."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.backends.common.images import MAX_TOTAL_BYTES, ImageLimits, LoadedImage
from culture.backends.common.process_tree import ProcessTree
from culture.backends.common.runner import TURN_OVER, BaseRunner, GuardedHost
from culture.contracts.events import Decision, PermissionRequest, RunnerEvent, TurnEnd
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.optional import ModelQuestion
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.net.asyncio_bridge import AsyncioBridge
from culture.net.interfaces import IReactor

CLOSE_SECONDS = 2.0
# A write to a dying program can fail before its death is seen.
DEATH_NOTICE_SECONDS = 3.0

T = TypeVar("T")

_log = Logger()


class SdkSession(Protocol):
    """What a backend does with its SDK. Every method runs on the SDK's loop."""

    async def open(self) -> None: ...

    async def ended(self) -> str:
        """Wait for the opened program to end, and say how it did."""

    async def run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd: ...

    async def steer(self, text: str) -> bool: ...

    async def interrupt(self) -> None:
        """Ask for the running turn to end, if there still is one. Called again until it does."""

    async def compact(self) -> None: ...

    async def clear(self) -> None: ...

    async def close(self) -> None:
        """Let go of the program, which may be dead already. May be called again."""


class AsyncioHost:
    """The host, as it is called from the SDK's loop."""

    def __init__(self, bridge: AsyncioBridge, host: GuardedHost) -> None:
        self._bridge = bridge
        self._host = host
        self.can_ask_people = host.can_ask_people

    def report(self, event: RunnerEvent) -> None:
        self._bridge.tell(self._host.report, event)

    async def permit(self, request: PermissionRequest) -> Decision:
        decision = await self._ask(lambda: self._host.permit(request))
        return decision or Decision(False, TURN_OVER)

    async def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolReply:
        return await self._ask(lambda: self._host.call_tool(name, arguments))

    async def ask(self, question: ModelQuestion) -> tuple[str, ...]:
        return await self._ask(lambda: self._host.ask(question))

    async def _ask(self, question: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await self._bridge.ask(lambda: Deferred.fromCoroutine(question()))


# Entered in the loop's thread, where it imports its SDK. Left once the program is gone.
SessionFactory = Callable[[RunnerSettings, AsyncioHost], AbstractContextManager[SdkSession]]


class SdkRunner(BaseRunner):
    """Owns the SDK's loop and the program's processes, and hands each job to an `SdkSession`."""

    _session: SdkSession
    _image_limits = ImageLimits(MAX_TOTAL_BYTES)

    def __init__(
        self,
        reactor: IReactor,
        settings: RunnerSettings,
        host: IRunnerHost,
        factory: SessionFactory,
    ) -> None:
        self._tree = ProcessTree(reactor, settings.state_directory)
        environment = {**settings.environment, **self._tree.environment}
        super().__init__(reactor, replace(settings, environment=environment), host)
        self._factory = factory
        self._bridge: AsyncioBridge | None = None
        self._resources = ExitStack()
        self._waits: list[Deferred[Any]] = []

    async def _open(self) -> None:
        await self._tree.begin()
        if self._ended is not None:
            raise self._ended
        bridge = self._bridge = AsyncioBridge(self._reactor)
        # Two steps, so that a stop during the import is seen before anything is spawned.
        await self._on_loop(lambda: self._prepare(AsyncioHost(bridge, self._host)))
        await self._on_loop(lambda: self._session.open())
        if self._ended is None:
            ending = bridge.run(self._session.ended())
            ending.addCallbacks(self._crash, lambda failure: failure.trap(CancelledError))

    async def _prepare(self, host: AsyncioHost) -> None:
        try:
            self._session = self._resources.enter_context(self._factory(self._settings, host))
        except (OSError, ImportError) as error:
            raise BackendError(f"cannot prepare the program: {error}") from error

    async def _run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        return await self._on_loop(lambda: self._session.run_turn(text, images))

    async def _steer(self, text: str) -> bool:
        return await self._on_loop(lambda: self._session.steer(text))

    async def _interrupt(self) -> None:
        await self._on_loop(lambda: self._session.interrupt())

    async def _compact(self) -> None:
        await self._on_loop(lambda: self._session.compact())

    async def _clear(self) -> None:
        await self._on_loop(lambda: self._session.clear())

    async def _shut_down(self) -> None:
        bridge, self._bridge = self._bridge, None
        was_idle = not self._waits
        for wait in list(self._waits):
            wait.cancel()
        if bridge is not None:
            if was_idle:  # Let it save the session.
                await bridge.run(self._close_session())
            await self._tree.end()
            await bridge.run(self._close_session())
            await bridge.close()
        # Again, for a program that was spawned just as its start was cancelled.
        await self._tree.end()
        self._resources.close()

    async def _close_session(self) -> None:
        async def close_quietly() -> None:
            with suppress(Exception):
                await self._session.close()

        if hasattr(self, "_session"):
            # Not wait_for, which would wait for an SDK that shields itself from cancellation.
            await asyncio.wait([asyncio.create_task(close_quietly())], timeout=CLOSE_SECONDS)

    async def _with_backend_errors(self, job: Coroutine[Any, Any, T]) -> T:
        try:
            return await job
        except (BackendError, CancelledError):
            raise
        except Exception as error:
            if self._ended is None:
                _log.warn("The SDK failed: {error!r}", error=error)
                await self._until_shutdown(deferLater(self._reactor, DEATH_NOTICE_SECONDS))
            raise BackendError(str(error) or repr(error)) from error

    async def _on_loop(self, job: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._bridge is None:
            raise BackendError("the program is not running")
        return await self._until_shutdown(self._bridge.run(job()))

    async def _until_shutdown(self, wait: Deferred[T]) -> T:
        """Wait for a result, but be cancelled if the program is shut down first."""
        self._waits.append(wait)
        try:
            return await wait
        finally:
            self._waits.remove(wait)
