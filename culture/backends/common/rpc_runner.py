"""A runner whose program speaks JSON-RPC on its standard streams."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.backends.common.jsonrpc import FrameTooLarge, JsonRpc, RpcError, RpcTimeout
from culture.backends.common.program import Invocation, Program, ProgramEnded
from culture.backends.common.runner import BaseRunner
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

T = TypeVar("T")

_log = Logger()


class RpcRunner(BaseRunner):
    """Owns the program and the connection to it. A subclass speaks the protocol, over `_rpc`."""

    def __init__(self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost) -> None:
        super().__init__(reactor, settings, host)
        self._program = Program(reactor, settings.state_directory, self._receive)
        self._rpc = JsonRpc(reactor, self._program.write)

    async def _start_program(self, invocation: Invocation) -> None:
        await self._program.start(invocation)
        Deferred.fromCoroutine(self._program.ended()).addCallback(self._crash)

    async def _shut_down(self) -> None:
        assert self._ended is not None
        self._rpc.close(self._ended)
        await self._program.stop()

    async def _with_backend_errors(self, job: Coroutine[Any, Any, T]) -> T:
        try:
            return await job
        except RpcTimeout as error:
            # It may yet do what was asked, so its state is no longer known.
            await self._program.stop(f"gave {error}")
            raise ProgramEnded(await self._program.ended()) from error
        except OSError as error:
            raise BackendError(str(error)) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            _log.failure("Could not read the program's answer")
            raise BackendError(f"the program's answer was not understood: {error!r}") from error

    def _status_of(self, error: BackendError) -> int | None:
        return error.code if isinstance(error, RpcError) and isinstance(error.code, int) else None

    def _receive(self, data: bytes) -> None:
        try:
            self._rpc.receive(data)
        except FrameTooLarge as error:
            Deferred.fromCoroutine(self._program.stop(str(error)))
