"""Writes down each step of a request, for the server to keep."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from twisted.internet.interfaces import IReactorTime

from culture.config.secrets import masked
from culture.contracts.events import Plan, Remark, RunnerEvent, Text, ToolCall, ToolResult
from culture.harness.chat.outbox import Outbox
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.places import Address
from culture.harness.requests.request import Request
from culture.harness.store.requests import RequestTable
from culture.harness.store.write_queue import WriteQueue
from culture.harness.wording import clip, excerpt
from culture.net.clock import wall_time
from culture.protocol.steps import MAX_STEPS, DiffReport, StepKind, StepState
from culture.protocol.tasks import TaskReport
from culture.protocol.work import Spending, StepReport, data_tag, fits, fitted, type_name

# Of a step's text, and of its output. Both shrink further if they do not fit in one report.
MAX_CHARACTERS = 2400
# Later steps keep less, so that the longest record stays within a few megabytes.
DETAILED_STEPS = 1000
BRIEF_CHARACTERS = 300
MAX_PLAN_ITEMS = 50
MAX_RUNNING = 100
# These sum up what came before, so the last places in a record are kept for them.
_SUMMARIES = (StepKind.SPENDING, StepKind.CHANGES, StepKind.UNDO, StepKind.OMITTED)
_LAST_ORDINARY_STEP = MAX_STEPS - 100


class RunningStep(NamedTuple):
    """A step that has not ended, and when it began by the monotonic clock."""

    step: StepReport
    began: float


@dataclass(frozen=True)
class Records:
    """Opens the record of a request, and sends its parts through the outbox."""

    clock: IReactorTime
    requests: RequestTable
    writes: WriteQueue
    outbox: Outbox
    secrets: tuple[str, ...]

    def of(self, request: Request, *more_secrets: str) -> "Record":
        """Only one may be written to at a time for each request."""
        stored = self.requests.find(request.number) or request
        return Record(self, replace(stored, text=""), (*self.secrets, *more_secrets))

    def send(self, request: Request, report: StepReport | DiffReport | TaskReport) -> None:
        address, tags = Address(type_name(report)), data_tag(report)
        self.outbox.post(Outgoing(OutgoingKind.RECORD, address, "", tags, request=request.number))


class Record:
    """The steps of one request. It holds only those that are running."""

    def __init__(self, records: Records, request: Request, secrets: tuple[str, ...]) -> None:
        self.running: dict[int, RunningStep] = {}  # By index, the latest last.
        self.count = request.steps
        self._records = records
        self._clock = records.clock
        self._request = request
        self.secrets = secrets
        self._calls: dict[str, int] = {}
        self._omitted = 0
        self._last_change = self._clock.seconds()

    @property
    def current(self) -> tuple[StepReport | None, float]:
        """The latest step that is running, or None while the model thinks; and for how long."""
        step, began = next(reversed(self.running.values()), (None, self._last_change))
        return step, self._clock.seconds() - began

    def take(self, event: RunnerEvent) -> None:
        """Write down what a runner reports, if it is a step."""
        match event:
            case Text(text) | Remark(text) if text.strip():
                self.add(StepKind.REMARK, text)
            case Plan(items):
                plan = tuple(
                    replace(item, text=clip(masked(item.text, self.secrets), 200))
                    for item in items[:MAX_PLAN_ITEMS]
                )
                self.add(StepKind.PLAN, plan=plan)
            case ToolCall(call_id, tool, detail):
                self.finish(self._calls.pop(call_id, 0), StepState.CUT_OFF)
                if index := self.add(StepKind.TOOL, detail, tool=tool, state=StepState.RUNNING):
                    self._calls[call_id] = index
            case ToolResult(call_id, output, failed):
                state = StepState.FAILED if failed else StepState.DONE
                self.finish(self._calls.pop(call_id, 0), state, output)

    def add(
        self, kind: StepKind, text: str = "", *, tool: str = "", output: str = "", **fields: Any
    ) -> int:
        """Returns the step's index, or 0 if the record is full."""
        if self.count >= (MAX_STEPS if kind in _SUMMARIES else _LAST_ORDINARY_STEP):
            self._omitted += 1
            return 0
        self.count += 1
        request, tool = self._request, clip(masked(tool, self.secrets), 100)
        step = StepReport(request.msgid, request.attempt, self.count, kind, tool=tool, **fields)
        step = replace(step, began_at=round(wall_time(self._clock), 3))
        step = self._fill(self._fill(step, "text", text), "output", output)
        if step.state is StepState.RUNNING:
            if len(self.running) >= MAX_RUNNING:
                self.finish(next(iter(self.running)), StepState.CUT_OFF)
            self.running[step.index] = RunningStep(step, self._clock.seconds())
        self._write(step)
        return step.index

    def finish(self, index: int, state: StepState, output: str = "", by: str = "") -> None:
        """End a step, unless it has ended."""
        if running := self.running.pop(index, None):
            seconds = round(self._clock.seconds() - running.began, 3)
            step = replace(running.step, state=state, seconds=seconds, by=by)
            self._write(self._fill(step, "output", output))

    def cut_off_calls(self) -> None:
        """A prompt has ended, so no result will come for the calls that are open."""
        for index in self._calls.values():
            self.finish(index, StepState.CUT_OFF)
        self._calls.clear()

    def end_turn(self, spent: Spending) -> None:
        if omitted := self._omitted:
            self.add(StepKind.OMITTED, f"{omitted:,} more steps are not kept.")
        if spent != Spending():
            self.add(StepKind.SPENDING, spent=replace(spent, turns=1))

    def _fill(self, step: StepReport, field: str, whole: str) -> StepReport:
        """``step`` with as much of a text as it has room for. A cut never splits a secret."""
        if not whole:
            return step
        if field == "output":
            step = replace(step, characters=len(whole))
        whole = masked(whole, self.secrets)
        is_brief = step.index > DETAILED_STEPS and step.kind not in _SUMMARIES
        length = BRIEF_CHARACTERS if is_brief else MAX_CHARACTERS
        # The text of a step that is running leaves room for its output.
        reserved = " " * 1000 if field == "text" and step.state is StepState.RUNNING else ""
        while length:
            cut: dict[str, Any] = {field: excerpt(whole, length)}
            if fits(replace(step, **{"output": reserved} | cut)):
                return replace(step, **cut)
            length = length * 3 // 4
        return step

    def _write(self, step: StepReport) -> None:
        self._last_change = self._clock.seconds()
        self._records.writes.add(partial(self._store, fitted(step), self.count))

    def _store(self, step: StepReport, count: int) -> None:
        self._records.requests.update(self._request, steps=count)
        self._records.send(self._request, step)
