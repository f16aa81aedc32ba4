"""What an agent has spent, against its daily budget."""

import operator
from dataclasses import astuple, dataclass
from datetime import datetime, time

from culture.config.agent import Budget


@dataclass(frozen=True)
class Spending:
    """Turns, tokens and cost, over some span of time."""

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0

    @property
    def tokens(self) -> int:
        """Cached tokens cost a fraction of the others, and would swamp them."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(*map(operator.add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        turns = "1 turn" if self.turns == 1 else f"{self.turns} turns"
        cost = f", ${self.cost:.2f}" if self.cost else ""
        return f"{turns}, {self.tokens:,} tokens (and {self.cached_tokens:,} cached){cost}"


def exhausted(budget: Budget, spent: Spending, *, begun: bool) -> str | None:
    """Why nothing more may be spent today, if that is so. A turn that has ``begun`` is counted."""
    for limit, used, form in (
        (None if begun else budget.turns, spent.turns, "{} turns"),
        (budget.tokens, spent.tokens, "{:,} tokens"),
        (budget.cost, spent.cost, "${:.2f}"),
    ):
        if limit is not None and used >= limit:
            return f"today's budget of {form.format(limit)} is spent; it renews at midnight"
    return None


def start_of_day(now: float) -> float:
    return datetime.combine(datetime.fromtimestamp(now).date(), time.min).timestamp()
