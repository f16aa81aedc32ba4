"""The reasons for which a queued request is not run after all."""

from culture.config.agent import AgentConfig
from culture.harness.oversight.budget import exhausted
from culture.harness.requests.chains import Chain
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.turn import Turn
from culture.harness.store.store import Store
from culture.protocol.names import fold
from culture.protocol.work import Reason, State

_DEADLOCK = Ending(
    State.REFUSED,
    Reason.DEADLOCK,
    "I am waiting for your answer, so I cannot give one; say what you need in yours",
)


class Refusals:
    """Ends the requests that would spend too much, go round in a loop, or never get their turn."""

    def __init__(self, config: AgentConfig, store: Store, ledger: Ledger) -> None:
        self._config = config
        self._store = store
        self._ledger = ledger

    def refuse(self, request: Request) -> bool:
        """Refuse the request that is next to run, if it must be. Returns whether it was."""
        spent = self._store.spending.today()
        # A task was held to its chain's bounds when it was added.
        if detail := None if request.job else self.looping(request.chain):
            self._ledger.stop_chain(request, detail)
        elif detail := exhausted(self._config.budget, spent, begun=request.is_held):
            self._ledger.end(request, Ending(State.REFUSED, Reason.BUDGET, detail))
        return detail is not None

    def refuse_deadlocks(self, turn: Turn) -> None:
        """A question cannot wait behind a turn that is waiting for whoever asks it."""
        if not turn.awaited_agents:
            return
        for question in self._store.requests.queued_questions():
            comes_full_circle = question.chain.root == turn.request.chain.root
            if comes_full_circle or fold(question.author) in turn.awaited_agents:
                self._ledger.end(question, _DEADLOCK)

    def looping(self, chain: Chain) -> str | None:
        """Why this chain may go no further, if that is so."""
        if not chain.hops:
            return None
        if chain.hops > self._config.max_hops:
            return f"agents have passed it on more than {self._config.max_hops} times"
        if self._store.chains.turns(chain.root) >= self._config.max_chain_turns:
            return f"agents have taken {self._config.max_chain_turns} turns on it"
        if self._store.chains.is_stopped(chain.root):
            return "it belongs to a loop of agents that was stopped"
        return None
