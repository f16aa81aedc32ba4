"""The asyncio side of a backend that is built on a vendor's SDK."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from twisted.internet.defer import Deferred

from culture.backends.common.text import with_whole_characters
from culture.contracts.events import Decision, PermissionRequest, RunnerEvent, TurnEnd
from culture.contracts.interfaces import IRunnerHost
from culture.contracts.settings import ToolReply
from culture.net.asyncio_bridge import AsyncioBridge

T = TypeVar("T")

_TURN_OVER = "The turn is over."


class SdkSession(Protocol):
    """`IRunner`, less its promises about failure and stopping, which `SdkRunner` keeps."""

    async def open(self) -> None: ...

    async def ended(self) -> str:
        """Wait for the opened program to end, and say how it did."""

    async def run_turn(self, text: str) -> TurnEnd: ...

    async def steer(self, text: str) -> bool: ...

    async def interrupt(self) -> None:
        """Ask for the running turn to end. Called again until it does."""

    async def compact(self) -> None: ...

    async def clear(self) -> None: ...

    async def close(self) -> None:
        """Let go of the program, which may be dead already. May be called again."""


class HostLink:
    """The host, as seen from the loop. It is asked things only between `admit` and `withdraw`."""

    def __init__(self, bridge: AsyncioBridge, host: IRunnerHost) -> None:
        self._bridge = bridge
        self._host = host
        self._admitting = False
        self._questions: set[asyncio.Task[object]] = set()

    def report(self, event: RunnerEvent) -> None:
        self._bridge.tell(self._host.report, with_whole_characters(event))

    async def permit(self, request: PermissionRequest) -> Decision:
        request = with_whole_characters(request)
        return await self._ask(lambda: self._host.permit(request), Decision(False, _TURN_OVER))

    async def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolReply:
        refusal = ToolReply(_TURN_OVER, failed=True)
        reply = await self._ask(lambda: self._host.call_tool(name, arguments), refusal)
        return with_whole_characters(reply)

    def admit(self) -> None:
        self._admitting = True

    def withdraw(self) -> None:
        """Refuse the open questions, and any more."""
        self._admitting = False
        for question in self._questions:
            question.cancel()

    async def _ask(self, function: Callable[[], Deferred[T]], refusal: T) -> T:
        if not self._admitting:
            return refusal
        question = asyncio.create_task(self._bridge.ask(function))
        self._questions.add(question)
        try:
            await asyncio.wait([question])
            return refusal if question.cancelled() else question.result()
        finally:
            question.cancel()
            self._questions.discard(question)
