"""The child process of an `SdkRunner`, in which its `SdkSession` runs."""

import asyncio
import gc
import logging
import os
import pkgutil
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO, cast

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import ILogObserver, LogEvent, Logger, eventAsText, globalLogPublisher

from culture.backends.common.jsonrpc import JsonRpc
from culture.backends.common.remote_calls import RemoteCalls
from culture.backends.common.sdk_session import AsyncioHost, SdkSession, SessionFactory
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

CLOSE_SECONDS = 2.0
# A write to a dying program can fail before its death is seen.
DEATH_NOTICE_SECONDS = 3.0
READ_BYTES = 2**16

_JOBS = ("run_turn", "steer", "interrupt", "compact", "clear")

_log = Logger()


class SdkProcess:
    """Runs the daemon's calls on one session, for as long as the daemon is there."""

    _session: SdkSession
    _watching: asyncio.Task[None]

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._resources = ExitStack()
        self._rpc = JsonRpc(None, self._write)
        jobs: dict[str, Callable[..., Awaitable[object]]] = {
            "open": self._open,
            "close": self._close,
            **{name: partial(self._call_session, name) for name in _JOBS},
        }
        self._daemon = RemoteCalls(
            self._rpc, {name: partial(_as_task, job) for name, job in jobs.items()}
        )

    async def serve(self, descriptor: int) -> None:
        """Returns when the input ends, which means that the daemon has died."""
        loop, daemon_died = asyncio.get_running_loop(), asyncio.Event()

        def read() -> None:
            if data := os.read(descriptor, READ_BYTES):
                self._rpc.receive(data)
            else:
                loop.remove_reader(descriptor)
                daemon_died.set()

        loop.add_reader(descriptor, read)
        with self._resources:
            await daemon_died.wait()
            # Not wait_for, which would wait for an SDK that shields itself from cancellation.
            await asyncio.wait([asyncio.create_task(self._close())], timeout=CLOSE_SECONDS)
            _end_descendants()

    def log(self, event: LogEvent) -> None:
        """Send a log event to the daemon's log."""
        text = eventAsText(event, includeTimestamp=False, includeSystem=False)
        self._daemon.tell("log", event["log_level"].name, text)

    async def _open(self, factory_name: str, settings: RunnerSettings, can_ask: bool) -> None:
        host = AsyncioHost(self._daemon, can_ask)
        try:
            factory: SessionFactory = pkgutil.resolve_name(factory_name)
            self._session = self._resources.enter_context(factory(settings, host))
        except (OSError, ImportError) as error:
            raise BackendError(f"cannot prepare the program: {error}") from error
        gc.freeze()
        gc.enable()
        await self._session.open()
        self._watching = asyncio.create_task(self._report_end())

    async def _report_end(self) -> None:
        self._daemon.tell("ended", await self._session.ended())

    async def _call_session(self, name: str, *arguments: object) -> object:
        return await getattr(self._session, name)(*arguments)

    async def _close(self) -> None:
        with suppress(Exception):  # The session may not be there, or its program may be dead.
            await self._session.close()

    def _write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # The input ends too.
            self._output.write(data)
            self._output.flush()


def _as_task(job: Callable[..., Awaitable[object]], *arguments: object) -> Deferred[object]:
    async def run() -> object:
        try:
            return await job(*arguments)
        except BackendError:
            raise
        except asyncio.CancelledError:
            raise CancelledError from None
        except Exception as error:
            await asyncio.sleep(DEATH_NOTICE_SECONDS)
            _log.warn("The SDK failed: {error!r}", error=error)
            raise BackendError(str(error) or repr(error)) from error

    return Deferred.fromFuture(asyncio.create_task(run()))


def _end_descendants() -> None:
    """Do what the dead daemon would have done. A program in a turn does not end by itself."""
    # Imported late, as the start of this process is part of an agent's time to wake.
    import psutil

    from culture.net.processes import MARK_VARIABLE, ending

    for pause in ending(os.environ[MARK_VARIABLE], psutil.Process().children()):
        time.sleep(pause)


class _LibraryWarnings(logging.Handler):
    """Takes what a library would print on standard error, which nobody reads here."""

    def emit(self, record: logging.LogRecord) -> None:
        _log.warn("{text}", text=self.format(record))


def main() -> None:
    # An SDK makes thousands of classes and no garbage. Collecting would only slow its import.
    gc.disable()
    # The pipes move to other descriptors, where no library or child can use them by mistake.
    descriptor, output = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    process = SdkProcess(output)
    globalLogPublisher.addObserver(cast(ILogObserver, process.log))
    logging.lastResort = _LibraryWarnings(logging.WARNING)
    asyncio.new_event_loop().run_until_complete(process.serve(descriptor))
    os._exit(0)  # An SDK's threads must not keep it alive.


if __name__ == "__main__":
    main()
