"""What an agent is doing. ``!status``, PRESENCE and the command line all show this one value."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from culture.config.agent import AgentConfig
from culture.harness.control.authority import OUTSIDER, Caller
from culture.harness.places import Fault
from culture.harness.requests.digest import entry
from culture.harness.requests.request import AWAITED, Request
from culture.harness.sessions.chores import ChoreKind
from culture.harness.wording import clip, duration, moment, tasks_in_words, unmasked
from culture.protocol.steps import StepKind
from culture.protocol.work import Activity, Reason, Spending, StatusReport, StepReport

_PRESENCE_STATES = {Activity.WORKING: "working", Activity.WAITING: "listening"}
_CHORES = {
    ChoreKind.COMPACT: "compacting its context",
    ChoreKind.CLEAR: "clearing its context",
    ChoreKind.CHANGE_MODEL: "changing its model",
}
_CURES = {
    Reason.PROVIDER_DOWN: "it tries again by itself; !reset tries now",
    Reason.NEEDS_PERSON: "check its credit, plan and login, and the network; then !reset",
    Reason.ATTACHED: "it goes on when the person leaves `culture agent attach`",
    Reason.ASLEEP: "!wake wakes it",
    Reason.COMPACTING: "it goes on by itself",
    Reason.USAGE_LIMIT: "it goes on by itself then; !reset tries now",
    Reason.DIRECTORY: "it goes on when that turn ends",
    Reason.BUDGET: "raise `budget` in its culture.yaml, and run `culture reload`",
    Reason.APPROVAL: "an owner's !approve or !deny lets it go on",
    Reason.ANSWER: "an answer to its question lets it go on",
    Reason.BACKEND: "`culture doctor` on its machine names the cure; then !reset",
    Reason.ERROR: "if the session is at fault, an owner's !clear in its place mends it",
    Reason.STORAGE: "make room on its disk, or close the program that has its ledger open",
}


@dataclass(frozen=True)
class Hold:
    """Why no queued request can begin."""

    reason: Reason
    now: float
    until: float = math.inf
    agent: str = ""  # Who has the working directory.
    fault: Fault | None = None  # What the provider said.
    cure: str = ""

    def __str__(self) -> str:
        when = "woken" if self.until == math.inf else moment(self.until, self.now)
        return {
            Reason.ASLEEP: f"asleep until {when}",
            Reason.COMPACTING: "compacting a context",
            Reason.PROVIDER_DOWN: f"waiting for {AWAITED[Reason.PROVIDER_DOWN]}, until {when}",
            Reason.USAGE_LIMIT: f"waiting for {AWAITED[Reason.USAGE_LIMIT]}, until {when}",
            Reason.NEEDS_PERSON: f"waiting for {AWAITED[Reason.NEEDS_PERSON]}",
            Reason.DIRECTORY: f"waiting for {self.agent}, which has the working directory",
            Reason.BUDGET: f"out of today's budget, until {when}",
        }[self.reason]


@dataclass(frozen=True)
class TurnStatus:
    """The running turn."""

    request: Request
    seconds: float
    waits: frozenset[Reason]
    in_tool: bool
    step: StepReport | None  # None while the model thinks.
    step_seconds: float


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
    turn: TurnStatus | None  # That of chat, or else the first of a job.
    jobs: tuple[Request, ...]  # Those that are running, in a turn or not.
    chore: ChoreKind | None
    hold: Hold | None
    programs: int  # How many are running.
    starting: bool
    attached: bool  # A person has one of its sessions in a terminal.
    model: str | None  # The one in use for the open channels.
    credential: str
    queued: int
    approvals: tuple[OpenApproval, ...]
    today: Spending
    tokens_by_hour: Mapping[int, int]
    channels: tuple[str, ...]
    connected: bool
    owners: tuple[str, ...]
    storage_fault: str | None
    backend_fault: Fault | None
    turn_fault: Fault | None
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
    def tasks(self) -> list[int]:
        """The numbers of those that are being worked on."""
        return sorted({task for each in self.jobs if each.job for task in each.job.tasks})

    @property
    def activity(self) -> Activity:
        return self._doing()[0]

    @property
    def reason(self) -> Reason | None:
        """Why it is not simply working or free."""
        if self.storage_fault:
            return Reason.STORAGE
        if self.turn:
            return min(self.turn.waits, default=None)
        if self.jobs:
            return None
        if self.backend_fault and not self.chore:
            return Reason.BACKEND
        if self.hold:
            return self.hold.reason
        if self.attached and not self.chore:
            return Reason.ATTACHED
        return Reason.ERROR if self.turn_fault and not self.chore else None

    @property
    def cure(self) -> str:
        if self.hold and self.hold.reason is self.reason and self.hold.cure:
            return f"{self.hold.cure}; then !reset"
        return _CURES[self.reason] if self.reason else ""

    def as_report(self) -> StatusReport:
        """For the server's roster, which anyone can read."""
        activity, doing = self._doing()
        until = self.hold.until if self.hold and self.hold.reason is self.reason else math.inf
        return StatusReport(
            activity,
            doing,
            reason=self.reason or "",
            problem=self._problem(OUTSIDER) or "",
            cure=self.cure,
            until=until if until < math.inf else None,
            request=self.turn.request.number if self.turn else None,
            queued=self.queued,
            backend=self.config.backend,
            model=self.model or "",
            owners=self.owners,
            pid=os.getpid(),
        )

    def as_json(self, caller: Caller) -> dict[str, Any]:
        """All that ``caller`` may know, as ``culture status --json`` prints it."""
        activity, doing = self._doing()
        config, turn = self.config, self.turn
        if turn and activity is Activity.WORKING and len(self.jobs) == bool(turn.request.job):
            doing += f" for {duration(turn.seconds)}"
        return {
            "nick": config.nick,
            "pid": os.getpid(),
            "backend": config.backend,
            "model": self.model,
            "credential": self.credential or None if caller.oversees else None,
            "tags": config.tags,
            "icon": config.icon,
            "state": activity,
            "reason": self.reason,
            "cure": self.cure or None,
            "connected": self.connected,
            "problem": self._problem(caller),
            "warning": self.owners_warning,
            "channels": self.channels if caller.place is None else (),
            "queued": self.queued,
            "tasks": self.tasks,
            "current": turn and entry(turn.request, caller) | {"seconds": round(turn.seconds)},
            "step": turn and _step(turn, caller),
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
        state = _PRESENCE_STATES.get(self.activity, "idle")
        if turn and state == "working" and not turn.in_tool:
            state = "thinking"
        return {
            "state": state,
            "task": f"request {turn.request.number}" if turn else "",
            "reason": self.reason,
            "queued": self.queued,
            "asleep": self.asleep,
            "broken": self.activity is Activity.BROKEN,
            "tokens_in": self.today.input_tokens,
            "tokens_out": self.today.output_tokens,
            "cost": round(self.today.cost, 4),
            # In thousands, so that a whole day fits in the line.
            "hours": [math.ceil(hours.get(h, 0) / 1000) for h in range(max(hours, default=-1) + 1)],
        }

    def _working(self) -> tuple[Activity, str]:
        tasks = tasks_in_words(self.tasks)
        if turn := self.turn:
            request = turn.request
            what = tasks_in_words(request.job.tasks) if request.job else f"request {request.number}"
            if awaited := " and ".join(sorted(AWAITED[each] for each in turn.waits)):
                also = f"; working on {tasks}" if tasks not in ("", what) else ""
                return Activity.WAITING, f"{what} is waiting for {awaited}{also}"
            if not request.job:
                return Activity.WORKING, f"working on {what}" + f" and {tasks}" * bool(tasks)
        return Activity.WORKING, f"working on {tasks}"

    def _doing(self) -> tuple[Activity, str]:
        if self.storage_fault:
            return Activity.BROKEN, "broken"
        if self.turn or self.jobs:
            return self._working()
        if self.chore:
            return Activity.WORKING, _CHORES[self.chore]
        if self.backend_fault:
            return Activity.BROKEN, "broken"
        if self.hold and self.hold.reason is Reason.NEEDS_PERSON:
            return Activity.BROKEN, str(self.hold)
        if self.hold:
            return Activity.SLEEPING if self.asleep else Activity.WAITING, str(self.hold)
        if self.attached:
            return Activity.WAITING, "one of its sessions is open in a terminal"
        if self.turn_fault:
            return Activity.BROKEN, "broken"
        if self.starting:
            return Activity.STARTING, "starting its backend"
        return (Activity.IDLE, "idle") if self.programs else (Activity.RESTING, "resting")

    def _problem(self, caller: Caller) -> str | None:
        if self.storage_fault:
            return f"its ledger cannot be written: {self.storage_fault}"
        if fault := self.backend_fault or (self.hold and self.hold.fault) or self.turn_fault:
            return _describe(fault, caller)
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


def _step(turn: TurnStatus, caller: Caller) -> dict[str, Any]:
    """Whoever may read the request learns the tool. What it is given is part of the record."""
    request, step = turn.request, turn.step
    own = request.is_by(caller.identity) and caller.is_in_private
    named = own or caller.may_read(request.place)
    shown = named and (own or caller.oversees) and caller.is_on_own_server
    return {
        "kind": step.kind if step else "thinking",
        "tool": step.tool if step and named else None,
        "text": clip(unmasked(step.text), 200) if step and shown else None,
        "seconds": round(turn.step_seconds),
    }


def step_in_words(step: Mapping[str, Any]) -> str:
    what = ": ".join(filter(None, (step["tool"], step["text"]))) or "a tool"
    if step["kind"] != StepKind.TOOL:
        what = f"approval of {what}" if step["kind"] == StepKind.APPROVAL else step["kind"]
    return f"For {duration(step['seconds'])}: {what}"


def _approval(approval: OpenApproval, caller: Caller) -> dict[str, Any]:
    """An owner must see what they approve, even for another's DM; but only in private."""
    shown = caller.oversees or caller.may_read(approval.request.place)
    return {
        "id": approval.id,
        "request": approval.request.number,
        "action": approval.action if shown else None,
    }
