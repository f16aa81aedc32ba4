"""
A runner whose program is driven by a vendor's asyncio SDK, in a child process.

An SDK takes about as much memory as the rest of the daemon, and Python cannot unload a module. In
a process of its own, it leaves with the program. `sdk_process.py` is that process.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from twisted.internet.defer import Deferred, TimeoutError
from twisted.logger import Logger, LogLevel

from culture.backends.common import sdk_process
from culture.backends.common.images import MAX_TOTAL_BYTES, ImageLimits, LoadedImage
from culture.backends.common.program import Invocation
from culture.backends.common.remote_calls import RemoteCalls
from culture.backends.common.rpc_runner import RpcRunner
from culture.backends.common.runner import TURN_OVER
from culture.contracts.events import Decision, PermissionRequest, TurnEnd
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

_log = Logger()


class SdkRunner(RpcRunner):
    """
    Owns the SDK's process and all that it starts, and hands each job to the `SdkSession` there.

    ``factory`` names a `SessionFactory`, as ``module:function``. ``clean_up`` is called once,
    when all the processes are gone.
    """

    _image_limits = ImageLimits(MAX_TOTAL_BYTES)

    def __init__(
        self,
        reactor: IReactor,
        settings: RunnerSettings,
        host: IRunnerHost,
        factory: str,
        clean_up: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(reactor, settings, host)
        self._factory = factory
        self._clean_up = clean_up
        self._open_calls = 0
        self._calls = RemoteCalls(
            self._rpc,
            {
                "report": self._host.report,
                "permit": self._permit,
                "call_tool": self._host.call_tool,
                "ask": self._host.ask,
                "log": _log_for_sdk,
                "ended": self._crash,
            },
        )

    async def _open(self) -> None:
        # It is Culture's own Python, so it has the daemon's variables and not the agent's.
        command = [sys.executable, "-P", "-m", sdk_process.__name__]
        folder = self._settings.state_directory
        await self._start_program(
            Invocation(
                command, os.environ, folder, lambda: "restart the agent", "the SDK's process"
            )
        )
        # The settings hold keys, so they go by the pipe: every user can read a command line.
        environment = {**self._settings.environment, **self._program.mark}
        settings = replace(self._settings, environment=environment)
        await self._call("open", self._factory, settings, self._host.can_ask_people)

    async def _run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        return cast(TurnEnd, await self._call("run_turn", text, images))

    async def _steer(self, text: str) -> bool:
        return bool(await self._call("steer", text))

    async def _interrupt(self) -> None:
        await self._call("interrupt")

    async def _compact(self) -> None:
        await self._call("compact")

    async def _clear(self) -> None:
        await self._call("clear")

    async def _shut_down(self) -> None:
        if self._started and not (self._crashed or self._open_calls):  # Let it save the session.
            closing = Deferred.fromCoroutine(self._calls.call("close"))
            with suppress(BackendError, TimeoutError):
                await closing.addTimeout(sdk_process.CLOSE_SECONDS, self._reactor)
        await super()._shut_down()
        # A later stop must not clean up after the runner that has taken this one's place.
        clean_up, self._clean_up = self._clean_up, None
        if clean_up is not None:
            clean_up()

    async def _permit(self, request: PermissionRequest) -> Decision:
        return await self._host.permit(request) or Decision(False, TURN_OVER)

    async def _call(self, name: str, *arguments: object) -> Any:
        self._open_calls += 1
        try:
            return await self._calls.call(name, *arguments)
        finally:
            self._open_calls -= 1


def _log_for_sdk(level: str, text: str) -> None:
    _log.emit(LogLevel.levelWithName(level), "{text}", text=text)
