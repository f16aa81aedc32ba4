"""
Ending a program together with everything that it started.

Commands make their own sessions and outlive their parents, so neither a process group nor a walk
from the program finds them all. Each run therefore puts a random mark in the program's
environment, which descendants inherit. macOS hides the environment of many processes, so there
a census also notes the run's processes while their parents still live. It stores each one's id with
its start time, so a reused id cannot mislead.
"""

import fcntl
import os
import secrets
import signal
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall, deferLater
from twisted.logger import Logger

from culture.contracts.interfaces import BackendError

MARK_VARIABLE = "CULTURE_RUN_MARK"
GRACE_SECONDS = 2.0
POLL_SECONDS = 0.02
CENSUS_SECONDS = 1.0
# A process may fork between a search and its signal, so the search is repeated.
SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL)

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
            await self._wait_out(_ending(self._mark, self._known()))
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
            before, self._counted = self._counted, _find(self._mark, self._known())
            if self._counted != before:
                fields = [bytes(self._records.resolve()), *map(_identity, self._counted)]
                self._record.seek(0)
                self._record.write(b"\0".join(fields))
                self._record.truncate()

    async def _wait_out(self, pauses: Iterator[float]) -> None:
        for pause in pauses:
            await deferLater(self._clock, pause)


def ending_abandoned(records: Iterable[Path]) -> Iterator[float]:
    """End what is left of those runs whose daemon is gone. Yields the seconds to wait meanwhile."""
    for record in list(records):
        if _is_abandoned(record):
            if not _is_copy(record):
                yield from _ending(record.name, _survivors(record))
            record.unlink(missing_ok=True)


def _is_abandoned(record: Path) -> bool:
    try:
        with record.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _is_copy(record: Path) -> bool:
    """A copy of a running daemon's folder has its records, but not their locks."""
    with suppress(OSError):
        original = Path(os.fsdecode(record.read_bytes().split(b"\0")[0])) / record.name
        return not original.samefile(record)
    return False


def _identity(process: psutil.Process) -> bytes:
    return f"{process.pid} {process.create_time()!r}".encode()


def _survivors(record: Path) -> set[psutil.Process]:
    """Those of a run's last census that still exist."""
    survivors = set()
    with suppress(OSError):
        for identity in record.read_bytes().split(b"\0")[1:]:
            with suppress(psutil.Error, ValueError, OverflowError):
                process = psutil.Process(int(identity.partition(b" ")[0]))
                if _identity(process) == identity:
                    survivors.add(process)
    return survivors


def _ending(mark: str, known: Collection[psutil.Process]) -> Iterator[float]:
    doomed: set[psutil.Process] = set()
    for signal_number in SIGNALS:
        doomed = _living(doomed | _find(mark, known))
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
            yield POLL_SECONDS
            if not _living(doomed):
                break


def _find(mark: str, known: Collection[psutil.Process]) -> set[psutil.Process]:
    """The known and the marked, their descendants, and the members of sessions that those lead."""
    # A daemon that was started by its own agent carries the mark too.
    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    pending = []
    dependants = defaultdict(list)
    for pid in set(psutil.pids()) - spared:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            dependants[process.ppid()].append(process)
            dependants[os.getsid(pid)].append(process)
            if process in known or process.environ().get(MARK_VARIABLE) == mark:
                pending.append(process)
    for process in known:
        if not psutil.pid_exists(process.pid):
            pending += dependants[process.pid]
    found = set()
    while pending:
        process = pending.pop()
        found.add(process)
        pending += dependants.pop(process.pid, [])
    return found


def _living(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    living = set()
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.add(process)
    return living
