"""Has the checkouts of tasks that are over removed."""

import threading
from pathlib import Path

from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.home import Home
from culture.harness.events import Events, RequestChanged
from culture.harness.timer import Timer
from culture.harness.work.checkpoints import InThread
from culture.harness.work.git import GitError, top_folder
from culture.harness.work.tasks.records import Obstacle
from culture.harness.work.tasks.workshop import Workshop
from culture.protocol.tasks import JobKind
from culture.protocol.work import State

INTERVAL_SECONDS = 3600
_LEAVE_CHECKOUTS = (JobKind.REVIEW, JobKind.WITHDRAW, JobKind.ACCEPT)


class CleanUp(Service):
    """Runs as the agent starts, every hour, and after each job that leaves a checkout unused."""

    _log = Logger()

    def __init__(
        self, clock: IReactorTime, home: Home, directory: Path, in_thread: InThread, events: Events
    ) -> None:
        self._home = home
        self._repositories = {top_folder(directory)}  # A reviewer works in those of others too.
        self._in_thread = in_thread
        self._stopped = threading.Event()
        self._one_at_a_time = DeferredLock()
        self._timer = Timer(clock, self._begin)
        events.subscribe(RequestChanged, self._note_request)

    def startService(self) -> None:
        super().startService()
        self._timer.soon()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        self._timer.close()
        self._stopped.set()
        return self._one_at_a_time.run(lambda: None)

    def _note_request(self, event: RequestChanged) -> None:
        job = event.request.job
        if job and job.kind in _LEAVE_CHECKOUTS and event.request.state is State.DONE:
            self._repositories.add(Path(job.repository))
            self._timer.soon()

    def _begin(self) -> None:
        self._timer.after(INTERVAL_SECONDS)
        if self._home.tasks.exists() and not self._one_at_a_time.waiting:
            self._one_at_a_time.run(lambda: Deferred.fromCoroutine(self._clean_up()))

    async def _clean_up(self) -> None:
        for repository in filter(None, list(self._repositories)):
            # It covers the repository's other backlogs too, so any name will do.
            workshop = Workshop(self._home, repository, "any", self._stopped)
            try:
                await self._in_thread(workshop.clean_up)
            except (Obstacle, GitError, OSError) as error:
                if not self._stopped.is_set():
                    self._log.warn("Cannot remove old checkouts: {error}", error=str(error))
