"""A request's record as lines for a person. What others wrote stays behind a margin."""

from time import localtime, strftime

from culture.cli.connection.work_tables import Row, entry_of
from culture.cli.terminal import harmless
from culture.harness.requests.digest import entry_line
from culture.harness.wording import duration, unmasked
from culture.protocol.steps import Progress, StepKind, StepState
from culture.protocol.work import RequestReport, StepReport, read

_MARKS = {Progress.PENDING: "[ ]", Progress.IN_PROGRESS: "[>]", Progress.COMPLETED: "[x]"}
_MARGIN = " " * 6
_LAST_TIME = 2**37  # A later one has no date.


def heading(request: Row, agent_online: bool) -> str:
    entry = entry_of(request) | {"agent_offline": not agent_online}
    return harmless(f"{request['agent']}, request {entry_line(entry)}")


def ending(request: Row) -> str:
    report = read(RequestReport, request)
    state = f"{report.state}: {report.detail}" if report.detail else report.state
    facts = [
        f"Request {report.number}: {state}.",
        report.seconds and f"Took {_seconds(report.seconds)}.",
        report.spent.turns and f"Spent {report.spent}.",
        report.changes is not None and f"Changes: {report.changes}.",
    ]
    return harmless(" ".join(" ".join(fact.split()) for fact in facts if isinstance(fact, str)))


def step_text(step: StepReport, was_begun: bool = False) -> str:
    """If it ``was_begun`` in earlier lines, its text is not given again."""
    time = strftime("%H:%M:%S", localtime(min(step.began_at, _LAST_TIME)))
    title = " ".join(f"{step.kind} {step.tool}".split())
    facts = [_outcome(step), step.spent, step.changes]
    summary = "; ".join(str(fact) for fact in facts if fact not in (None, ""))
    lines = [f"{step.index:>4}  {time}  {title}{': ' if summary else ''}{summary}"]
    if not was_begun:
        lines += _quoted(">", step.text)
    for item in step.plan:
        lines += _quoted(_MARKS[item.progress], item.text)
    lines += _quoted("|", step.output)
    if step.characters > len(step.output):
        lines.append(f"{_MARGIN}({step.characters:,} characters of output in all)")
    return harmless("\n".join(lines))


def _outcome(step: StepReport) -> str:
    state = step.state.replace("_", " ")
    if step.state is StepState.DONE and step.kind is not StepKind.TOOL:
        state = "approved" if step.kind is StepKind.APPROVAL else ""
    by = step.by and f"by {' '.join(step.by.split())}"
    took = f"after {_seconds(step.seconds)}" if step.seconds else ""
    return " ".join(filter(None, (state, by, took)))


def _quoted(mark: str, text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n") if text else []
    return [f"{_MARGIN}{mark} {unmasked(line)}".rstrip() for line in lines]


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else duration(seconds)
