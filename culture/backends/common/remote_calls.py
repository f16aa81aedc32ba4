"""Calls between two of Culture's own processes, with the contract's records as their values."""

import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any, get_args

from twisted.internet.defer import CancelledError, Deferred, maybeDeferred

from culture.backends.common.images import LoadedImage
from culture.backends.common.jsonrpc import Json, JsonRpc
from culture.contracts import events, optional, settings
from culture.contracts.interfaces import BackendError

# The only classes that a message can make.
_CLASSES: dict[str, Callable[..., object]] = {
    each.__name__: each
    for each in (
        *get_args(events.RunnerEvent),
        events.Decision,
        events.Outcome,
        events.PermissionRequest,
        events.PlanItem,
        events.Progress,
        events.TurnEnd,
        optional.Choice,
        optional.ModelQuestion,
        settings.McpServer,
        settings.RunnerSettings,
        settings.Tool,
        settings.ToolReply,
        LoadedImage,
        Path,
        dict,
        tuple,
    )
}


class RemoteCalls:
    """
    One end of a connection. The other end may call ``functions``, by their names.

    A `BackendError` reaches the caller, and a caller's cancellation reaches the function.
    """

    def __init__(self, rpc: JsonRpc, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._rpc = rpc
        self._functions = functions
        self._numbers = itertools.count()
        self._running: dict[int, Deferred[Any]] = {}
        rpc.responders["call"] = self._answer
        rpc.listeners |= {"tell": self._run, "cancel": self._cancel}

    async def call(self, name: str, *arguments: object) -> Any:
        """The function's result, however long it takes."""
        number = next(self._numbers)
        params = {"number": number, "name": name, "arguments": _encode(arguments)}
        try:
            answer = await self._rpc.request("call", params, timeout=None)
        except CancelledError:
            self._rpc.notify("cancel", {"number": number})
            raise
        if "error" in answer:
            raise BackendError(_decode(answer["error"]))
        return _decode(answer["value"])

    def tell(self, name: str, *arguments: object) -> None:
        """Call a function that has no result. Calls and results keep their order."""
        self._rpc.notify("tell", {"name": name, "arguments": _encode(arguments)})

    def _run(self, params: Json) -> Any:
        return self._functions[params["name"]](*_decode(params["arguments"]))

    async def _answer(self, params: Json) -> Json:
        running = self._running[params["number"]] = maybeDeferred(self._run, params)
        try:
            return {"value": _encode(await running)}
        except BackendError as error:
            return {"error": _encode(str(error))}
        finally:
            del self._running[params["number"]]

    def _cancel(self, params: Json) -> None:
        if (running := self._running.get(params["number"])) is not None:
            running.cancel()


def _encode(value: object) -> str:
    """As ASCII, which keeps half characters, and the bytes of a path that is not UTF-8."""
    return json.dumps(_tagged(value))


def _decode(text: str) -> Any:
    return _untagged(json.loads(text))


def _tagged(value: object) -> object:
    """Each value that JSON lacks becomes ``{the name of its class: what makes it}``."""
    match value:
        case Enum():
            return {type(value).__name__: value.value}
        case Path():
            return {"Path": str(value)}
        case list():
            return [_tagged(each) for each in value]
        case tuple():
            return {"tuple": [_tagged(each) for each in value]}
        case Mapping():
            return {"dict": [[key, _tagged(each)] for key, each in value.items()]}
        case _ if is_dataclass(value):
            return {type(value).__name__: {key: _tagged(each) for key, each in vars(value).items()}}
    return value


def _untagged(value: object) -> object:
    if isinstance(value, list):
        return [_untagged(each) for each in value]
    if not isinstance(value, dict):
        return value
    [(name, content)] = value.items()
    if isinstance(content, dict):
        return _CLASSES[name](**{key: _untagged(each) for key, each in content.items()})
    return _CLASSES[name](_untagged(content))
