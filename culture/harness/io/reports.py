"""What the daemon knows about itself. The model has no say in any of it."""

import os
from dataclasses import asdict
from functools import partial
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.config.agent import AgentConfig
from culture.harness.core.callers import Caller
from culture.harness.core.digest import digest, entry
from culture.harness.core.requests import USAGE_LIMIT, Request, State
from culture.harness.core.wording import duration, moment
from culture.harness.io.alerts import Alerts
from culture.harness.io.approvals import Approvals
from culture.harness.io.bedtime import Bedtime
from culture.harness.io.channels import Channels
from culture.harness.io.ledger import Ledger
from culture.harness.io.link import Link
from culture.harness.io.program import Program
from culture.harness.io.supervisor import Supervisor
from culture.harness.io.turn import Desk


class Reports:
    def __init__(
        self,
        clock: IReactorTime,
        agent: AgentConfig,
        desk: Desk,
        program: Program,
        ledger: Ledger,
        link: Link,
        channels: Channels,
        bedtime: Bedtime,
        approvals: Approvals,
        supervisor: Supervisor,
        alerts: Alerts,
    ) -> None:
        self._clock = clock
        self._agent = agent
        self._desk = desk
        self._program = program
        self._ledger = ledger
        self._link = link
        self._channels = channels
        self._bedtime = bedtime
        self._approvals = approvals
        self._supervisor = supervisor
        self._alerts = alerts

    def status(self, caller: Caller) -> dict[str, Any]:
        state, doing = self._state()
        spent, queued = self._ledger.spent_today(), self._ledger.count(State.QUEUED)
        refused = "; ".join(f"cannot join {why}" for why in self._channels.refusals.values())
        problem = self._program.problem or self._link.problem or refused or None
        return {
            "nick": self._agent.nick,
            "pid": os.getpid(),
            "backend": self._agent.backend,
            "model": self._agent.model,
            "tags": self._agent.tags,
            "icon": self._agent.icon,
            "state": state,
            "connected": self._link.client is not None,
            "problem": problem,
            "channels": self._channels.joined(),
            "queued": queued,
            "current": self._current(caller),
            "approvals": self._open_approvals(caller),
            "today": asdict(spent),
            "supervisor": self._supervisor.status,
            "webhook_problem": self._alerts.problem,
            "stop_grace_seconds": self._agent.stop_grace_seconds,
            "summary": f"{doing}; {queued} queued; today {spent}",
        }

    def queue(self, caller: Caller) -> list[dict[str, Any]]:
        may_read = partial(self._may_read, caller)
        return [entry(request, may_read) for request in self._ledger.open_requests()]

    def digest(self, caller: Caller, seconds: float) -> dict[str, Any]:
        since = self._clock.seconds() - seconds
        requests, spent = self._ledger.open_or_changed_since(since), self._ledger.spent_since(since)
        return digest(requests, spent, partial(self._may_read, caller))

    def _may_read(self, caller: Caller, request: Request) -> bool:
        return caller.is_at(request) or self._channels.is_public(request.target)

    def _state(self) -> tuple[str, str]:
        now, first = self._clock.seconds(), self._ledger.next_request()
        if turn := self._desk.turn:
            number, waits = turn.request.number, " and ".join(sorted(set(turn.waits.values())))
            if waits:
                return "waiting", f"request {number} is waiting for {waits}"
            return "working", f"working on request {number} for {duration(now - turn.began)}"
        if self._desk.tidying:
            return "working", f"{self._desk.tidying} its context"
        if self._program.problem:
            return "broken", "broken"
        if asleep := self._bedtime.notice:
            return "sleeping", asleep
        if first and first.reason == USAGE_LIMIT:
            return "waiting", f"waiting for {USAGE_LIMIT}, until {moment(first.not_before, now)}"
        if self._program.starting:
            return "starting", "starting its backend"
        return ("idle", "idle") if self._program.runner else ("resting", "resting")

    def _current(self, caller: Caller) -> dict[str, Any] | None:
        turn = self._desk.turn
        request = self._ledger.find(turn.request.number) if turn else None
        if turn is None or request is None:
            return None
        seconds = round(self._clock.seconds() - turn.began)
        return entry(request, partial(self._may_read, caller)) | {"seconds": seconds}

    def _open_approvals(self, caller: Caller) -> list[dict[str, Any]]:
        """An owner must see what they approve, even for another's DM; but only in private."""
        trusted = caller.owner and caller.in_private
        return [
            {
                "id": each.id,
                "request": each.request.number,
                "action": each.action if trusted or self._may_read(caller, each.request) else None,
            }
            for each in self._approvals.open.values()
        ]
