"""Threads for what would hold up the reactor."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.threads import deferToThreadPool
from twisted.python.threadpool import ThreadPool

from culture.net.interfaces import IReactor

P = ParamSpec("P")
T = TypeVar("T")


class Workers:
    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor
        self._pool = ThreadPool(minthreads=0, maxthreads=4, name="culture-server")
        self._running: set[Deferred[Any]] = set()
        self._pool.start()

    def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Deferred[T]:
        result: Deferred[T] = deferToThreadPool(self._reactor, self._pool, work, *args, **kwargs)
        finished: Deferred[None] = Deferred()
        self._running.add(finished)

        def finish(outcome: Any) -> Any:
            self._running.remove(finished)
            # Next turn, when whoever waited for the outcome has used it.
            self._reactor.callLater(0, finished.callback, None)
            return outcome

        return result.addBoth(finish)

    async def stop(self) -> None:
        while self._running:
            await DeferredList(list(self._running))
        self._pool.stop()
