"""Work in progress, which a stopping server lets finish or else cancels."""

from collections.abc import Coroutine
from typing import Any

from twisted.internet.defer import CancelledError, Deferred, DeferredList
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

GRACE_SECONDS = 3
_log = Logger()


class PendingWork:
    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._running: set[Deferred[None]] = set()

    def start(self, work: Coroutine[Any, Any, object]) -> None:
        task = Deferred.fromCoroutine(_logged(work))
        self._running.add(task)
        task.addBoth(lambda _: self._running.remove(task))

    async def stop(self) -> None:
        deadline = self._clock.callLater(GRACE_SECONDS, self._cancel)
        while self._running:
            await DeferredList(list(self._running))
        if deadline.active():
            deadline.cancel()

    def _cancel(self) -> None:
        for task in list(self._running):
            task.cancel()


async def _logged(work: Coroutine[Any, Any, object]) -> None:
    try:
        await work
    except CancelledError:
        pass
    except Exception:
        _log.failure("In a bot")
