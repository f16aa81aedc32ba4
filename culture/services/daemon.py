"""What the server and an agent have in common as processes."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from twisted.application.service import MultiService
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.error import ReactorNotRunning
from twisted.internet.interfaces import IReactorCore
from twisted.logger import Logger, globalLogPublisher

from culture.config.home import Home
from culture.config.problems import ConfigError, Problem
from culture.services.logs import RotatingLog, conceal_variables
from culture.services.pidfile import DaemonFiles, Role

_log = Logger()

# The daemon that this process is, while it holds the pid file.
_identities: list[DaemonFiles] = []


@contextmanager
def exit_on_config_error() -> Iterator[None]:
    """For ``makeService``. The status tells a process manager that another try is no use."""
    try:
        yield
    except ConfigError as error:
        print(error, file=sys.stderr)
        raise SystemExit(os.EX_CONFIG) from None


def exit_for_good(reactor: IReactorCore, reason: str) -> None:
    """Stop cleanly, with the status that tells a process manager not to start another."""
    _log.error("Stopping for good: {reason}", reason=reason)
    for files in _identities:
        files.record_exit(reason)
    # twistd offers no way to choose the status. This runs once it has tidied up.
    reactor.addSystemEventTrigger("after", "shutdown", atexit.register, os._exit, os.EX_CONFIG)
    reactor.callWhenRunning(_stop, reactor)


def _stop(reactor: IReactorCore) -> None:
    with suppress(ReactorNotRunning):  # It is stopping already.
        reactor.stop()


def log_warning(warning: Problem) -> None:
    _log.warn("{warning}", warning=str(warning))


class Daemon(MultiService):
    """
    The root of a daemon's services.

    It holds the pid file and the log in the Culture home, however the process was started, so that
    ``culture status``, ``stop`` and ``logs`` also work under plain twistd or a process manager.
    """

    def __init__(self, home: Home, role: Role, name: str, *, keep_umask: bool = False) -> None:
        """With ``keep_umask``, undo the 077 that twistd sets when it forks."""
        super().__init__()
        self._files = DaemonFiles(home, role, name)
        self._held = ExitStack()
        self._claimed = False
        self._facts: dict[str, object] = {"name": name}
        self._umask = _current_umask() if keep_umask else None

    def publish(self, **facts: object) -> None:
        """Add to what commands can read of the daemon. The first call says that it is up."""
        self._facts |= facts
        self._files.publish(self._facts)

    def privilegedStartService(self) -> None:
        with self._starting():
            super().privilegedStartService()

    def startService(self) -> None:
        with self._starting():
            super().startService()

    def stopService(self) -> Deferred[object]:
        stopped: Deferred[object] = maybeDeferred(super().stopService)
        return stopped.addBoth(self._let_go)

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            if not self._claimed:
                self._claim()
            yield
        except BaseException as error:
            _log.error("Cannot start: {reason}", reason=str(error) or repr(error))
            self._let_go(None)
            raise

    def _claim(self) -> None:
        if self._umask is not None:
            os.umask(self._umask)
        self._held.callback(self._files.release, self._files.claim())
        self._claimed = True
        _identities.append(self._files)
        self._held.callback(_identities.remove, self._files)
        conceal_variables(os.environ)
        self._files.home.create(self._files.log.parent)
        log = RotatingLog(self._files.log)
        self._held.callback(log.close)
        globalLogPublisher.addObserver(log)
        self._held.callback(globalLogPublisher.removeObserver, log)

    def _let_go(self, result: object) -> object:
        self._claimed = False
        self._held.close()
        return result


def _current_umask() -> int:
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
