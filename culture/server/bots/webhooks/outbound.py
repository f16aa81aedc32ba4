"""Posting a bot's text to another service."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from culture.net.interfaces import IReactor
from culture.net.outcomes import Outcome, Rejected, RetryLater
from culture.net.post_queue import PostQueue

MAX_WAITING = 200
# In the body, so that a bot which posts to a bot is bounded too.
HOPS = "culture_hops"


class Outbound:
    """Each bot has a queue of its own, so that a dead receiver holds up no other."""

    def __init__(self, reactor: IReactor, directory: Path) -> None:
        self._reactor = reactor
        self._directory = directory

    def queue(self, key: str, complain: Callable[[str], None]) -> PostQueue:
        def report(outcome: Outcome) -> None:
            match outcome:
                case RetryLater(reason):
                    complain(f"its webhook failed, and will be tried again: {reason}")
                case Rejected(reason):
                    complain(f"its webhook missed a post: {reason}")

        return PostQueue(self._reactor, self._directory / f"{key}.json", MAX_WAITING, report)

    def forget(self, key: str) -> None:
        with suppress(OSError):
            (self._directory / f"{key}.json").unlink()
