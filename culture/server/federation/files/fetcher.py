"""
Fetching the files of a peer's messages, one chunk at a time.

The store knows which files are unfinished and how much of each is here, so a split or a restart
loses one chunk at most.
"""

from collections.abc import Callable
from contextlib import suppress

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.server.federation.replica import Replica
from culture.server.federation.wire.checks import require
from culture.server.federation.wire.frames import MAX_CHUNK_BYTES, Chunk, Want
from culture.server.files.sniffing import SNIFFED_BYTES, sniff
from culture.sqlite import StorageFault

_MIN_CHUNK_BYTES = SNIFFED_BYTES
# Chat waits behind a chunk. Chunks are made smaller when one adds more than this to a round trip.
_DELAY_SECONDS = 0.2
_log = Logger()


class FileFetcher:
    def __init__(self, replica: Replica, peer: str, signal: Callable[[Want], None]) -> None:
        self._replica = replica
        self._storage = replica.files
        self._peer = peer
        self._signal = signal
        self._running = self._storing = False
        self._asked: Want | None = None
        self._asked_at = 0.0
        self._quickest = float("inf")
        self._length = _MIN_CHUNK_BYTES
        self._postponed: set[str] = set()  # The files that wait for the next heartbeat.

    def start(self) -> None:
        """The peer can be reached, and may know nothing of what it was asked before."""
        self._running, self._asked = True, None
        self._quickest, self._length = float("inf"), _MIN_CHUNK_BYTES
        self.wake()

    def stop(self) -> None:
        self._running, self._asked = False, None

    def tick(self) -> None:
        """Once each heartbeat."""
        if self._asked and self._waited() >= self._replica.heartbeat:
            # It goes last, so that a file which the peer cannot read holds up no other.
            unanswered, self._asked, self._length = self._asked.file, None, _MIN_CHUNK_BYTES
            self._postponed = {unanswered}
            self.wake()
        self._postponed.clear()
        self.wake()

    def wake(self) -> None:
        """The smallest file goes first, so that a screenshot does not wait for an archive."""
        if not self._running or self._asked or self._storing:
            return
        with suppress(StorageFault):
            awaited = self._storage.records.awaited(self._peer, len(self._postponed) + 1)
            if found := next((each for each in awaited if each[0] not in self._postponed), None):
                self._ask(*found)

    def take(self, chunk: Chunk) -> None:
        """Raises `Malformed` or `StorageFault`."""
        asked = self._asked
        if asked is None or (asked.file, asked.offset) != (chunk.file, chunk.offset):
            return
        self._asked = None
        try:
            if chunk.refused:
                self._storage.records.release(asked.file, asked.msgid)
                self._storage.sweep()
            elif chunk.data:
                self._pace()
                self._accept(chunk)
            else:
                self._postponed.add(chunk.file)
        finally:
            self.wake()

    def _ask(self, id: str, size: int, msgid: str) -> None:
        offset = self._storage.received(id)
        if offset >= size:  # It is empty, or the server stopped just after its last chunk.
            self._begin_storing(Chunk(id, offset), size)
        else:
            self._asked = Want(msgid, id, offset, min(self._length, size - offset))
            self._asked_at = self._replica.clock.seconds()
            self._signal(self._asked)

    def _accept(self, chunk: Chunk) -> None:
        file = self._storage.find(chunk.file)
        if file is None or chunk.offset != self._storage.received(chunk.file):
            return
        info = file.info
        # The message's tag has told its readers that they may show it as a picture.
        is_false = info.is_image and not chunk.offset and sniff(chunk.data) != info.type
        is_as_told = not is_false and chunk.offset + len(chunk.data) <= info.size
        if not is_as_told:
            self._storage.discard(info.id)
        require(is_as_told, f"the file {info.id} is not what its message says")
        self._begin_storing(chunk, info.size)

    def _begin_storing(self, chunk: Chunk, size: int) -> None:
        self._storing = True
        Deferred.fromCoroutine(self._store(chunk, size))

    async def _store(self, chunk: Chunk, size: int) -> None:
        try:
            await self._storage.append(chunk.file, chunk.data)
            if chunk.offset + len(chunk.data) == size:
                await self._storage.finish(chunk.file)
        except StorageFault as fault:
            self._postponed.add(chunk.file)
            _log.info("Cannot keep a file of {peer} now: {fault}", peer=self._peer, fault=fault)
        finally:
            self._storing = False
        self.wake()

    def _pace(self) -> None:
        waited = self._waited()
        self._quickest = min(self._quickest, waited)
        if waited - self._quickest > _DELAY_SECONDS:
            self._length = max(self._length // 2, _MIN_CHUNK_BYTES)
        elif waited - self._quickest < _DELAY_SECONDS / 2:
            self._length = min(self._length * 2, MAX_CHUNK_BYTES)

    def _waited(self) -> float:
        return self._replica.clock.seconds() - self._asked_at
