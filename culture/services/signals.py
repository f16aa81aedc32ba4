"""What signals mean to a daemon."""

import signal
from collections.abc import Callable
from typing import NamedTuple

from twisted.application.service import Service
from twisted.logger import Logger

from culture.config.problems import ConfigError
from culture.net.interfaces import IReactor
from culture.services.hangups import take_held_hangup


class Reloaded(NamedTuple):
    summary: str
    needing_restart: tuple[str, ...] = ()  # Changed keys that were not taken up.


class Signals(Service):
    """SIGHUP reloads. SIGTERM or SIGINT stops, with status 0, and a second one hurries that."""

    _log = Logger()

    def __init__(
        self,
        reactor: IReactor,
        publish: Callable[..., None],
        reload: Callable[[], Reloaded],
        hurry: Callable[[], None] = lambda: None,
    ) -> None:
        """``reload`` raises `ConfigError`, with nothing changed, if the new config is bad."""
        self._reactor = reactor
        self._publish = publish
        self._reload = reload
        self._hurry = hurry
        self._reloads = 0
        self._stopping = False

    def startService(self) -> None:
        super().startService()
        self._handle(signal.SIGHUP, self._hang_up)
        if take_held_hangup():  # The config may have changed since it was read.
            self._reactor.callLater(0, self._hang_up, "SIGHUP")
        # The reactor installs its own as it starts. They end the process by the signal, which
        # supervisord takes for a crash.
        for number in (signal.SIGTERM, signal.SIGINT):
            self._reactor.callWhenRunning(self._handle, number, self._terminate)
        self._publish(reload=None)

    def _handle(self, number: signal.Signals, handler: Callable[[str], None]) -> None:
        signal.signal(number, lambda *_: self._reactor.callFromThread(handler, number.name))

    def _terminate(self, name: str) -> None:
        if self._stopping:
            self._hurry()
            return
        self._stopping = True
        self._log.info("Stopping on {name}", name=name)
        self._reactor.stop()

    def _hang_up(self, name: str) -> None:
        error = None
        try:
            outcome = Reloaded("it is stopping") if self._stopping else self._reload()
        except ConfigError as problems:
            outcome, error = Reloaded("it keeps the old config"), str(problems)
            self._log.error("{error}", error=error)
        self._log.info("On {name}: {summary}", name=name, summary=outcome.summary)
        if outcome.needing_restart:
            self._log.warn(
                "A restart is needed for {keys}", keys=", ".join(outcome.needing_restart)
            )
        self._reloads += 1
        self._publish(reload={"number": self._reloads, "error": error, **outcome._asdict()})
