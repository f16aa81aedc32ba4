"""Sending alerts to a channel and to a webhook."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from twisted.application.service import Service
from twisted.logger import Logger

from culture.config.daemon import AlertEvent, Webhooks
from culture.net.alert import Alert, request_link, shorten
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.net.outcomes import Delivered, Outcome, Rejected, RetryLater
from culture.net.post_queue import PostQueue, Posts

MAX_ALERTS = 100


class RaiseAlert(Protocol):
    """`Alerts.raise_alert`, for an alert about the sender."""

    def __call__(self, event: AlertEvent, text: str, *, request: int | None = None) -> None: ...


class Alerts(Service):
    """Says each alert in a channel, and queues it for the webhook."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactor,
        config: Webhooks,
        nick: str,
        state_directory: Path,
        announce: Callable[[str, str], object],
        poster: Posts | None = None,
        retry_policy: Callable[[int], float] | None = None,
        console: str | None = None,
    ) -> None:
        """With no ``poster``, ``clock`` is the reactor. ``console`` is its usual address."""
        self._console = console
        self._clock = clock
        self._config = config
        self._nick = nick
        self._announce = announce
        path = state_directory / "alerts.json"
        self._queue = PostQueue(clock, path, MAX_ALERTS, self._tried, poster, retry_policy)
        self.problem: str | None = None  # Why the latest post failed, for a status report.

    @property
    def waiting(self) -> int:
        """How many alerts the webhook has yet to take."""
        return len(self._queue)

    def reconfigure(self, config: Webhooks) -> None:
        """Alerts that wait go to the new URL."""
        if config.url != self._config.url:
            self.problem = None
        self._config = config
        if self.running:
            self._queue.send_to(config.url)

    def sends(self, event: AlertEvent) -> bool:
        """Whether alerts of this kind are switched on."""
        return event in self._config.events

    def raise_alert(
        self, event: AlertEvent, text: str, agent: str | None = None, *, request: int | None = None
    ) -> None:
        """It is about ``agent``, by default the sender, and its ``request`` of that number."""
        if not self.sends(event):
            return
        agent, console = agent or self._nick, self._config.console_url or self._console
        link = request_link(console, agent, request) if console and request else None
        alert = Alert(uuid4().hex, event, agent, shorten(text), wall_time(self._clock), link)
        if self._config.url:
            self._queue.add(alert.webhook_body(), event)
        self._announce(self._config.irc_channel, alert.line)

    def startService(self) -> None:
        super().startService()
        self._queue.send_to(self._config.url)

    def stopService(self) -> None:
        super().stopService()
        self._queue.send_to(None)

    def _tried(self, outcome: Outcome) -> None:
        self.problem = None if isinstance(outcome, Delivered) else outcome.reason
        match outcome:
            case RetryLater(reason):
                self._log.warn("The webhook failed, and will be tried again: {why}", why=reason)
            case Rejected(reason):
                self._log.warn("The webhook missed an alert: {why}", why=reason)
