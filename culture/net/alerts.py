"""Sending alerts to a channel and to a webhook."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from twisted.application.internet import backoffPolicy
from twisted.application.service import Service
from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.config.daemon import AlertEvent, Webhooks
from culture.net.alert import Alert, shorten
from culture.net.alert_queue import AlertQueue
from culture.net.outcomes import Delivered, Outcome, Rejected, RetryLater

GIVE_UP_AFTER = 24 * 3600.0
MAX_RETRY_AFTER = 3600.0
RETRY_POLICY = backoffPolicy(initialDelay=1, maxDelay=300, factor=2)

RaiseAlert = Callable[[AlertEvent, str], None]


class Posts(Protocol):
    """What `Alerts` needs of an HTTP poster."""

    def post(self, url: str, body: object) -> Deferred[Outcome]: ...


class Alerts(Service):
    """Posts one alert at a time, in order, each at least once."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        config: Webhooks,
        nick: str,
        state_directory: Path,
        announce: Callable[[str, str], object],
        poster: Posts | None = None,
        retry_policy: Callable[[int], float] = RETRY_POLICY,
    ) -> None:
        """With no ``poster``, ``clock`` is the reactor."""
        self._clock = clock
        self._config = config
        self._nick = nick
        self._announce = announce
        self._poster = poster
        self._retry_policy = retry_policy
        self._queue = AlertQueue(state_directory / "alerts.json")
        self._sending: Deferred[None] | None = None
        self.problem: str | None = None  # Why the latest post failed, for a status report.

    def sends(self, event: AlertEvent) -> bool:
        """Whether alerts of this kind are switched on."""
        return event in self._config.events

    def raise_alert(self, event: AlertEvent, text: str, agent: str | None = None) -> None:
        """``agent`` is the one that the alert is about, if that is not the sender."""
        if not self.sends(event):
            return
        alert = Alert(uuid4().hex, event, agent or self._nick, shorten(text), self._clock.seconds())
        if self._config.url:
            self._queue.add(alert)
            self._send()
        self._announce(self._config.irc_channel, alert.line)

    def startService(self) -> None:
        super().startService()
        self._send()

    def stopService(self) -> None:
        super().stopService()
        if self._sending is not None:
            self._sending.cancel()

    def _send(self) -> None:
        if self.running and self._config.url and (self._sending is None or self._sending.called):
            self._sending = Deferred.fromCoroutine(self._drain(self._config.url))

    async def _drain(self, url: str) -> None:
        failures = 0
        try:
            while self._queue.alerts:
                alert = self._queue.alerts[0]
                match await self._post(url, alert):
                    case RetryLater(reason, after):
                        self.problem = reason
                        failures += 1
                        delay = max(self._retry_policy(failures), min(after, MAX_RETRY_AFTER))
                        self._log.warn(
                            "The webhook failed ({reason}); trying again in {delay:.0f} seconds",
                            reason=reason,
                            delay=delay,
                        )
                        await deferLater(self._clock, delay)
                        continue
                    case Rejected(reason):
                        self.problem = reason
                        self._log.warn(
                            "The webhook missed an {event} alert: {reason}",
                            event=alert.event,
                            reason=reason,
                        )
                    case Delivered():
                        self.problem = None
                        failures = 0
                self._queue.discard(alert)
        except CancelledError:
            pass
        except Exception:
            self._log.failure("Posting alerts")

    async def _post(self, url: str, alert: Alert) -> Outcome:
        if self._clock.seconds() - alert.time > GIVE_UP_AFTER:
            return Rejected("it could not be delivered for a day")
        if self._poster is None:
            # Most agents never need it, and it costs memory.
            from culture.net.poster import Poster

            self._poster = Poster(self._clock)
        return await self._poster.post(url, alert.webhook_body())
