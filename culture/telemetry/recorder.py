"""What the server and an agent report to. These classes are telemetry when it is off."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

# Names, numbers and outcomes. Never what anyone said, nor an error that could quote it.
Attributes = Mapping[str, str | int]


class Metric(NamedTuple):
    name: str
    unit: str
    description: str


CONNECTIONS = Metric("culture.connections", "{connection}", "Open client connections")
MESSAGES = Metric("culture.messages", "{message}", "Messages stored")
TURNS = Metric("culture.turns", "{turn}", "Turns that have ended")
TURN_DURATION = Metric("culture.turn.duration", "s", "How long a turn took")
TOKENS = Metric("culture.tokens", "{token}", "Tokens used")
QUEUE_DEPTH = Metric("culture.queue.depth", "{request}", "Requests that are queued")


class Span:
    trace = ""  # What its children are given as their parent.

    def end(self, attributes: Attributes, failed: bool = False) -> None:
        pass


class Recorder:
    # Callers on a busy path look at these, so that what is off costs them nothing.
    measuring = False
    tracing = False

    def span(
        self, name: str, parent: str, attributes: Attributes, began: float | None = None
    ) -> Span:
        """Start a span, now or as of ``began``. With no ``parent``, it starts a trace."""
        return Span()

    def count(self, metric: Metric, amount: int, attributes: Attributes) -> None:
        pass

    def time(self, metric: Metric, seconds: float, attributes: Attributes) -> None:
        pass

    def watch(self, metric: Metric, read: Callable[[], int]) -> None:
        """Report a level. ``read`` is called in another thread."""

    def close(self) -> None:
        """Send what is left, if that can be done at once."""
