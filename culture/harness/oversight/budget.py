"""What an agent has spent, against its daily budget."""

from datetime import datetime, time

from culture.config.agent import Budget
from culture.protocol.work import Spending

# From a midnight, however long the day is.
_INTO_TOMORROW_SECONDS = 36 * 3600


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


def next_midnight(now: float) -> float:
    return start_of_day(start_of_day(now) + _INTO_TOMORROW_SECONDS)
