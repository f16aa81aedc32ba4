"""Work on a session's context, which is done between turns."""

from dataclasses import dataclass
from enum import StrEnum

from culture.harness.places import Place, ReplyTo


class ChoreKind(StrEnum):
    """What can be done to a context."""

    COMPACT = "compact"
    CLEAR = "clear"


@dataclass(frozen=True)
class Chore:
    """A compaction or a clearing that has been promised."""

    kind: ChoreKind
    place: Place
    reply_to: ReplyTo | None = None  # Who is told how it went.
