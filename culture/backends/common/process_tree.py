"""
Ending a program together with everything that it started.

Commands make their own sessions and outlive their parents, so neither a process group nor a walk
from the program finds them all. Each run therefore puts a random mark in the program's
environment, which descendants inherit. macOS hides the environment of many processes, so there
a census also notes the run's processes while their parents still live. It stores each one's id with
its start time, so a reused id cannot mislead.
"""

import fcntl
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall, deferLater
from twisted.logger import Logger

from culture.contracts.interfaces import BackendError
from culture.net.processes import MARK_VARIABLE, ending, ending_abandoned, find, identity_of

CENSUS_SECONDS = 1.0

_log = Logger()


class ProcessTree:
    """The processes of one run: `begin`, start the program with `environment` added, `end`."""

    def __init__(
        self, clock: IReactorTime, state_directory: Path, platform: str = sys.platform
    ) -> None:
        self._clock = clock
        self._mark = secrets.token_hex(16)
        self._records = state_directory / "runs"
        self._record: BinaryIO | None = None
        self._program: psutil.Process | None = None
        self._counted: set[psutil.Process] = set()
        self._needs_census = platform == "darwin"
        self._census = LoopingCall(self._take_census)
        self._census.clock = clock
        self.environment = {MARK_VARIABLE: self._mark}

    async def begin(self) -> None:
        """Record this run, and end what the runs of a killed daemon left behind."""
        try:
            self._records.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._record = (self._records / self._mark).open("wb", buffering=0)
            self._record.write(bytes(self._records.resolve()))
        except OSError as error:
            raise BackendError(f"cannot write in {self._records}: {error.strerror}") from error
        # The lock lasts as long as this process: it tells a live run from an abandoned one.
        fcntl.flock(self._record, fcntl.LOCK_EX)
        if self._needs_census:
            self._census.start(CENSUS_SECONDS, now=False)
        await self._wait_out(ending_abandoned(self._records.iterdir()))

    def adopt(self, pid: int) -> None:
        """Name the program just started, so that it is found even if it drops the mark."""
        with suppress(psutil.Error, OSError):
            self._program = psutil.Process(pid)

    async def end(self) -> None:
        """Ask every process to end, then kill the rest. Safe to call at any time, and again."""
        if self._census.running:
            self._census.stop()
        record, self._record = self._record, None
        if record is not None:
            record.close()  # First, since the search needs a descriptor and there may be no other.
        try:
            await self._wait_out(ending(self._mark, self._known()))
        except OSError as error:  # The record stays, so the next run ends what is left.
            _log.warn("Cannot look for the program's processes: {error}", error=str(error))
            return
        self._program, self._counted = None, set()
        if record is not None:
            (self._records / self._mark).unlink(missing_ok=True)

    def _known(self) -> set[psutil.Process]:
        return self._counted | ({self._program} if self._program else set())

    def _take_census(self) -> None:
        assert self._record is not None
        with suppress(psutil.Error, OSError):  # The next one makes up for it.
            before, self._counted = self._counted, find(self._mark, self._known())
            if self._counted != before:
                fields = [bytes(self._records.resolve()), *map(identity_of, self._counted)]
                self._record.seek(0)
                self._record.write(b"\0".join(fields))
                self._record.truncate()

    async def _wait_out(self, pauses: Iterator[float]) -> None:
        for pause in pauses:
            await deferLater(self._clock, pause)
