"""An agent's tools as a Model Context Protocol server: JSON-RPC, one message a line."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from culture import __version__
from culture.ipc import ControlError, lines
from culture.ipc.client import Call
from culture.ipc.tools import TOOLS, patience, validate

# Newest first. For tools with text results they are all the same.
VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MAX_CALLS = 32
PROGRESS_INTERVAL = 10.0
_GRACE = 1.0  # For calls that are still running when the input ends.

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_NO_SUCH_METHOD = -32601
_INVALID_PARAMS = -32602

Id = str | int


class ToolServer:
    """Each call waits on the agent's socket in its own thread, so a question holds up nothing."""

    def __init__(self, nick: str, output: BinaryIO) -> None:
        self._nick = nick
        self._output = output
        self._writing = threading.RLock()
        self._calls: dict[Id, tuple[Call, threading.Event]] = {}

    def serve(self, source: BinaryIO) -> None:
        """Answer until ``source`` ends."""
        for line in self._lines(source):
            try:
                message = lines.decode(line)
            except ControlError as error:
                self._fail(None, _PARSE_ERROR, str(error))
            else:
                self._handle(message)
        deadline = time.monotonic() + _GRACE
        with self._writing:
            running = list(self._calls.values())
        for call, finished in running:
            if not finished.wait(max(deadline - time.monotonic(), 0)):
                call.cancel()
                finished.wait()

    def _lines(self, source: BinaryIO) -> Iterator[bytes]:
        skipping = False
        while line := source.readline(lines.MAX_LINE_BYTES):
            cut_short = len(line) == lines.MAX_LINE_BYTES and not line.endswith(b"\n")
            if cut_short and not skipping:
                self._fail(None, _INVALID_REQUEST, lines.TOO_LARGE)
            elif line.strip() and not skipping:
                yield line
            skipping = cut_short

    def _handle(self, message: dict[str, Any]) -> None:
        method, request, params = (
            message.get("method"),
            message.get("id"),
            message.get("params", {}),
        )
        if params is None:
            params = {}
        if request is None:
            if method == "notifications/cancelled" and isinstance(params, dict):
                self._cancel(params.get("requestId"))
        elif not isinstance(request, Id) or request in self._calls:
            self._fail(None, _INVALID_REQUEST, "an id is a string or an integer, not yet in use")
        elif not isinstance(params, dict):
            self._fail(request, _INVALID_PARAMS, "params must be an object")
        elif method == "initialize":
            self._send(id=request, result=greeting(params.get("protocolVersion")))
        elif method == "ping":
            self._send(id=request, result={})
        elif method == "tools/list":
            self._send(id=request, result={"tools": _listing()})
        elif method == "tools/call":
            self._start(request, params)
        else:
            self._fail(request, _NO_SUCH_METHOD, f"there is no method {method!r:.100}")

    def _start(self, request: Id, params: dict[str, Any]) -> None:
        name = params.get("name")
        try:
            arguments = validate(name, params.get("arguments"))
            if len(self._calls) >= MAX_CALLS:
                raise ControlError(f"{MAX_CALLS} tool calls are already running")
        except ControlError as error:
            if any(tool.name == name for tool in TOOLS):
                # As a result, so that the model sees it and can put it right.
                self._send(id=request, result=text_result(str(error), failed=True))
            else:
                self._fail(request, _INVALID_PARAMS, str(error))
            return
        call = Call(self._nick, "tool", {"name": name, "arguments": arguments}, patience(arguments))
        finished = threading.Event()
        self._calls[request] = call, finished
        threading.Thread(target=self._finish, args=(request, call, finished), daemon=True).start()
        meta = params.get("_meta")
        if isinstance(meta, dict) and (token := meta.get("progressToken")) is not None:
            threading.Thread(target=self._reassure, args=(token, finished), daemon=True).start()

    def _finish(self, request: Id, call: Call, finished: threading.Event) -> None:
        try:
            result = text_result(call.result()["text"], failed=False)
        except ControlError as error:
            result = text_result(str(error), failed=True)
        with self._writing:
            del self._calls[request]  # Its id is free by the time that the client has the answer.
            if not call.cancelled:
                self._send(id=request, result=result)
        finished.set()

    def _reassure(self, token: object, finished: threading.Event) -> None:
        """Progress keeps a client's own time-out from ending a wait for a person."""
        waited = 0.0
        while not finished.wait(PROGRESS_INTERVAL):
            waited += PROGRESS_INTERVAL
            params = {"progressToken": token, "progress": waited}
            self._send(method="notifications/progress", params=params)

    def _cancel(self, request: object) -> None:
        if isinstance(request, Id) and (running := self._calls.get(request)):
            running[0].cancel()

    def _fail(self, request: Id | None, code: int, text: str) -> None:
        self._send(id=request, error={"code": code, "message": text})

    def _send(self, **message: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        # A client that has gone has closed our input too, which ends the server.
        with self._writing, suppress(BrokenPipeError):
            self._output.write(line)
            self._output.flush()


def greeting(wanted: object) -> dict[str, object]:
    return {
        "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "culture", "version": __version__},
    }


def _listing() -> list[dict[str, object]]:
    return [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
        for tool in TOOLS
    ]


def text_result(text: str, failed: bool) -> dict[str, object]:
    return {"content": [{"type": "text", "text": text}], "isError": failed}
