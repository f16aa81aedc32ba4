"""What an agent is doing. ``!status``, PRESENCE and the command line all show this one value."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from culture.config.agent import AgentConfig
from culture.harness.control.authority import Caller
from culture.harness.oversight.budget import Spending
from culture.harness.places import Fault
from culture.harness.requests.digest import entry
from culture.harness.requests.request import AWAITED, Reason, Request
from culture.harness.sessions.chores import ChoreKind
from culture.harness.wording import duration, moment


class Activity(StrEnum):
    """An agent's state, in one word."""

    WORKING = "working"
    WAITING = "waiting"
    BROKEN = "broken"
    SLEEPING = "sleeping"
    STARTING = "starting"
    IDLE = "idle"
    RESTING = "resting"


@dataclass(frozen=True)
class Hold:
    """Why no queued request can begin."""

    reason: Reason
    now: float
    until: float = math.inf
    agent: str = ""  # Who has the working directory.

    def __str__(self) -> str:
        when = "woken" if self.until == math.inf else moment(self.until, self.now)
        return {
            Reason.ASLEEP: f"asleep until {when}",
            Reason.COMPACTING: "compacting a context",
            Reason.USAGE_LIMIT: f"waiting for {AWAITED[Reason.USAGE_LIMIT]}, until {when}",
            Reason.DIRECTORY: f"waiting for {self.agent}, which has the working directory",
        }[self.reason]


@dataclass(frozen=True)
class TurnStatus:
    """The running turn."""

    request: Request
    seconds: float
    waits: frozenset[Reason]
    in_tool: bool


@dataclass(frozen=True)
class OpenApproval:
    """An action that waits for an owner."""

    id: str
    request: Request
    action: str


@dataclass(frozen=True)
class AgentStatus:
    """The daemon's own knowledge at one moment. The model has no say in any of it."""

    config: AgentConfig
    turn: TurnStatus | None
    chore: ChoreKind | None
    hold: Hold | None
    programs: int  # How many are running.
    starting: bool
    queued: int
    approvals: tuple[OpenApproval, ...]
    today: Spending
    tokens_by_hour: Mapping[int, int]
    channels: tuple[str, ...]
    connected: bool
    backend_fault: Fault | None
    connection_problem: str | None
    refused_channels: tuple[str, ...]  # Each with the server's reason.
    owners_warning: str | None
    supervised: bool
    supervisor_fault: Fault | None
    webhook_problem: str | None

    @property
    def asleep(self) -> str | None:
        return str(self.hold) if self.hold and self.hold.reason is Reason.ASLEEP else None

    @property
    def activity(self) -> Activity:
        return self._doing()[0]

    def as_json(self, caller: Caller) -> dict[str, Any]:
        """All that ``caller`` may know, as ``culture status --json`` prints it."""
        activity, doing = self._doing()
        config, turn = self.config, self.turn
        return {
            "nick": config.nick,
            "pid": os.getpid(),
            "backend": config.backend,
            "model": config.model,
            "tags": config.tags,
            "icon": config.icon,
            "state": activity,
            "connected": self.connected,
            "problem": self._problem(caller),
            "warning": self.owners_warning,
            "channels": self.channels if caller.place is None else (),
            "queued": self.queued,
            "current": turn and entry(turn.request, caller) | {"seconds": round(turn.seconds)},
            "approvals": [_approval(each, caller) for each in self.approvals],
            "today": asdict(self.today),
            "supervisor": self._supervisor(caller),
            "webhook_problem": self.webhook_problem,
            "stop_grace_seconds": config.stop_grace_seconds,
            "summary": f"{doing}; {self.queued} queued; today {self.today}",
        }

    def as_presence(self) -> dict[str, Any]:
        """Anyone can read this, so it says nothing of who asked what, or where."""
        turn, hours = self.turn, self.tokens_by_hour
        state = "idle"
        if turn:
            state = "listening" if turn.waits else "working" if turn.in_tool else "thinking"
        return {
            "state": state,
            "task": f"request {turn.request.number}" if turn else "",
            "queued": self.queued,
            "asleep": self.asleep,
            "broken": self.backend_fault is not None,
            "tokens_in": self.today.input_tokens,
            "tokens_out": self.today.output_tokens,
            "cost": round(self.today.cost, 4),
            # In thousands, so that a whole day fits in the line.
            "hours": [math.ceil(hours.get(h, 0) / 1000) for h in range(max(hours, default=-1) + 1)],
        }

    def _doing(self) -> tuple[Activity, str]:
        if turn := self.turn:
            number = turn.request.number
            if awaited := " and ".join(sorted(AWAITED[each] for each in turn.waits)):
                return Activity.WAITING, f"request {number} is waiting for {awaited}"
            return Activity.WORKING, f"working on request {number} for {duration(turn.seconds)}"
        if self.chore:
            return Activity.WORKING, f"{self.chore}ing its context"
        if self.backend_fault:
            return Activity.BROKEN, "broken"
        if self.hold:
            return Activity.SLEEPING if self.asleep else Activity.WAITING, str(self.hold)
        if self.starting:
            return Activity.STARTING, "starting its backend"
        return (Activity.IDLE, "idle") if self.programs else (Activity.RESTING, "resting")

    def _problem(self, caller: Caller) -> str | None:
        if self.backend_fault:
            return _describe(self.backend_fault, caller)
        if self.connection_problem or not self.refused_channels:
            return self.connection_problem
        if caller.oversees:
            return "; ".join(f"cannot join {why}" for why in self.refused_channels)
        return "cannot join one of its channels; an owner's !status in a DM says which"

    def _supervisor(self, caller: Caller) -> str:
        if self.supervisor_fault:
            return _describe(self.supervisor_fault, caller)
        return "watching" if self.supervised else "off"


def _describe(fault: Fault, caller: Caller) -> str:
    # The terminal's user can read the log, which has every fault in full.
    return fault.describe(caller.place is None or caller.may_read(fault.place))


def _approval(approval: OpenApproval, caller: Caller) -> dict[str, Any]:
    """An owner must see what they approve, even for another's DM; but only in private."""
    shown = caller.oversees or caller.may_read(approval.request.place)
    return {
        "id": approval.id,
        "request": approval.request.number,
        "action": approval.action if shown else None,
    }
