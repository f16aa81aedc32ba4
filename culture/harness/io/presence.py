"""Shows others what an agent is doing: away, typing and PRESENCE."""

import json
import math
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.client.protocol import CultureClient
from culture.harness.core.requests import Kind, Request, State
from culture.harness.core.spending import start_of_day
from culture.harness.io.bedtime import Bedtime
from culture.harness.io.ledger import Ledger
from culture.harness.io.link import Link
from culture.harness.io.program import Program
from culture.harness.io.timers import Alarm, Pulse
from culture.harness.io.turn import Desk
from culture.protocol.extensions import TYPING
from culture.protocol.message import Message
from culture.protocol.times import format_time

# Clients drop the mark after 6 seconds, and it may be sent at most every 3.
TYPING_SECONDS = 4
# From a midnight, however long the day is.
_INTO_TOMORROW_SECONDS = 36 * 3600


class Presence:
    def __init__(
        self,
        clock: IReactorTime,
        link: Link,
        desk: Desk,
        program: Program,
        bedtime: Bedtime,
        ledger: Ledger,
        changed: Pulse,
    ) -> None:
        self._clock = clock
        self._link = link
        self._desk = desk
        self._program = program
        self._bedtime = bedtime
        self._ledger = ledger
        self._client: CultureClient | None = None
        self._away: str | None = None
        self._published: dict[str, Any] = {}
        self._since = ""
        self._typing_to: str | None = None
        self._retype = Alarm(clock, changed)
        self._midnight = Alarm(clock, changed)
        changed.listen(self._publish)

    def stop(self) -> None:
        self._midnight.cancel()
        self._retype.cancel()

    def _publish(self) -> None:
        client = self._link.client
        if client is None:
            return
        away = self._bedtime.notice or ("its backend cannot run" if self._program.problem else None)
        fresh, self._client = client is not self._client, client
        if fresh or away != self._away:
            self._away = away
            client.send(Message("AWAY", (away,) if away else ()))
        report = self._report()
        if fresh or report != self._published:
            self._send(client, report)
        self._type(client)

    def _send(self, client: CultureClient, report: dict[str, Any]) -> None:
        now = self._clock.seconds()
        if any(report[key] != self._published.get(key) for key in ("state", "task")):
            self._since = format_time(now)
        self._published = report
        text = json.dumps(report | {"since": self._since}, separators=(",", ":"))
        client.send(Message("PRESENCE", (text,)))
        if report["hours"]:  # Tomorrow, today's figures are no longer true.
            self._midnight.at(start_of_day(start_of_day(now) + _INTO_TOMORROW_SECONDS))

    def _activity(self) -> tuple[str, str]:
        turn = self._desk.turn
        if turn is None:
            return "idle", ""
        state = "listening" if turn.waits else "working" if turn.open_calls else "thinking"
        # Anyone can read this, so it says nothing of who asked what, or where.
        return state, f"request {turn.request.number}"

    def _report(self) -> dict[str, Any]:
        state, task = self._activity()
        spent, hours = self._ledger.spent_today(), self._ledger.tokens_by_hour()
        return {
            "state": state,
            "task": task,
            "queued": self._ledger.count(State.QUEUED),
            "asleep": self._bedtime.notice,
            "broken": bool(self._program.problem),
            "tokens_in": spent.input_tokens,
            "tokens_out": spent.output_tokens,
            "cost": round(spent.cost, 4),
            # In thousands, so that a whole day fits in the line.
            "hours": [math.ceil(hours.get(h, 0) / 1000) for h in range(max(hours, default=-1) + 1)],
        }

    def _in_hand(self) -> Request | None:
        if turn := self._desk.turn:
            return None if turn.waits else turn.request
        # A resting program takes seconds to start.
        waking = self._program.starting and not self._away
        return self._ledger.next_request() if waking else None

    def _type(self, client: CultureClient) -> None:
        request = self._in_hand()
        target = request.address if request and request.kind is not Kind.POLL else None
        if self._typing_to and target != self._typing_to:
            client.tag(self._typing_to, {TYPING: "done"})
            self._retype.cancel()
        self._typing_to = target
        if target and not self._retype.is_set:
            client.tag(target, {TYPING: "active"})
            self._retype.after(TYPING_SECONDS)
