"""Noticing a client that never logs on, or has gone without a word."""

from collections.abc import Callable
from typing import Protocol

import txaio
from twisted.internet.interfaces import IReactorTime

from culture.config.server import Limits
from culture.server.core.members import Session

PROBE_SECONDS = 10
_BUCKET_SECONDS = 1


class Timer(Protocol):
    def cancel(self) -> None: ...


class CoarseTimers:
    """Thousands of connections share a few of the reactor's timers."""

    def __init__(self, clock: IReactorTime) -> None:
        txaio.use_twisted()
        txaio.config.loop = clock
        self.now = clock.seconds
        self._batches = txaio.make_batched_timer(_BUCKET_SECONDS)

    def after(self, seconds: float, call: Callable[[], None]) -> Timer:
        # txaio rounds down to the bucket, and none of these may come early.
        timer: Timer = self._batches.call_later(seconds + _BUCKET_SECONDS, call)
        return timer


class Keepalive:
    __slots__ = ("_heard", "_limits", "_probing", "_session", "_timer", "_timers")

    def __init__(self, timers: CoarseTimers, limits: Limits, session: Session) -> None:
        self._timers = timers
        self._limits = limits
        self._session = session
        self._heard = self._probing = False
        self._timer = timers.after(limits.registration_seconds, self._registration_due)

    def heard(self) -> None:
        self._heard = True

    def probe(self) -> None:
        if self._probing and not self._heard:
            return  # Starting again would put off the verdict.
        self._probing = True
        self._timer.cancel()
        self._ping(min(PROBE_SECONDS, self._limits.ping_timeout_seconds))

    def stop(self) -> None:
        self._timer.cancel()

    def _registration_due(self) -> None:
        if self._session.member is None:
            self._session.link.close("Registration timed out")
        else:
            self._interval_over()

    def _interval_over(self) -> None:
        if self._heard:
            self._wait(self._limits.ping_seconds, self._interval_over)
        else:
            self._ping(self._limits.ping_timeout_seconds)

    def _ping(self, seconds: float) -> None:
        self._session.link.write(b"PING :keepalive\r\n")
        self._wait(seconds, self._answer_due)

    def _answer_due(self) -> None:
        self._probing = False
        if self._heard:
            self._interval_over()
        else:
            self._session.link.close("Ping timeout")

    def _wait(self, seconds: float, then: Callable[[], None]) -> None:
        if not self._session.closed:
            self._heard = False
            self._timer = self._timers.after(seconds, then)
