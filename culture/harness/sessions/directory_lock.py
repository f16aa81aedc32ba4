"""
One turn at a time in a working directory, across all the agents of a home.

Each agent that works or waits keeps a numbered ticket, which is a file that it holds locked. The
kernel drops the lock however the process ends, so a ticket that can be locked is void.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.harness.events import DirectoryChanged, Events
from culture.harness.timer import Timer

# Only an agent that waits looks again.
POLL_SECONDS = 0.1


class _Ticket(NamedTuple):
    number: int
    agent: str
    directory: Path


class DirectoryLock:
    """One agent's place in the line for its directory. With no ``folder``, there is no line."""

    _log = Logger()

    def __init__(
        self, clock: IReactorTime, folder: Path | None, agent: str, directory: Path, events: Events
    ) -> None:
        self.held = False
        self.ahead: str | None = None  # The agent that has the directory, while this one waits.
        self._folder = folder
        self._agent = agent
        self._directory = directory.resolve()
        self._events = events
        self._file: TextIO | None = None
        self._number = 0
        self._failing = False
        self._waiters: list[Deferred[None]] = []
        self._poll = Timer(clock, self._look)

    def request(self) -> None:
        """Join the line, unless this agent is in it. `held` may be true at once."""
        if not (self.held or self._poll.is_set):
            self._look()

    def when_held(self) -> Deferred[None]:
        if self.held:
            return succeed(None)
        self._waiters.append(Deferred(self._waiters.remove))
        return self._waiters[-1]

    def release(self) -> None:
        """Give up the directory, or the place in the line."""
        self._poll.cancel()
        self.held = False
        if self._file:
            self._file.close()
            self._file = None
        if self.ahead:
            self.ahead = None
            self._events.publish(DirectoryChanged(None))

    def _look(self) -> None:
        try:
            ahead = self._first_ahead(self._folder) if self._folder else None
        except OSError as error:
            if not (self._failing or isinstance(error, BlockingIOError)):
                self._failing = True
                self._log.warn("Cannot take a turn in the directory: {error}", error=error)
            self._poll.after(POLL_SECONDS)
            return
        self.held, self._failing = ahead is None, False
        if ahead:
            self._poll.after(POLL_SECONDS)
        if self.held or ahead != self.ahead:
            self.ahead = ahead
            self._events.publish(DirectoryChanged(ahead))
        while self.held and self._waiters:
            self._waiters.pop(0).callback(None)

    def _first_ahead(self, folder: Path) -> str | None:
        with _alone_in(folder):
            tickets = sorted(_valid_tickets(folder))
            if self._file is None:
                self._take_ticket(folder, tickets[-1].number + 1 if tickets else 0)
        for ticket in tickets:
            if ticket.number < self._number and _overlap(ticket.directory, self._directory):
                return ticket.agent
        return None

    def _take_ticket(self, folder: Path, number: int) -> None:
        path = folder / f"{number}.ticket"
        path.write_text(json.dumps([number, self._agent, str(self._directory)]))
        self._file, self._number = path.open(), number
        fcntl.flock(self._file, fcntl.LOCK_SH)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Raises `BlockingIOError` rather than wait, since the other process may be suspended."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "guard").open("a") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _valid_tickets(folder: Path) -> Iterator[_Ticket]:
    """Those that a living process holds. The others are removed."""
    for path in folder.glob("*.ticket"):
        with path.open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                number, agent, directory = json.load(file)
                yield _Ticket(number, agent, Path(directory))
            else:
                os.unlink(path)


def _overlap(one: Path, other: Path) -> bool:
    """An agent in a folder can edit the files of an agent in one of its subfolders."""
    return one.is_relative_to(other) or other.is_relative_to(one)
