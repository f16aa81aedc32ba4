"""An agent's traces and metrics."""

from typing import NamedTuple

from twisted.internet.interfaces import IReactorTime

from culture.config.agent import AgentConfig
from culture.contracts.events import Outcome
from culture.harness.events import Events, RequestChanged, Spent
from culture.harness.requests.request import Request
from culture.harness.sessions.turn import Turn
from culture.harness.store.requests import RequestTable
from culture.protocol.chat import Chat
from culture.protocol.work import Spending, State
from culture.telemetry import recorder as metrics
from culture.telemetry.context import trace_in
from culture.telemetry.recorder import Attributes, Recorder, Span


class TurnSpans(NamedTuple):
    """The span of a request, from when it was queued, and that of its turn."""

    request: Span
    turn: Span

    @property
    def trace(self) -> str:
        """The context that whatever is said in the turn is to carry."""
        return self.turn.trace


class AgentTelemetry:
    """Records turns, tokens and the depth of the queue."""

    def __init__(
        self,
        clock: IReactorTime,
        recorder: Recorder,
        agent: AgentConfig,
        requests: RequestTable,
        events: Events,
    ) -> None:
        self._clock = clock
        self._recorder = recorder
        self._requests = requests
        self._backend = {"culture.backend": agent.backend, "culture.model": agent.model or ""}
        if recorder.measuring:
            self._recount()
            events.subscribe(RequestChanged, lambda _: self._recount())
            events.subscribe(Spent, self._count_tokens)
            recorder.watch(metrics.QUEUE_DEPTH, lambda: self._queued)

    def trace_of(self, chat: Chat) -> str:
        return trace_in(chat.tags) if self._recorder.tracing else ""

    def turn_began(self, request: Request, waiting_since: float) -> TurnSpans:
        facts: Attributes = {
            "culture.request.number": request.number,
            "culture.request.kind": str(request.kind),
        }
        whole = self._recorder.span("agent.request", request.trace, facts, waiting_since)
        return TurnSpans(whole, self._recorder.span("agent.turn", whole.trace, self._backend))

    def turn_ended(self, spans: TurnSpans, turn: Turn, outcome: Outcome) -> None:
        result = turn.ending.state if turn.ending else outcome
        ending = {"culture.outcome": str(result)}
        tokens = {f"culture.tokens.{kind}": used for kind, used in _tokens(turn.spent).items()}
        spans.turn.end({**ending, **tokens}, result not in (Outcome.COMPLETED, State.CANCELLED))
        spans.request.end({})
        self._recorder.count(metrics.TURNS, 1, self._backend | ending)
        took = self._clock.seconds() - turn.began
        self._recorder.time(metrics.TURN_DURATION, took, self._backend)

    def _recount(self) -> None:
        # The exporter asks from its own thread, and only this one may read the ledger.
        self._queued = self._requests.count(State.QUEUED)

    def _count_tokens(self, event: Spent) -> None:
        for kind, used in _tokens(event.spending).items():
            self._recorder.count(metrics.TOKENS, used, {"culture.token.kind": kind})


def _tokens(spending: Spending) -> dict[str, int]:
    kinds = ("input", "output", "cached")
    return {kind: used for kind in kinds if (used := getattr(spending, f"{kind}_tokens"))}
