"""Keeps the server's roster up to date: the agent's status, and its spending by the hour."""

from dataclasses import replace
from datetime import date

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime

from culture.client import work
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.events import ConnectionChanged, Events, Spent, StatusPublished
from culture.harness.store.spending import SpendingTable
from culture.harness.timer import Timer
from culture.net.clock import wall_time
from culture.protocol.work import Activity, SpendingReport, StatusReport

RETRY_SECONDS = 5


class RosterReports(Service):
    """Only the latest of these matters, so they do not wait in the outbox."""

    def __init__(
        self,
        clock: IReactorTime,
        connection: ConnectionState,
        spending: SpendingTable,
        events: Events,
    ) -> None:
        self._clock = clock
        self._connection = connection
        self._spending = spending
        self._status: StatusReport | None = None
        self._reported: StatusReport | None = None
        # From when on the server may lack some spending. A new process vouches for nothing.
        self._spent_since: float | None = 0
        self._sending = False
        self._broken_since: float | None = None
        self._timer = Timer(clock, self._start_sending)
        events.subscribe(StatusPublished, self._note_status)
        events.subscribe(Spent, self._note_spending)
        events.subscribe(ConnectionChanged, self._note_connection)

    def stopService(self) -> None:
        super().stopService()
        self._timer.close()

    def _note_status(self, event: StatusPublished) -> None:
        if event.status.activity is not Activity.BROKEN:
            self._broken_since = None
        elif self._broken_since is None:
            self._broken_since = wall_time(self._clock)
        self._status = replace(event.status, broken_since=self._broken_since)
        self._timer.soon()

    def _note_spending(self, event: Spent) -> None:
        if self._spent_since is None:
            self._spent_since = wall_time(self._clock) - 1
        self._timer.soon()

    def _note_connection(self, event: ConnectionChanged) -> None:
        self._status = self._reported = None

    def _start_sending(self) -> None:
        if self._connection.client and not self._sending:
            Deferred.fromCoroutine(self._send(self._connection.client))

    async def _send(self, client: CultureClient) -> None:
        self._sending, since, status = True, self._spent_since, self._status
        self._spent_since = None
        try:
            if status and status != self._reported:
                await work.report(client, status)
                self._reported = status
            for hour, spent in [] if since is None else self._spending.by_hour(since):
                day = date.fromtimestamp(hour).isoformat()
                await work.report(client, SpendingReport(hour, day, spent))
        except (Disconnected, Refused):
            self._spent_since = self._spent_since if since is None else since
            self._timer.after(RETRY_SECONDS)
        else:
            if self._status != status or self._spent_since is not None:
                self._timer.soon()
        finally:
            self._sending = False
