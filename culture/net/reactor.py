"""
The process's reactor, with timers that do not follow the wall clock.

Nothing else imports Twisted's global one. Importing this module installs a reactor, so a twistd
plugin must wait until its ``makeService``.
"""

from typing import Any

from twisted.internet import reactor as _global_reactor
from twisted.internet.selectreactor import SelectReactor

from culture.net.clock import use_monotonic_time


def _steady(made: Any) -> Any:
    use_monotonic_time(made)
    return made


reactor = _steady(_global_reactor)


def private_reactor() -> Any:
    """One that can be run without using up the global one."""
    return _steady(SelectReactor())
