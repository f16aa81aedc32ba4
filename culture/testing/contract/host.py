"""A host that records what a runner tells it."""

from collections.abc import Mapping
from typing import TypeVar

from twisted.internet.defer import Deferred, succeed
from twisted.python.threadable import isInIOThread
from zope.interface import implementer

from culture.contracts.events import Decision, PermissionRequest, RunnerEvent
from culture.contracts.interfaces import IRunnerHost
from culture.contracts.optional import IQuestionHost, ModelQuestion
from culture.contracts.settings import ToolReply

E = TypeVar("E")
T = TypeVar("T")


@implementer(IRunnerHost, IQuestionHost)
class RecordingHost:
    """While ``decision``, ``tool_reply`` or ``answer`` is None, such a call waits in its list."""

    def __init__(self) -> None:
        self.decision: Decision | None = Decision(allowed=True)
        self.tool_reply: ToolReply | None = ToolReply("")
        self.answer: tuple[str, ...] | None = ()
        self.answers: list[tuple[str, ...]] = []  # Given in turn, before `answer` is.
        self.events: list[RunnerEvent] = []
        self.permission_requests: list[PermissionRequest] = []
        self.tool_calls: list[tuple[str, Mapping[str, object]]] = []
        self.questions: list[ModelQuestion] = []
        self.undecided: list[Deferred[Decision]] = []
        self.unanswered: list[Deferred[ToolReply]] = []
        self.open_questions: list[Deferred[tuple[str, ...]]] = []
        self.calls_from_other_threads = 0

    def report(self, event: RunnerEvent) -> None:
        self._note(self.events, event)

    def permit(self, request: PermissionRequest) -> Deferred[Decision]:
        self._note(self.permission_requests, request)
        return _answer(self.decision, self.undecided)

    def call_tool(self, name: str, arguments: Mapping[str, object]) -> Deferred[ToolReply]:
        self._note(self.tool_calls, (name, arguments))
        return _answer(self.tool_reply, self.unanswered)

    def ask(self, question: ModelQuestion) -> Deferred[tuple[str, ...]]:
        self._note(self.questions, question)
        return _answer(self.answers.pop(0) if self.answers else self.answer, self.open_questions)

    def reported(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def forget(self) -> None:
        self.events.clear()
        self.permission_requests.clear()
        self.tool_calls.clear()
        self.questions.clear()

    def _note(self, notes: list[T], note: T) -> None:
        self.calls_from_other_threads += not isInIOThread()
        notes.append(note)


def _answer(answer: T | None, waiting: list[Deferred[T]]) -> Deferred[T]:
    if answer is not None:
        return succeed(answer)
    waiting.append(Deferred(waiting.remove))
    return waiting[-1]
