"""
Rendering, in a process that lives only while someone reads.

A thread would not do: a lexer's regular expression can hold the interpreter for minutes.
"""

import json
import os
import sys
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.error import ProcessExitedAlready
from twisted.internet.protocol import ProcessProtocol
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.net.interfaces import IReactor

MAX_CHARACTERS = 200_000
IDLE_SECONDS = 300
PATIENCE_SECONDS = 30
UNRENDERED = b"null"
_log = Logger()


class _Worker(ProcessProtocol):
    transport: Any

    def __init__(self, reactor: IReactor) -> None:
        self.alive = True
        self.ended: Deferred[None] = Deferred()
        self._answer: Deferred[bytes] | None = None
        self._received = bytearray()
        self._deadline = reactor.callLater(PATIENCE_SECONDS, self.kill)

    def ask(self, text: str) -> Deferred[bytes]:
        self._answer = Deferred()
        self._deadline.reset(PATIENCE_SECONDS)
        self.transport.write(json.dumps(text).encode() + b"\n")
        return self._answer

    def kill(self) -> None:
        self.alive = False
        if self._deadline.active():
            self._deadline.cancel()
        with suppress(ProcessExitedAlready):
            self.transport.signalProcess("KILL")

    def outReceived(self, data: bytes) -> None:
        self._received += data
        if data.endswith(b"\n") and self.alive:
            self._deadline.reset(IDLE_SECONDS)
            self._settle(bytes(self._received[:-1]))

    def errReceived(self, data: bytes) -> None:
        _log.error("The console's renderer: {text}", text=data.decode(errors="replace"))

    def processEnded(self, reason: Failure) -> None:
        self.kill()
        self._settle(UNRENDERED)
        self.ended.callback(None)

    def _settle(self, tree: bytes) -> None:
        answer, self._answer, self._received = self._answer, None, bytearray()
        if answer is not None:
            answer.callback(tree)


class Renderer:
    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor
        self._worker: _Worker | None = None
        self._turns = DeferredLock()
        self._stopped = False

    async def render(self, text: str) -> bytes:
        """The tree as JSON, or `UNRENDERED`, for which the page shows the text as it is."""
        if len(text) > MAX_CHARACTERS:
            return UNRENDERED
        async with self._turns:
            if self._stopped:
                return UNRENDERED
            if self._worker is None or not self._worker.alive:
                self._worker = self._spawn()
            return await self._worker.ask(text)

    async def stop(self) -> None:
        self._stopped = True
        if self._worker is not None:
            self._worker.kill()
            await self._worker.ended

    def _spawn(self) -> _Worker:
        worker = _Worker(self._reactor)
        command = [sys.executable, "-P", "-m", "culture.console.worker"]
        self._reactor.spawnProcess(worker, sys.executable, command, env=dict(os.environ))
        return worker
