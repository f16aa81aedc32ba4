"""
Finding and ending all the processes of a run, by a mark in their environment.

A run has a record: a file that is named by the mark, and locked for as long as its daemon lives.
It holds the path of its folder and then the identities of known processes, with NULs between them.
"""

import fcntl
import os
import signal
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MARK_VARIABLE = "CULTURE_RUN_MARK"
GRACE_SECONDS = 2.0
POLL_SECONDS = 0.02
# A process may fork between a search and its signal, so the search is repeated.
SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL)


def ending_abandoned(records: Iterable[Path]) -> Iterator[float]:
    """End what is left of those runs whose daemon is gone. Yields the seconds to wait meanwhile."""
    for record in list(records):
        if _is_abandoned(record):
            if not _is_copy(record):
                yield from ending(record.name, _survivors(record))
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


def identity_of(process: psutil.Process) -> bytes:
    return f"{process.pid} {process.create_time()!r}".encode()


def _survivors(record: Path) -> set[psutil.Process]:
    """Those of a run's last census that still exist."""
    survivors = set()
    with suppress(OSError):
        for identity in record.read_bytes().split(b"\0")[1:]:
            with suppress(psutil.Error, ValueError, OverflowError):
                process = psutil.Process(int(identity.partition(b" ")[0]))
                if identity_of(process) == identity:
                    survivors.add(process)
    return survivors


def ending(mark: str, known: Collection[psutil.Process]) -> Iterator[float]:
    doomed: set[psutil.Process] = set()
    for signal_number in SIGNALS:
        doomed = _living(doomed | find(mark, known))
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
            yield POLL_SECONDS
            if not _living(doomed):
                break


def find(mark: str, known: Collection[psutil.Process]) -> set[psutil.Process]:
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
