"""
Keeping files, within the limits.

Whether it is uploaded or comes from a linked server, a file is `reserve`d, `append`ed to and then
`finish`ed. Its row is written before its first byte and removed after its last, so a crash leaves
no bytes that nothing accounts for.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.machine import MachineConfig
from culture.config.server import Files
from culture.protocol.files import FileInfo
from culture.server.core.features import Feature
from culture.server.files.sniffing import SNIFFED_BYTES, sniff
from culture.server.store.disk import Disk
from culture.server.store.files import BLOCK_BYTES, StoredFile, StoredFiles
from culture.server.store.workers import Workers
from culture.sqlite import StorageFault

T = TypeVar("T")

_log = Logger()


class OverLimit(Exception):
    """Its text names the limit."""


class TooLarge(OverLimit):
    """The file itself is, however much room there is."""


class FileStorage(Feature):
    """Any method may raise `StorageFault`."""

    def __init__(
        self,
        clock: IReactorTime,
        folder: Path,
        records: StoredFiles,
        disk: Disk,
        workers: Workers,
        limits: Files,
    ) -> None:
        """``workers`` are for this alone, so that a slow disk holds up no login."""
        self.records = records
        self.limits = limits
        self._clock = clock
        self._folder = folder
        self._disk = disk
        self._workers = workers
        self._waiting: defaultdict[str, list[Deferred[None]]] = defaultdict(list)
        self._sweeping = self._stopped = False

    def start(self) -> None:
        with suppress(StorageFault):  # Then they expire as any unposted file does.
            self.records.expire_unfinished_uploads()

    def reconfigure(self, machine: MachineConfig) -> None:
        self.limits = machine.server.files

    async def stop(self) -> None:
        self._stopped = True
        for id in list(self._waiting):
            self._wake(id)
        await self._workers.stop()

    def find(self, id: str) -> StoredFile | None:
        return self.records.find(id)

    def path(self, id: str) -> Path:
        return self._folder / id

    def reserve(self, info: FileInfo, owner: str) -> bool:
        """
        Make room for a file that is on its way. Raises `OverLimit`.

        Returns False, and does nothing, if its id is in use. It may be called in a projection.
        """
        if self.records.is_taken(info.id):
            return False
        self._check(owner, info.size, max(info.size, BLOCK_BYTES))
        self.records.add(info, owner)
        return True

    def enlarge(self, id: str, size: int) -> None:
        """For a file whose size was not known beforehand. Raises `OverLimit`."""
        file = self._unfinished(id)
        self._check(file.owner, size, size - max(file.info.size, BLOCK_BYTES))
        self.records.update(replace(file.info, size=size), whole=False)

    def received(self, id: str) -> int:
        """How many of its bytes are here: where to resume."""
        try:
            return self.path(id).stat().st_size
        except OSError:
            return 0

    async def append(self, id: str, data: bytes) -> None:
        """The caller waits for one piece before it gives the next."""
        if self.received(id) + len(data) > self._unfinished(id).info.size:
            raise StorageFault("the file is longer than was said")
        await self._write(_append, id, data)

    async def finish(self, id: str) -> FileInfo:
        """Once this returns, the file would outlive a power cut. Its type is found here."""
        if self.received(id) != self._unfinished(id).info.size:
            raise StorageFault("the file is shorter than was said")
        head = await self._write(_sync, id)
        info = replace(self._unfinished(id).info, type=sniff(head))
        self.records.update(info, whole=True)
        self._wake(id)
        await self._disk.synced()
        return info

    async def read(self, id: str, offset: int, length: int) -> bytes:
        return await self._run(_read, self.path(id), offset, length)

    def discard(self, id: str) -> None:
        """Give up a file, such as one that will never be whole."""
        if not self._stopped:
            self.records.expire(id)
            self.sweep()

    def arrival(self, id: str, seconds: float) -> Deferred[None]:
        """Fires when the file is whole or is gone, or after ``seconds``."""
        file = self.find(id)
        if file is None or file.whole:
            return succeed(None)

        def leave(_: object) -> None:
            self._waiting[id].remove(waiter)
            if not self._waiting[id]:
                del self._waiting[id]

        waiter: Deferred[None] = Deferred()
        self._waiting[id].append(waiter)
        return waiter.addTimeout(seconds, self._clock).addBoth(leave)

    def prune(self) -> bool:
        """One step. Returns whether there may be more."""
        more = self.records.release_pruned()
        self.sweep()
        return more

    def sweep(self) -> None:
        """Start to remove the files that have expired."""
        if not self._sweeping:
            self._sweeping = True
            Deferred.fromCoroutine(self._sweep())

    async def _sweep(self) -> None:
        try:
            while not self._stopped and (ids := self.records.expired()):
                await self._run(_unlink, [self.path(id) for id in ids])
                self.records.remove(ids)
                for id in ids:
                    self._wake(id)
        except StorageFault as fault:
            _log.warn("Cannot remove files: {fault}", fault=fault)
        finally:
            self._sweeping = False

    def _check(self, owner: str, size: int, more: int) -> None:
        limits, (own, everyones) = self.limits, self.records.used(owner)
        if size > limits.file_bytes:
            raise TooLarge(f"A file may be {_limit(limits, 'file_bytes')}.")
        if own + more > limits.account_bytes:
            cure = "Redact messages that carry yours, or ask for more. Unsent ones go in a day."
            raise OverLimit(f"An account's files may be {_limit(limits, 'account_bytes')}. {cure}")
        if everyones + more > limits.server_bytes:
            cure = "Ask for a higher limit."
            raise OverLimit(f"This server's files may be {_limit(limits, 'server_bytes')}. {cure}")

    def _unfinished(self, id: str) -> StoredFile:
        self._require_running()
        file = self.find(id)
        if file is None or file.whole:
            raise StorageFault("the file is no longer expected")
        return file

    def _require_running(self) -> None:
        if self._stopped:
            raise StorageFault("the server is stopping")

    def _wake(self, id: str) -> None:
        for waiter in list(self._waiting.get(id, ())):
            waiter.callback(None)

    async def _write(self, work: Callable[..., T], id: str, *arguments: Any) -> T:
        result = await self._run(work, self.path(id), *arguments)
        if self.find(id) is None:  # It may have been swept meanwhile, and so been made again.
            await self._run(_unlink, [self.path(id)])
        return result

    async def _run(self, work: Callable[..., T], *arguments: Any) -> T:
        self._require_running()
        try:
            return await self._workers.run(work, *arguments)
        except OSError as error:
            raise StorageFault(error.strerror) from error


def _limit(limits: Files, key: str) -> str:
    return f"{getattr(limits, key):,} bytes at most (server.files.{key})"


def _private(path: str, flags: int) -> int:
    Path(path).parent.mkdir(mode=0o700, exist_ok=True)
    return os.open(path, flags, 0o600)


def _append(path: Path, data: bytes) -> None:
    with open(path, "ab", opener=_private) as file:
        file.write(data)


def _sync(path: Path) -> bytes:
    """Returns the file's first bytes."""
    _append(path, b"")  # An empty file has had no piece.
    for each in (path, path.parent, path.parent.parent):
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    return _read(path, 0, SNIFFED_BYTES)


def _read(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def _unlink(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
