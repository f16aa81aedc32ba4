"""Offers the agent to the backlog of its repository."""

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime

from culture.client import work
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.authority import Authority
from culture.harness.events import BackendReset, ConnectionChanged, Events, StatusPublished
from culture.harness.oversight.budget import exhausted
from culture.harness.oversight.sleep import Sleep
from culture.harness.store.spending import SpendingTable
from culture.harness.timer import Timer
from culture.harness.work.git import top_folder
from culture.protocol.tasks import Workplace

RETRY_SECONDS = 5


class WorkplaceReports(Service):
    """Reports at each login, and whenever the agent can take more tasks or none."""

    def __init__(
        self,
        clock: IReactorTime,
        connection: ConnectionState,
        authority: Authority,
        sleep: Sleep,
        spending: SpendingTable,
        events: Events,
    ) -> None:
        self._connection = connection
        self._authority = authority
        self._sleep = sleep
        self._spending = spending
        self._reported: Workplace | None = None
        self._is_withdrawn = self._sending = False
        self._timer = Timer(clock, self._start_sending)
        for cause in (ConnectionChanged, BackendReset):
            events.subscribe(cause, lambda _: self._report_again())
        events.subscribe(StatusPublished, lambda _: self._timer.soon())

    def stopService(self) -> None:
        super().stopService()
        self._timer.close()

    def withdraw(self) -> None:
        """The agent is about to stop, and will begin no more work."""
        self._is_withdrawn = True
        self._timer.soon()

    def _report_again(self) -> None:
        """Each report also ends the rest that the server gives an agent after a hand-over."""
        self._reported = None
        self._timer.soon()

    def _workplace(self) -> Workplace:
        config = self._authority.agent
        is_spent = exhausted(config.budget, self._spending.today(), begun=False)
        takes_none = self._is_withdrawn or self._sleep.is_by_choice or is_spent
        parallel = 0 if takes_none else config.parallel_tasks
        repository = str(top_folder(config.directory) or "")
        return Workplace(repository, parallel, config.task_attempts, config.reviewer or "")

    def _start_sending(self) -> None:
        if self._connection.client and not self._sending:
            Deferred.fromCoroutine(self._send(self._connection.client))

    async def _send(self, client: CultureClient) -> None:
        self._sending = True
        try:
            while (workplace := self._workplace()) != self._reported:
                await work.report(client, workplace)
                self._reported = workplace
        except (Disconnected, Refused):
            self._timer.after(RETRY_SECONDS)
        finally:
            self._sending = False
