"""
Running an asyncio SDK beside any reactor.

The SDK gets an event loop in a thread of its own, so neither its slow import nor a blocking call
in it can hold up the daemon.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

from twisted.internet import defer
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from culture.net.interfaces import IReactor

T = TypeVar("T")

WIND_DOWN_SECONDS = 5.0


class AsyncioBridge:
    """Each side sees a cancellation as its own kind of ``CancelledError``."""

    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor
        self._loop = asyncio.new_event_loop()
        self._closed: Deferred[None] = Deferred()
        threading.Thread(target=self._serve, name="asyncio bridge", daemon=True).start()

    def run(self, job: Coroutine[Any, Any, T]) -> Deferred[T]:
        """From the reactor: run ``job`` on the loop."""
        future = asyncio.run_coroutine_threadsafe(job, self._loop)

        def cancel(_: Deferred[T]) -> None:
            future.cancel()

        result: Deferred[T] = Deferred(cancel)

        def deliver() -> None:
            if result.called:
                return
            if future.cancelled():
                result.errback(defer.CancelledError())
            elif (error := future.exception()) is not None:
                result.errback(error)
            else:
                result.callback(future.result())

        future.add_done_callback(lambda _: self._reactor.callFromThread(deliver))
        return result

    def tell(self, function: Callable[..., object], *arguments: object) -> None:
        """From the loop: call ``function`` in the reactor. Calls and results keep their order."""
        self._reactor.callFromThread(function, *arguments)

    async def ask(self, function: Callable[[], Deferred[T]]) -> T:
        """From the loop: call ``function`` in the reactor, and wait for its result."""
        future: Future[T] = Future()

        def settle(result: T | Failure) -> None:
            with suppress(InvalidStateError):  # Cancelled meanwhile.
                if not isinstance(result, Failure):
                    future.set_result(result)
                elif result.check(defer.CancelledError):
                    future.cancel()
                else:
                    future.set_exception(result.value)

        def withdraw(answer: Deferred[T]) -> None:
            if future.cancelled():
                self.tell(answer.cancel)

        def call() -> None:
            if not future.cancelled():
                answer = defer.maybeDeferred(function)
                future.add_done_callback(lambda _: withdraw(answer))
                answer.addBoth(settle)

        self.tell(call)
        return await asyncio.wrap_future(future)

    def close(self) -> Deferred[None]:
        """Cancel whatever still runs, and end the thread. Call it once."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        return self._closed

    def _serve(self) -> None:
        try:
            self._loop.run_forever()
            self._loop.run_until_complete(self._wind_down())
        finally:
            self._loop.close()
            self.tell(self._closed.callback, None)

    async def _wind_down(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(WIND_DOWN_SECONDS):
                while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)
                await self._loop.shutdown_asyncgens()
