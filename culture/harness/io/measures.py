"""An agent's telemetry."""

from dataclasses import replace

from twisted.internet.interfaces import IReactorTime

from culture.config.agent import AgentConfig
from culture.contracts.events import Outcome
from culture.harness.core.requests import Request, State
from culture.harness.core.spending import Spending
from culture.harness.io.ledger import Ledger
from culture.harness.io.timers import Pulse
from culture.protocol.chat import Chat
from culture.telemetry import recorder as metrics
from culture.telemetry.context import trace_in
from culture.telemetry.recorder import Attributes, Recorder, Span


class Measures:
    def __init__(self, clock: IReactorTime, recorder: Recorder, agent: AgentConfig) -> None:
        self._clock = clock
        self._recorder = recorder
        self._backend = {"culture.backend": agent.backend, "culture.model": agent.model or ""}
        self._request = self._turn = Span()
        self._began = 0.0
        self._tokens: dict[str, int] = {}
        self._queued = 0

    def watch_queue(self, ledger: Ledger, changed: Pulse) -> None:
        def recount() -> None:  # Here, as only this thread may read the ledger.
            self._queued = ledger.count(State.QUEUED)

        if self._recorder.measuring:
            recount()
            changed.listen(recount)
            self._recorder.watch(metrics.QUEUE_DEPTH, lambda: self._queued)

    def trace_of(self, chat: Chat) -> str:
        return trace_in(chat.tags) if self._recorder.tracing else ""

    def turn_began(self, request: Request, waiting_since: float) -> Request:
        """The request, with the trace that whatever is said in its turn is to carry."""
        facts: Attributes = {
            "culture.request.number": request.number,
            "culture.request.kind": str(request.kind),
        }
        self._request = self._recorder.span("agent.request", request.trace, facts, waiting_since)
        self._turn = self._recorder.span("agent.turn", self._request.trace, self._backend)
        self._began, self._tokens = self._clock.seconds(), {}
        return replace(request, trace=self._turn.trace)

    def turn_ended(self, outcome: Outcome, verdict: State | None) -> None:
        ending = {"culture.outcome": str(verdict or outcome)}
        failed = (verdict or outcome) not in (Outcome.COMPLETED, State.CANCELLED)
        tokens = {f"culture.tokens.{kind}": used for kind, used in self._tokens.items()}
        self._turn.end({**ending, **tokens}, failed)
        self._request.end({})
        self._recorder.count(metrics.TURNS, 1, self._backend | ending)
        took = self._clock.seconds() - self._began
        self._recorder.time(metrics.TURN_DURATION, took, self._backend)

    def spent(self, spending: Spending) -> None:
        for kind in ("input", "output", "cached"):
            if used := getattr(spending, f"{kind}_tokens"):
                self._tokens[kind] = self._tokens.get(kind, 0) + used
                self._recorder.count(metrics.TOKENS, used, {"culture.token.kind": kind})
