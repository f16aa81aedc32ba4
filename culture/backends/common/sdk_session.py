"""What a backend writes to drive an asyncio SDK, and the host that it is given."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, cast

from twisted.internet.defer import Deferred

from culture.backends.common.images import LoadedImage
from culture.backends.common.remote_calls import RemoteCalls
from culture.contracts.events import Decision, PermissionRequest, RunnerEvent, TurnEnd
from culture.contracts.optional import ModelQuestion
from culture.contracts.settings import RunnerSettings, ToolReply


class SdkSession(Protocol):
    """What a backend does with its SDK. Every method runs on the loop of the SDK's process."""

    async def open(self) -> None: ...

    async def ended(self) -> str:
        """Wait for the opened program to end, and say how it did."""

    async def run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd: ...

    async def steer(self, text: str) -> bool: ...

    async def interrupt(self) -> None:
        """Ask for the running turn to end, if there still is one. Called again until it does."""

    async def compact(self) -> None: ...

    async def clear(self) -> None: ...

    async def close(self) -> None:
        """Let go of the program, which may be dead already. May be called again."""


class AsyncioHost:
    """The host, as it is called from the SDK's process."""

    def __init__(self, daemon: RemoteCalls, can_ask_people: bool) -> None:
        self._daemon = daemon
        self.can_ask_people = can_ask_people

    def report(self, event: RunnerEvent) -> None:
        self._daemon.tell("report", event)

    async def permit(self, request: PermissionRequest) -> Decision:
        return cast(Decision, await self._call("permit", request))

    async def call_tool(self, name: str, arguments: Mapping[str, object]) -> ToolReply:
        return cast(ToolReply, await self._call("call_tool", name, arguments))

    async def ask(self, question: ModelQuestion) -> tuple[str, ...]:
        return tuple(await self._call("ask", question))

    def _call(self, name: str, *arguments: object) -> asyncio.Future[Any]:
        answer = Deferred.fromCoroutine(self._daemon.call(name, *arguments))
        return answer.asFuture(asyncio.get_running_loop())


# Entered in the SDK's process, where it imports its SDK. The runner may kill that process, so what
# must be cleaned up is for the runner to clean up too.
SessionFactory = Callable[[RunnerSettings, AsyncioHost], AbstractContextManager[SdkSession]]
