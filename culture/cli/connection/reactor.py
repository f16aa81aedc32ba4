"""Running the reactor for the one job of a command."""

import signal
from collections.abc import Coroutine
from typing import Any, TypeVar, cast

from twisted.internet.base import ReactorBase
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from culture.cli.errors import CommandError
from culture.cli.terminal import harmless
from culture.client.errors import Disconnected, Refused
from culture.net.interfaces import IReactor

T = TypeVar("T")


def run_reactor(reactor: IReactor, work: Coroutine[Deferred[Any], Any, T]) -> T:
    outcome: list[T | Failure] = []

    def finish(result: T | Failure) -> None:
        outcome.append(result)
        reactor.stop()

    reactor.callWhenRunning(lambda: Deferred.fromCoroutine(work).addBoth(finish))
    # There is nothing to tidy, so an interrupt may end the process as it would any other.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    cast(ReactorBase, reactor).run(installSignalHandlers=False)
    [result] = outcome
    if isinstance(result, Failure):
        if result.check(Refused, Disconnected):
            raise CommandError(harmless(result.value))
        result.raiseException()
    return result
