"""Waiting, in real time, for something that another process does."""

from collections.abc import Callable
from typing import TypeVar

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

T = TypeVar("T")


async def wait_until(
    reactor: IReactorTime, condition: Callable[[], T | None], what: str, timeout: float = 60
) -> T:
    """Return the first true value of ``condition``, or fail, naming ``what`` was awaited."""
    deadline, pause = reactor.seconds() + timeout, 0.002
    while not (value := condition()):
        if reactor.seconds() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        await deferLater(reactor, pause)
        pause = min(0.05, pause * 1.5)
    return value
