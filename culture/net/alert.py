"""Something that an agent's owner should know, and how each receiver is told."""

from dataclasses import dataclass
from urllib.parse import urlencode

from culture.config.server import ServerConfig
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
    link: str | None = None  # The console's page for the request that it is about.

    @property
    def line(self) -> str:
        return f"[{self.event}] {self.agent}: {self.text}"

    def webhook_body(self) -> dict[str, object]:
        return {
            **chat_body(self.line, self.link),
            **({"url": self.link} if self.link else {}),
            "alert_id": self.id,
            "event": self.event,
            "agent": self.agent,
            "message": self.text,
            "time": format_time(self.time),
        }


def console_address(server: ServerConfig) -> str:
    """Where a browser finds the console: on this machine, unless the config says more."""
    if server.public_url:
        return server.public_url
    host = server.http_host or server.host
    if host in ("0.0.0.0", "::"):
        host = "localhost"
    return f"http://{f'[{host}]' if ':' in host else host}:{server.http_port}"


def request_link(console: str, agent: str, number: int) -> str:
    return f"{console.rstrip('/')}/#/request?{urlencode({'agent': agent, 'number': number})}"


def shorten(text: str) -> str:
    """``text`` as an alert keeps it."""
    return fit(as_text(text[: 2 * MAX_TEXT + 2]), MAX_TEXT)
