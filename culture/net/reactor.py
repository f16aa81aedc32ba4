"""
The process's reactor, with timers that do not follow the wall clock.

Nothing else imports Twisted's global one. Importing this module installs a reactor, so a twistd
plugin must wait until its ``makeService``.
"""

from typing import cast

from twisted.internet import reactor as _global_reactor
from twisted.internet.selectreactor import SelectReactor

from culture.net.clock import use_monotonic_time
from culture.net.interfaces import IReactor


def _steady(made: object) -> IReactor:
    steady = cast(IReactor, made)
    use_monotonic_time(steady)
    return steady


reactor = _steady(_global_reactor)


def private_reactor() -> IReactor:
    """One that can be run without using up the global one."""
    return _steady(SelectReactor())
