"""Posting a bot's text to another service."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from twisted.internet.task import deferLater

from culture.net.chat_services import chat_body
from culture.net.outcomes import Delivered, RetryLater
from culture.server.bots.tasks import Tasks

if TYPE_CHECKING:
    from culture.net.poster import Poster

MAX_WAITING = 200
RETRY_SECONDS = (5, 30, 120, 600)
# In the body, so that a bot which posts to a bot is bounded too.
HOPS = "culture_hops"


class Outbound:
    def __init__(self, reactor: Any, tasks: Tasks) -> None:
        self._reactor = reactor
        self._tasks = tasks
        self._waiting = 0

    def post(self, url: str, text: str, failed: Callable[[str], None], **extra: object) -> None:
        if self._waiting >= MAX_WAITING:
            failed(f"its webhook missed a post, as {MAX_WAITING} are waiting already")
        else:
            self._tasks.start(self._deliver(url, {**chat_body(text), **extra}, failed))

    @cached_property
    def _poster(self) -> "Poster":
        # Most servers never need treq, and it costs memory.
        from culture.net.poster import Poster

        return Poster(self._reactor)

    async def _deliver(self, url: str, body: object, failed: Callable[[str], None]) -> None:
        self._waiting += 1
        try:
            outcome = await self._poster.post(url, body)
            for delay in RETRY_SECONDS:
                if isinstance(outcome, RetryLater):
                    await deferLater(
                        self._reactor, min(max(delay, outcome.after), RETRY_SECONDS[-1])
                    )
                    outcome = await self._poster.post(url, body)
        finally:
            self._waiting -= 1
        if not isinstance(outcome, Delivered):
            failed(f"its webhook missed a post: {outcome.reason}")
