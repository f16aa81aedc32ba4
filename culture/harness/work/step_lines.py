"""A step of the record, in one line."""

from culture.harness.wording import clip, duration, unmasked
from culture.protocol.steps import Progress, StepKind, StepState
from culture.protocol.work import StepReport

_VERDICTS = {StepState.RUNNING: "waits", StepState.DONE: "given", StepState.CUT_OFF: "withdrawn"}


def step_line(step: StepReport, length: int) -> str:
    """Its text is cut to ``length`` characters."""
    separator = "; " if step.kind is StepKind.CHANGES else " "
    text = clip(unmasked(step.text).replace("\n", separator), length)
    by = f" by {step.by}" if step.by else ""
    match step.kind:
        case StepKind.TOOL:
            took = f", {duration(step.seconds)}" if step.seconds >= 1 else ""
            text = f"{step.tool}: {text} ({step.state.replace('_', ' ')}{took})"
        case StepKind.APPROVAL:
            text = f"approval {_VERDICTS.get(step.state, step.state)}{by}: {step.tool}: {text}"
        case StepKind.PLAN:
            done = sum(item.progress is Progress.COMPLETED for item in step.plan)
            text = f"plan: {done} of {len(step.plan)} done"
        case StepKind.SPENDING:
            text = f"spent: {step.spent}"
        case _:
            text = f"{step.kind}{by}: {text}"
    return f"{step.index}. {text}"
