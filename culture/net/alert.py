"""Something that an agent's owner should know, and how each receiver is told."""

from dataclasses import dataclass

from culture.net.chat_services import chat_body, fit
from culture.protocol.splitting import as_text
from culture.protocol.times import format_time

MAX_TEXT = 4000


@dataclass(frozen=True)
class Alert:
    """One alert, as it is said in a channel and posted to a webhook."""

    id: str  # The same in every attempt, so that a receiver can drop repeats.
    event: str
    agent: str
    text: str
    time: float

    @property
    def line(self) -> str:
        return f"[{self.event}] {self.agent}: {self.text}"

    def webhook_body(self) -> dict[str, object]:
        return {
            **chat_body(self.line),
            "alert_id": self.id,
            "event": self.event,
            "agent": self.agent,
            "message": self.text,
            "time": format_time(self.time),
        }


def shorten(text: str) -> str:
    """``text`` as an alert keeps it."""
    return fit(as_text(text[: 2 * MAX_TEXT + 2]), MAX_TEXT)
