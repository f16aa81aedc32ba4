"""Whether a person has a session open in the program's own terminal interface."""

import fcntl
from collections.abc import Callable
from pathlib import Path

from twisted.internet.interfaces import IReactorTime

from culture.harness.timer import Timer

POLL_SECONDS = 0.5
# How long the session is kept for a terminal that has yet to take the lock.
RESERVED_SECONDS = 10


class Attachment:
    """The terminal holds a file locked, which outlives this daemon and never the terminal."""

    def __init__(self, clock: IReactorTime, path: Path, ended: Callable[[], object]) -> None:
        self.path = path
        self._ended = ended
        self._reserved = Timer(clock, lambda: None)
        self._poll = Timer(clock, self._look)
        if self._is_locked():
            self._poll.after(POLL_SECONDS)

    @property
    def is_active(self) -> bool:
        return self._poll.is_set

    def reserve(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        self._reserved.after(RESERVED_SECONDS)
        self._poll.after(POLL_SECONDS)

    def close(self) -> None:
        self._reserved.close()
        self._poll.close()

    def _look(self) -> None:
        if locked := self._is_locked():
            self._reserved.cancel()
        if locked or self._reserved.is_set:
            self._poll.after(POLL_SECONDS)
        else:
            self._ended()

    def _is_locked(self) -> bool:
        try:
            with self.path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False
