"""What a runner reports, in terms that are the same for every backend."""

from dataclasses import dataclass
from enum import StrEnum

from culture.protocol.steps import PlanItem as PlanItem
from culture.protocol.steps import Progress as Progress


@dataclass(frozen=True)
class SessionStarted:
    """The id to resume with. Sent before ``start`` fires, and again whenever the id changes."""

    session_id: str
    resumed: bool = False
    model: str = ""  # The one in use, where the program says.
    offered_models: tuple[str, ...] = ()
    credential: str = ""  # What it is logged in with, such as a variable's name. Never the secret.


@dataclass(frozen=True)
class Text:
    """One whole message from the model. Never a replay, an error or a compaction summary."""

    text: str


@dataclass(frozen=True)
class Remark:
    """A message that the model sends to the asker while its turn goes on. It is posted at once."""

    text: str


@dataclass(frozen=True)
class LateText:
    """The rest of an answer, which came after its turn had ended and before the next was sent."""

    text: str


@dataclass(frozen=True)
class Plan:
    """The model's whole list of things to do, each time that it changes."""

    items: tuple[PlanItem, ...]


@dataclass(frozen=True)
class ToolCall:
    """The model has begun to use a tool."""

    call_id: str
    tool: str
    detail: str  # The exact command or path, or else the arguments as JSON.


@dataclass(frozen=True)
class ToolResult:
    """What came of the `ToolCall` with the same ``call_id``."""

    call_id: str
    output: str
    failed: bool = False  # Also true of a command that exits with an error.


@dataclass(frozen=True)
class Usage:
    """What was spent since the last `Usage`: never a running total."""

    input_tokens: int = 0  # Without the cached ones.
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0  # In US dollars, where the program says.


@dataclass(frozen=True)
class Exited:
    """The program ended without being asked to. Its runner is of no further use."""

    reason: str


RunnerEvent = (
    SessionStarted | Text | Remark | LateText | Plan | ToolCall | ToolResult | Usage | Exited
)


class Outcome(StrEnum):
    """How a turn ended."""

    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"
    # These three hold the request, and continue its turn later.
    UNAVAILABLE = "unavailable"  # An overload or a network fault, which should pass by itself.
    USAGE_LIMIT = "usage limit"  # A limit that resets.
    NEEDS_PERSON = "needs a person"  # No credit, the wrong plan, or a lost login.
    CONTEXT_FULL = "context full"
    CRASHED = "crashed"


@dataclass(frozen=True)
class TurnEnd:
    """The result of one prompt."""

    outcome: Outcome
    text: str = ""  # The model's last message in this turn: the answer.
    error: str = ""  # The provider's or the program's own words.
    retry_at: float | None = None  # When a usage limit resets, in seconds since the epoch.
    cure: str = ""  # What a person must do, in the backend's own words: never the provider's.
    budget_spent: bool = False  # The runner has used up its ``cost_left``, and must be replaced.


@dataclass(frozen=True)
class PermissionRequest:
    """An action that waits for a `Decision`. Requests are equal only if their actions are."""

    tool: str
    detail: str  # Everything that would be done: the exact command or path.
    change: str = ""  # For a write or an edit: all that would change, as a diff or the new content.


@dataclass(frozen=True)
class Decision:
    """The answer to a `PermissionRequest`. The reason is for the model."""

    allowed: bool
    reason: str = ""
