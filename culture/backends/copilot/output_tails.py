"""The end of a command's long output, which the program tells only as a stream."""

from copilot import session_events as events

from culture.backends.common.long_output import TAIL_LENGTH, with_tail
from culture.contracts.events import RunnerEvent, ToolResult

MAX_COMMANDS = 32


class OutputTails:
    """Keeps the last that each running command has printed."""

    def __init__(self) -> None:
        self._tails: dict[str, str] = {}  # The command that printed last is last.

    def completed(
        self, event: events.SessionEvent, translated: RunnerEvent | None
    ) -> RunnerEvent | None:
        """Follow ``event``, and return its translation with any end that is missing."""
        match data := event.data:
            case events.ToolShellOutputData():
                tail = self._tails.pop(data.tool_call_id, "") + data.text
                self._tails[data.tool_call_id] = tail[-TAIL_LENGTH:]
                if len(self._tails) > MAX_COMMANDS:
                    del self._tails[next(iter(self._tails))]
            case events.ToolExecutionCompleteData() if isinstance(translated, ToolResult):
                tail = self._tails.pop(data.tool_call_id, "")
                if data.result is not None and any(map(_was_cut, data.result.contents or ())):
                    return with_tail(translated, tail)
        return translated


def _was_cut(part: object) -> bool:
    return isinstance(part, events.ToolExecutionCompleteContentShellExit) and bool(
        part.output_truncated
    )
