"""Raises an alert when a job has left its task failed or blocked."""

from twisted.internet.defer import Deferred

from culture.client import work
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.events import Events, OutboxEmptied
from culture.net.alerts import RaiseAlert
from culture.protocol.tasks import Cause, TaskState


class TaskAlerts:
    """Only the server counts attempts, so it is asked once it has had the job's reports."""

    def __init__(
        self, server: str, connection: ConnectionState, raise_alert: RaiseAlert, events: Events
    ) -> None:
        self._server = server
        self._connection = connection
        self._raise_alert = raise_alert
        self._in_doubt: set[int] = set()
        events.subscribe(OutboxEmptied, self._look)

    def watch(self, task: int) -> None:
        self._in_doubt.add(task)

    def _look(self, event: OutboxEmptied) -> None:
        if client := self._connection.client:
            tasks, self._in_doubt = self._in_doubt, set()
            for task in sorted(tasks):
                Deferred.fromCoroutine(self._ask(client, task))

    async def _ask(self, client: CultureClient, task: int) -> None:
        try:
            rows, _ = await work.page(client, "TASKS", server=self._server, number=task)
        except (Disconnected, Refused):
            self.watch(task)
            return
        # A task is private, so an alert gives its number and nothing else.
        cure = f"`culture task show {task}` says why."
        for row in rows:
            if row["state"] == TaskState.BLOCKED:
                self._raise_alert("agent_question", f"Task {task} is blocked; {cure}")
            elif row["state"] == TaskState.FAILED and row["cause"] != Cause.STOPPED:
                self._raise_alert("agent_error", f"Task {task} has failed; {cure}")
