"""
The host's tools, as an MCP server inside the SDK's process.

The SDK serves such tools with the ``mcp`` and ``jsonschema`` packages, and uses them for nothing
else. Importing those takes twice as long as the program takes to resume a session, and a resting
agent would pay that each time it wakes (``make bench ARGS=waking``). So `import_sdk` leaves them
out, and `ToolServer` answers the few requests itself. An SDK that is built in another way is
imported whole, and serves the tools itself.
"""

import asyncio
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from culture.backends.common.jsonrpc import METHOD_NOT_FOUND, Json
from culture.backends.common.sdk_session import AsyncioHost
from culture.contracts.settings import Tool
from culture.ipc.mcp import greeting, text_result

SDK = "claude_agent_sdk"
REQUEST_CANCELLED = -32800

_LEFT_OUT = (
    "jsonschema",
    "mcp",
    "mcp.server",
    "mcp.shared",
    "mcp.shared.memory",
    "mcp.shared.message",
    "mcp.types",
)


class ToolServer:
    """Takes the place of the SDK's ``SdkMcpBridge``. The host checks each call's arguments."""

    def __init__(self, tools: Sequence[Tool], host: AsyncioHost) -> None:
        self._tools = tools
        self._host = host
        self._calls: dict[object, asyncio.Task[Json]] = {}

    async def handle(self, message: Json) -> Json | None:
        """The answer to one JSON-RPC message. A notification has none."""
        method, params = message.get("method"), message.get("params") or {}
        if method == "notifications/cancelled" and params.get("requestId") in self._calls:
            self._calls[params["requestId"]].cancel()
        if method is None or "id" not in message:
            return None
        answer = await self._answer(message["id"], method, params)
        return {"jsonrpc": "2.0", "id": message["id"], **answer}

    async def aclose(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _answer(self, request_id: object, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                return {"result": greeting(params.get("protocolVersion"))}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": [_description(tool) for tool in self._tools]}}
            case "tools/call":
                return await self._call_unless_cancelled(request_id, params)
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"{method} is not supported"}}

    async def _call_unless_cancelled(self, request_id: object, params: Json) -> Json:
        call = self._calls[request_id] = asyncio.create_task(self._call(params))
        try:
            await asyncio.wait([call])
        finally:
            self._calls.pop(request_id, None)
            call.cancel()
        if call.cancelled():
            return {"error": {"code": REQUEST_CANCELLED, "message": "Request cancelled"}}
        return {"result": call.result()}

    async def _call(self, params: Json) -> Json:
        name = params.get("name", "")
        if all(tool.name != name for tool in self._tools):
            return text_result(f"there is no tool {name}", failed=True)
        reply = await self._host.call_tool(name, params.get("arguments") or {})
        return text_result(reply.text, reply.failed)


def server_config(name: str, tools: Sequence[Tool], host: AsyncioHost) -> Json:
    """An entry for the SDK's ``mcp_servers``."""
    if getattr(sys.modules.get(f"{SDK}._internal.query"), "SdkMcpBridge", None) is _own_bridge:
        return {"type": "sdk", "name": name, "instance": ToolServer(tools, host)}

    import claude_agent_sdk as sdk

    def served(tool: Tool) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: Json) -> Json:
            reply = await host.call_tool(tool.name, arguments)
            return {"content": [{"type": "text", "text": reply.text}], "is_error": reply.failed}

        return sdk.SdkMcpTool(tool.name, tool.description, _schema(tool), call)

    return dict(sdk.create_sdk_mcp_server(name, tools=[served(tool) for tool in tools]))


def import_sdk() -> None:
    """Import the SDK without ``mcp``, or else leave it to be imported in the usual way."""
    with suppress(Exception), _placeholders():
        query: Any = import_module(f"{SDK}._internal.query")
        made_from = list(inspect.signature(query.SdkMcpBridge).parameters)
        if made_from == ["name", "server"] and _methods(query.SdkMcpBridge) == _methods(ToolServer):
            query.SdkMcpBridge = _own_bridge
            return
    for name in [name for name in sys.modules if name.partition(".")[0] == SDK]:
        del sys.modules[name]


def _own_bridge(name: str, server: ToolServer) -> ToolServer:
    return server


def _methods(kind: type) -> dict[str, list[str]]:
    """The public ones, with the names of their parameters."""
    public = {name: each for name, each in vars(kind).items() if not name.startswith("_")}
    return {name: list(inspect.signature(each).parameters) for name, each in public.items()}


class _Placeholder:
    """Any class of a package that is left out. The SDK may name it, and derive from it."""

    def __init_subclass__(cls, **options: object) -> None:
        pass


class _PlaceholderModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}", _Placeholder)


@contextmanager
def _placeholders() -> Iterator[None]:
    missing = [name for name in _LEFT_OUT if name not in sys.modules]
    sys.modules.update({name: _PlaceholderModule(name) for name in missing})
    try:
        yield
    finally:
        for name in missing:
            del sys.modules[name]


def _description(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "inputSchema": _schema(tool)}


def _schema(tool: Tool) -> Json:
    # Without "properties", the SDK takes a schema for a table of argument types.
    return {"type": "object", "properties": {}, **tool.schema}
