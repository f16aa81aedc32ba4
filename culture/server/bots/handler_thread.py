"""The thread in which one bot's Python may block."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure


class HandlerThread:
    """Twisted's pools join their threads at exit. This one may never end, so it is a daemon."""

    def __init__(self, reactor: Any, name: str) -> None:
        self._reactor = reactor
        self._jobs: SimpleQueue[tuple[Callable[[], object], Deferred[Any]] | None] = SimpleQueue()
        Thread(target=self._work, name=name, daemon=True).start()

    def run(self, job: Callable[[], object]) -> Deferred[Any]:
        outcome: Deferred[Any] = Deferred()
        self._jobs.put((job, outcome))
        return outcome

    def close(self) -> None:
        """The thread ends after the jobs that it has."""
        self._jobs.put(None)

    def _work(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            try:
                result = job()
            except BaseException:
                result = Failure()
            self._reactor.callFromThread(outcome.callback, result)
