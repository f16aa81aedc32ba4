"""Keeping a SIGHUP that comes during start-up, when it would end the process, for later."""

import signal
from typing import Any

from twisted.application.service import ServiceMaker

_held: list[int] = []


def take_held_hangup() -> bool:
    """Whether there was one."""
    was_held = bool(_held)
    _held.clear()
    return was_held


class DaemonMaker(ServiceMaker):
    """Holds SIGHUP from when twistd has chosen this plugin, before the slow imports."""

    @property
    def options(self) -> Any:
        signal.signal(signal.SIGHUP, lambda number, _: _held.append(number))
        # Our own commands start a daemon with it blocked. Its programs must not inherit that.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})
        return super().options
