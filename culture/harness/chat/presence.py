"""Shows others what an agent is doing: away, typing and PRESENCE."""

import json
from typing import Any

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime

from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.events import (
    ChoreChanged,
    ConnectionChanged,
    DirectoryChanged,
    Events,
    OwnersChanged,
    ProgramChanged,
    PromptPending,
    RequestChanged,
    SeatChanged,
    SleepChanged,
    Spent,
    StatusPublished,
    StorageChanged,
    TurnProgressed,
)
from culture.harness.oversight.budget import next_midnight
from culture.harness.oversight.reporter import StatusReporter
from culture.harness.oversight.status import AgentStatus
from culture.harness.places import Address
from culture.harness.requests.request import Request
from culture.harness.store.requests import RequestTable
from culture.harness.timer import Timer
from culture.net.clock import wall_time
from culture.protocol.extensions import TYPING
from culture.protocol.message import Message
from culture.protocol.times import format_time
from culture.protocol.work import Activity, Kind, Spending

# Clients drop the mark after 6 seconds, and it may be sent at most every 3.
TYPING_SECONDS = 4
# The status changes several times on a request's way to its program. Telling each change would
# double the time that the request takes, so the status waits for the prompt, at most this long.
PROMPT_SECONDS = 0.1
_CAUSES = (
    ChoreChanged,
    ConnectionChanged,
    DirectoryChanged,
    ProgramChanged,
    RequestChanged,
    SeatChanged,
    SleepChanged,
    OwnersChanged,
    Spent,
    StorageChanged,
    TurnProgressed,
)


class Presence(Service):
    """Publishes the agent's status whenever it differs from what the server was last told."""

    def __init__(
        self,
        clock: IReactorTime,
        connection: ConnectionState,
        reporter: StatusReporter,
        requests: RequestTable,
        events: Events,
    ) -> None:
        self._clock = clock
        self._connection = connection
        self._reporter = reporter
        self._requests = requests
        self._events = events
        self._client: CultureClient | None = None
        self._away: str | None = None
        self._published: dict[str, Any] = {}
        self._since = ""
        self._typing_to: Address | None = None
        self._update = Timer(clock, self._publish)
        self._retype = Timer(clock, self._update.soon)
        self._midnight = Timer(clock, self._update.soon)
        self._wait_for_prompt = Timer(clock, self._update.soon)
        events.subscribe(PromptPending, self._note_prompt)
        for cause in _CAUSES:
            events.subscribe(cause, lambda _: self._update.soon())

    def stopService(self) -> None:
        super().stopService()
        for timer in (self._update, self._retype, self._midnight, self._wait_for_prompt):
            timer.close()

    def _note_prompt(self, event: PromptPending) -> None:
        if event.is_pending:
            self._wait_for_prompt.after(PROMPT_SECONDS)
        elif self._wait_for_prompt.is_set:
            self._wait_for_prompt.cancel()
            self._update.soon()

    def _publish(self) -> None:
        client = self._connection.client
        if client is None or self._wait_for_prompt.is_set:
            return
        status = self._reporter.status()
        away = status.asleep or ("its backend cannot run" if status.backend_fault else None)
        fresh, self._client = client is not self._client, client
        if fresh or away != self._away:
            self._away = away
            client.send(Message("AWAY", (away,) if away else ()))
        report = status.as_presence()
        if fresh or report != self._published:
            self._send(client, report)
        self._show_typing(client, self._in_hand(status))
        self._events.publish(StatusPublished(status.as_report()))
        if status.today != Spending():  # Tomorrow, today's figures are no longer true.
            self._midnight.towards(next_midnight(wall_time(self._clock)))

    def _send(self, client: CultureClient, report: dict[str, Any]) -> None:
        now = wall_time(self._clock)
        if any(report[key] != self._published.get(key) for key in ("state", "task")):
            self._since = format_time(now)
        self._published = report
        text = json.dumps(report | {"since": self._since}, separators=(",", ":"))
        client.send(Message("PRESENCE", (text,)))

    def _in_hand(self, status: AgentStatus) -> Request | None:
        if status.turn:  # Nobody watches a task's thread for an answer.
            return None if status.turn.waits or status.turn.request.job else status.turn.request
        # A resting program takes seconds to start.
        return self._requests.next() if status.activity is Activity.STARTING else None

    def _show_typing(self, client: CultureClient, request: Request | None) -> None:
        address = request.address if request and request.kind is not Kind.POLL else None
        if (last := self._typing_to) and address != last:
            client.tag(last.target, {TYPING: "done", **last.tags})
            self._retype.cancel()
        self._typing_to = address
        if address and not self._retype.is_set:
            client.tag(address.target, {TYPING: "active", **address.tags})
            self._retype.after(TYPING_SECONDS)
