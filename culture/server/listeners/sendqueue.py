"""What a client has yet to read."""

from collections import deque
from collections.abc import Callable

from twisted.internet.interfaces import IPushProducer
from zope.interface import implementer


@implementer(IPushProducer)
class SendQueue:
    """Holds back writes while the transport is full. Channel members share the bytes held."""

    __slots__ = ("_held", "_limit", "_overflowed", "_send", "_size")

    def __init__(
        self, send: Callable[[bytes], None], limit: int, overflowed: Callable[[], None]
    ) -> None:
        self._send = send
        self._limit = limit
        self._overflowed = overflowed
        self._held: deque[bytes] | None = None
        self._size = 0

    def write(self, data: bytes) -> None:
        if self._held is None:
            self._send(data)
        elif self._size <= self._limit:
            self._held.append(data)
            self._size += len(data)
            if self._size > self._limit:
                self._held.clear()
                self._overflowed()

    def finish(self, last_words: bytes) -> None:
        """Hand the transport all that is held, and take no more."""
        self._send(b"".join([*(self._held or ()), last_words]))
        self.stopProducing()

    def pauseProducing(self) -> None:
        if self._held is None:
            self._held = deque()

    def resumeProducing(self) -> None:
        if self._held is None or self._size > self._limit:
            return
        held, self._held = self._held, None
        while held and self._held is None:
            self._size -= len(held[0])
            self._send(held.popleft())
        if self._held is not None:
            self._held = held

    def stopProducing(self) -> None:
        self._held, self._size = deque(maxlen=0), self._limit + 1
