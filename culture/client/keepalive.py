"""Noticing a server that has gone silent."""

from collections.abc import Callable

from twisted.internet.interfaces import IReactorTime

PING_AFTER = 20.0
GIVE_UP_AFTER = 55.0


class Keepalive:
    def __init__(
        self, clock: IReactorTime, ping: Callable[[], None], give_up: Callable[[], None]
    ) -> None:
        self._clock = clock
        self._ping = ping
        self._give_up = give_up
        self._timer = clock.callLater(PING_AFTER, self._probe)

    def heard(self) -> None:
        if self._timer.active():
            self._timer.cancel()
            self._timer = self._clock.callLater(PING_AFTER, self._probe)

    def stop(self) -> None:
        if self._timer.active():
            self._timer.cancel()

    def _probe(self) -> None:
        self._timer = self._clock.callLater(GIVE_UP_AFTER - PING_AFTER, self._give_up)
        self._ping()
