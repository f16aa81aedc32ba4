"""A program's own list of things to do, as a `Plan`."""

from collections.abc import Iterable

from culture.backends.common.text import whole_characters
from culture.contracts.events import Plan, PlanItem, Progress

MAX_ITEMS = 50

# Any other word, such as "blocked", is for an item that has yet to be done.
_PROGRESS = {
    "in_progress": Progress.IN_PROGRESS,
    "inProgress": Progress.IN_PROGRESS,
    "completed": Progress.COMPLETED,
    "done": Progress.COMPLETED,
}
_GIVEN_UP = "cancelled"


def plan_of(entries: Iterable[tuple[object, object]]) -> Plan:
    """``entries`` are the text and the status of each item, in the program's words."""
    items = [
        PlanItem(whole_characters(text), _PROGRESS.get(str(status), Progress.PENDING))
        for text, status in entries
        if isinstance(text, str) and status != _GIVEN_UP
    ]
    # Some programs keep one list for a whole session. What was done first matters least.
    done = [index for index, item in enumerate(items) if item.progress is Progress.COMPLETED]
    dropped = set(done[: max(0, len(items) - MAX_ITEMS)])
    kept = [item for index, item in enumerate(items) if index not in dropped]
    return Plan(tuple(kept[:MAX_ITEMS]))
