"""Matching the server's replies to requests, by labeled-response."""

from collections.abc import Callable
from itertools import count

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime

from culture.client.batches import Batch, lines_in
from culture.client.errors import Disconnected, Refused, refusal_in
from culture.protocol.message import Message

MAX_WAITING = 1000


class Labels:
    def __init__(self, clock: IReactorTime, overdue: Callable[[str], None]) -> None:
        self._clock = clock
        self._overdue = overdue
        self._numbers = count(1)
        self._waiting: dict[str, tuple[Deferred[Message | Batch], IDelayedCall]] = {}

    def new(self) -> str:
        if len(self._waiting) >= MAX_WAITING:
            raise Refused("BUSY", f"{MAX_WAITING} requests are already waiting for the server")
        return str(next(self._numbers))

    def expect(self, label: str, timeout: float) -> Deferred[Message | Batch]:
        reply: Deferred[Message | Batch] = Deferred(lambda _: self._forget(label))
        reason = f"the server did not answer within {timeout:g} seconds"
        self._waiting[label] = reply, self._clock.callLater(timeout, self._overdue, reason)
        return reply

    def settle(self, item: Message | Batch) -> None:
        """Give ``item`` to whoever waits for it, if anyone does."""
        label = (item.opening if isinstance(item, Batch) else item).tags.get("label", "")
        if label not in self._waiting:
            return
        reply, _ = self._waiting[label]
        self._forget(label)
        if isinstance(item, Batch) and item.overflowed:
            reply.errback(Refused("REPLY_TOO_LARGE", "the reply is too large: ask for less"))
        elif refusal := next(filter(None, map(refusal_in, lines_in(item))), None):
            reply.errback(refusal)
        else:
            reply.callback(item)

    def abandon(self, reason: str) -> None:
        while self._waiting:
            label, (reply, _) = next(iter(self._waiting.items()))
            self._forget(label)
            reply.errback(Disconnected(reason))

    def _forget(self, label: str) -> None:
        _, timer = self._waiting.pop(label)
        if timer.active():
            timer.cancel()
