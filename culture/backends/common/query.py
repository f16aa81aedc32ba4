"""Running a short command for its output."""

from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred

from culture.backends.common.jsonrpc import MAX_FRAME_BYTES, TIMEOUT_SECONDS
from culture.backends.common.program import Launch, Program, ProgramEnded


class Query:
    """Runs one command, and can be stopped at any time."""

    def __init__(self, reactor: Any, state_directory: Path) -> None:
        self._reactor = reactor
        self._output = bytearray()
        self._program = Program(reactor, state_directory, self._read)

    async def run(self, launch: Launch) -> bytes:
        await self._program.start(launch)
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
