"""Sending a peer the parts of files that it asks for, if their messages were for it."""

from collections.abc import Callable
from contextlib import suppress

from twisted.internet.defer import Deferred

from culture.protocol.files import files_in
from culture.server.federation.replica import Replica
from culture.server.federation.sending.feed import Feed
from culture.server.federation.wire.frames import Chunk, Want
from culture.server.store.files import StoredFile
from culture.server.store.scopes import ANYONE
from culture.sqlite import StorageFault


class FileOffers:
    def __init__(self, replica: Replica, feed: Feed, signal: Callable[[Chunk], None]) -> None:
        self._replica = replica
        self._feed = feed
        self._signal = signal
        self._wanted: Want | None = None
        self._reading = False

    def take(self, want: Want) -> None:
        """A peer waits for one answer at a time, so only its latest request is kept."""
        self._wanted = want
        if not self._reading:
            self._reading = True
            Deferred.fromCoroutine(self._answer_all())

    async def _answer_all(self) -> None:
        try:
            while (want := self._wanted) is not None:
                self._wanted = None
                with suppress(StorageFault):  # The peer asks again.
                    self._signal(await self._answer(want))
        finally:
            self._reading = False

    async def _answer(self, want: Want) -> Chunk:
        storage, file = self._replica.files, self._shared(want)
        if file is not None and not file.whole:
            return Chunk(want.file, want.offset)
        if file is None or not want.offset < storage.received(want.file) == file.info.size:
            return Chunk(want.file, want.offset, refused=True)
        return Chunk(
            want.file, want.offset, await storage.read(want.file, want.offset, want.length)
        )

    def _shared(self, want: Want) -> StoredFile | None:
        replica = self._replica
        message, file = replica.log.find(want.msgid), replica.files.find(want.file)
        if message is None or file is None or not self._feed.shares(message):
            return None
        if all(each.id != want.file for each in files_in(message.tags)):
            return None
        # As on this server, only its owner's message shows a private file to more people.
        is_shown = message.author == file.owner or replica.attachments.may_read(ANYONE, file)
        return file if is_shown else None
