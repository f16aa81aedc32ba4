"""
Ending a program together with everything that it started.

Commands make their own sessions and outlive their parents, so neither a process group nor a walk
from the program finds them all. Each run therefore puts a random mark in the program's
environment, which descendants inherit. No process id is stored, so a reused one cannot mislead.
"""

import fcntl
import os
import secrets
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater
from twisted.logger import Logger

from culture.contracts.interfaces import BackendError

MARK_VARIABLE = "CULTURE_RUN_MARK"
GRACE_SECONDS = 2.0
POLL_SECONDS = 0.02
# A process may fork between a search and its signal, so the search is repeated.
SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL)

_log = Logger()


class ProcessTree:
    """The processes of one run: `begin`, start the program with `environment` added, `end`."""

    def __init__(self, clock: IReactorTime, state_directory: Path) -> None:
        self._clock = clock
        self._mark = secrets.token_hex(16)
        self._records = state_directory / "runs"
        self._record: BinaryIO | None = None
        self._program: psutil.Process | None = None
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
        await self._wait_out(ending_abandoned(self._records.iterdir()))

    def adopt(self, pid: int) -> None:
        """Name the program just started, so that it is found even if it drops the mark."""
        with suppress(psutil.Error, OSError):
            self._program = psutil.Process(pid)

    async def end(self) -> None:
        """Ask every process to end, then kill the rest. Safe to call at any time, and again."""
        record, self._record = self._record, None
        if record is not None:
            record.close()  # First, since the search needs a descriptor and there may be no other.
        try:
            await self._wait_out(_ending(self._mark, self._program))
        except OSError as error:  # The record stays, so the next run ends what is left.
            _log.warn("Cannot look for the program's processes: {error}", error=str(error))
            return
        self._program = None
        if record is not None:
            (self._records / self._mark).unlink(missing_ok=True)

    async def _wait_out(self, pauses: Iterator[float]) -> None:
        for pause in pauses:
            await deferLater(self._clock, pause)


def ending_abandoned(records: Iterable[Path]) -> Iterator[float]:
    """End what is left of those runs whose daemon is gone. Yields the seconds to wait meanwhile."""
    for record in list(records):
        if _is_abandoned(record):
            if not _is_copy(record):
                yield from _ending(record.name, None)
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
        original = Path(os.fsdecode(record.read_bytes())) / record.name
        return not original.samefile(record)
    return False


def _ending(mark: str, program: psutil.Process | None) -> Iterator[float]:
    doomed: set[psutil.Process] = set()
    for signal_number in SIGNALS:
        doomed = _living(doomed | _find(mark, program))
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
            yield POLL_SECONDS
            if not _living(doomed):
                break


def _find(mark: str, program: psutil.Process | None) -> set[psutil.Process]:
    """The marked processes, their descendants, and the members of sessions that those lead."""
    # A daemon that was started by its own agent carries the mark too.
    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    pending = []
    dependants = defaultdict(list)
    for pid in set(psutil.pids()) - spared:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            dependants[process.ppid()].append(process)
            dependants[os.getsid(pid)].append(process)
            if process == program or process.environ().get(MARK_VARIABLE) == mark:
                pending.append(process)
    if program is not None and not psutil.pid_exists(program.pid):
        pending += dependants[program.pid]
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
