"""A child process that is talked to over its standard streams."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IProcessTransport
from twisted.internet.protocol import ProcessProtocol
from twisted.python.failure import Failure

from culture.backends.common.commands import find_program, in_new_session
from culture.backends.common.jsonrpc import MAX_FRAME_BYTES, TIMEOUT_SECONDS
from culture.backends.common.milestone import Milestone
from culture.backends.common.process_tree import ProcessTree
from culture.contracts.interfaces import BackendError
from culture.net.interfaces import IReactor

STDERR_TAIL_BYTES = 1500
SPAWN_DESCRIPTORS = 12  # Three pipes, and what the child opens before it becomes the program.
LINGER_SECONDS = 2.0

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class ProgramEnded(BackendError):
    """The program is gone. The message says how it went."""


@dataclass(frozen=True)
class Invocation:
    """The command, environment and directory with which a program is started."""

    command: Sequence[str]
    environment: Mapping[str, str] = field(repr=False)
    directory: Path
    cure: Callable[[], str]  # Says what to do if the program is missing.
    name: str = ""  # For errors, if the name of its file would not help.


class Program(ProcessProtocol):
    """A running child process. However it ends, all that it started ends with it."""

    def __init__(
        self, reactor: IReactor, state_directory: Path, read: Callable[[bytes], None]
    ) -> None:
        self._reactor = reactor
        self._read = read
        self._tree = ProcessTree(reactor, state_directory)
        self.mark = self._tree.environment  # The variables by which its processes are found.
        self._process: IProcessTransport | None = None
        self._name = "the program"
        self._fate = ""
        self._stderr = b""
        self.succeeded = False
        self._stopping = False
        self._exited = Milestone(reactor)
        self._drained = Milestone(reactor)
        self._gone = Milestone(reactor)

    async def start(self, invocation: Invocation) -> None:
        name, *arguments = invocation.command
        self._name = invocation.name or Path(name).name
        path = find_program(name, invocation.environment, invocation.directory)
        if path is None:
            raise BackendError(f"{name} was not found: {invocation.cure()}")
        await self._tree.begin()
        if self._stopping:
            await self._tree.end()
            raise ProgramEnded(f"{self._name} was stopped")
        argv = in_new_session([path, *arguments])
        environment = {**invocation.environment, **self.mark}
        try:
            _require_descriptors()
            process = self._reactor.spawnProcess(
                self, argv[0], argv, environment, str(invocation.directory)
            )
        except (OSError, TypeError) as error:
            raise BackendError(f"cannot start {name}: {error}") from error
        self._process = process
        self._tree.adopt(process.pid)

    def write(self, data: bytes) -> None:
        if self._process is not None and not self._stopping:
            self._process.write(data)

    async def ended(self) -> str:
        """Wait until nothing is left, and say how the program ended."""
        await self._gone.wait()
        last_words = _COLOUR.sub("", self._stderr.decode(errors="replace")).strip()
        return f"{self._name} {self._fate}" + (f": {last_words}" if last_words else "")

    async def stop(self, fate: str = "was stopped") -> None:
        if self._stopping:
            await self._gone.wait()
            return
        self._stopping = True
        self._fate = self._fate or fate
        try:
            await self._tree.end()
            if self._process is not None:
                await self._drained.wait(LINGER_SECONDS)
                self._process.loseConnection()
        finally:
            self._gone.reach()

    def outReceived(self, data: bytes) -> None:
        self._read(data)

    def errReceived(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-STDERR_TAIL_BYTES:]

    def outConnectionLost(self) -> None:
        async def stop_unless_it_exits() -> None:
            if not await self._exited.wait(LINGER_SECONDS):
                await self.stop("closed its output")

        Deferred.fromCoroutine(stop_unless_it_exits())

    # processEnded is too late to notice a death: it waits for every child that holds a pipe.
    def processExited(self, reason: Failure) -> None:
        status: Any = reason.value
        self.succeeded = status.exitCode == 0
        if status.signal:
            fate = f"was killed by signal {status.signal}"
        else:
            fate = f"exited with status {status.exitCode}"
        Deferred.fromCoroutine(self.stop(fate))
        self._exited.reach()

    def processEnded(self, reason: Failure) -> None:
        self._drained.reach()


def _require_descriptors() -> None:
    """Raises `OSError`. A child that runs out before it has its pipes cannot say why it died."""
    with ExitStack() as opened:
        for _ in range(SPAWN_DESCRIPTORS):
            opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))


class ShortCommand:
    """A command that is run once for its output, and can be stopped at any time."""

    def __init__(self, reactor: IReactor, state_directory: Path) -> None:
        self._reactor = reactor
        self._output = bytearray()
        self._program = Program(reactor, state_directory, self._read)

    async def run(self, invocation: Invocation) -> bytes:
        await self._program.start(invocation)
        timer = self._reactor.callLater(TIMEOUT_SECONDS, self._give_up, "took too long")
        try:
            reason = await self._program.ended()
        finally:
            if timer.active():
                timer.cancel()
        if not self._program.succeeded:
            raise ProgramEnded(reason)
        return bytes(self._output)

    async def stop(self) -> None:
        await self._program.stop()

    def _read(self, data: bytes) -> None:
        if len(self._output) > MAX_FRAME_BYTES:
            self._give_up("printed too much")
        else:
            self._output += data

    def _give_up(self, fate: str) -> None:
        Deferred.fromCoroutine(self._program.stop(fate))
