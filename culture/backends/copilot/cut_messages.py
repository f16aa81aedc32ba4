"""The start of a message that ran out of output tokens."""

from copilot import session_events as events

from culture.contracts.events import RunnerEvent, Text


class CutMessages:
    """
    Puts back the start of a message that the model needed several calls to write.

    The program has the model go on, and announces only the last call's part as a message. The
    earlier parts come only as a stream.
    """

    def __init__(self) -> None:
        self._earlier: list[str] = []
        self._streamed: list[str] = []
        self._was_cut = False

    def completed(
        self, event: events.SessionEvent, translated: RunnerEvent | None
    ) -> RunnerEvent | None:
        """Follow ``event``, and return its translation with any start that is missing."""
        match data := event.data:
            case events.AssistantTurnStartData():
                self._earlier = self._earlier + self._streamed if self._was_cut else []
                self._streamed, self._was_cut = [], False
            case events.AssistantMessageStartData():
                self._streamed = []
            case events.AssistantMessageDeltaData():
                self._streamed.append(data.delta_content)
            case events.AssistantUsageData():
                self._was_cut = data.finish_reason == "length"
            case events.AssistantMessageData():
                text = "".join([*self._earlier, data.content])
                self._earlier, self._streamed = [], []
                return Text(text) if text.strip() else None
        return translated
