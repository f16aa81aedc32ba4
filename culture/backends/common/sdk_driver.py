"""Turns on an SDK's session: what is the same for every SDK, on the loop's side."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from culture.backends.common.sdk_session import HostLink, SdkSession
from culture.backends.common.text import whole_characters, with_whole_characters
from culture.contracts.events import Outcome, TurnEnd
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.net.asyncio_bridge import AsyncioBridge

CLOSE_SECONDS = 2.0

# Entered in the bridge's thread, where it imports its SDK. Left once the program is gone.
SessionFactory = Callable[[RunnerSettings, HostLink], AbstractContextManager[SdkSession]]


class SdkDriver:
    """Runs on the loop, and knows whether a turn is running there."""

    session: SdkSession

    def __init__(self, bridge: AsyncioBridge, host: IRunnerHost) -> None:
        self.bridge = bridge
        self.resources = ExitStack()
        self._link = HostLink(bridge, host)
        self._turn: asyncio.Task[Any] | None = None
        self._cancelled = False

    async def prepare(self, factory: SessionFactory, settings: RunnerSettings) -> None:
        try:
            self.session = self.resources.enter_context(factory(settings, self._link))
        except (OSError, ImportError) as error:
            raise BackendError(f"cannot prepare the program: {error}") from error

    async def run_turn(self, text: str) -> TurnEnd:
        self._turn, self._cancelled = asyncio.current_task(), False
        self._link.admit()
        try:
            # Copilot never answers a message that holds half a character.
            end = with_whole_characters(await self.session.run_turn(whole_characters(text)))
        finally:
            self._turn = None
            self._link.withdraw()
        return TurnEnd(Outcome.CANCELLED, end.text) if self._cancelled else end

    async def steer(self, text: str) -> bool:
        is_open = self._turn is not None and not self._cancelled
        return is_open and await self.session.steer(whole_characters(text))

    async def cancel(self) -> None:
        turn, self._cancelled = self._turn, True
        while turn is not None and not turn.done():
            await self.session.interrupt()
            self._link.withdraw()
            await asyncio.wait([turn], timeout=0.5)

    async def close(self) -> None:
        self._link.withdraw()
        if hasattr(self, "session"):
            # Not wait_for, which would wait for an SDK that shields itself from cancellation.
            closing = asyncio.create_task(self._close_quietly())
            await asyncio.wait([closing], timeout=CLOSE_SECONDS)

    async def _close_quietly(self) -> None:
        with suppress(Exception):
            await self.session.close()
