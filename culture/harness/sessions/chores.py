"""Work on a session's context, which is done between turns."""

from dataclasses import dataclass
from enum import StrEnum

from culture.harness.places import Place, ReplyTo


class ChoreKind(StrEnum):
    """What can be done to a session."""

    COMPACT = "compact"
    CLEAR = "clear"
    CHANGE_MODEL = "change_model"
    UNDO = "undo"  # Of what one of its requests did to files.


@dataclass(frozen=True)
class Chore:
    """A change to a session that has been promised."""

    kind: ChoreKind
    place: Place
    reply_to: ReplyTo | None = None  # Who is told how it went.
    argument: str = ""  # The model to change to; empty for the agent's own. Or what to undo.
