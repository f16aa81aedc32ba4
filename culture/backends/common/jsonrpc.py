"""JSON-RPC in both directions, one message to a line."""

import itertools
import json
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.backends.common.text import as_json, whole_characters
from culture.contracts.interfaces import BackendError
from culture.protocol.nesting import depth_of

Json = dict[str, Any]
Listener = Callable[[Json], None]
Responder = Callable[[Json], Coroutine[Deferred[Any], Any, Json]]

MAX_FRAME_BYTES = 32 * 2**20
MAX_DEPTH = 200
MAX_OPEN_REQUESTS = 256
# A first start on a busy machine can take over a minute.
TIMEOUT_SECONDS = 120.0
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603

_TOO_DEEP = f"sent a message nested more than {MAX_DEPTH} deep"
_log = Logger()


class RpcError(BackendError):
    """The peer answered with an error."""

    def __init__(self, error: object) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        words = str(fields.get("message"))
        # The cause is often in the data alone, under the message "Internal error".
        if data := fields.get("data"):
            words += f" {as_json(data)}"
        super().__init__(whole_characters(words))
        self.code = fields.get("code")


class RpcTimeout(BackendError):
    """The peer did not answer in time."""


class FrameTooLarge(Exception):
    """The connection is of no further use: the lost line may be an answer that is waited for."""


class JsonRpc:
    """
    One end of a connection. ``listeners`` take notifications, ``responders`` requests.

    With no ``clock``, no request times out.
    """

    def __init__(self, clock: IReactorTime | None, write: Callable[[bytes], None]) -> None:
        self.listeners: dict[str, Listener] = {}
        self.responders: dict[str, Responder] = {}
        self._clock = clock
        self._write = write
        self._buffer = bytearray()
        self._ids = itertools.count(1)
        self._asked: dict[int, Deferred[Json]] = {}
        self._answering: dict[int | str, Deferred[Json]] = {}
        self._closed: Exception | None = None

    async def request(
        self, method: str, params: Mapping[str, object], timeout: float | None = TIMEOUT_SECONDS
    ) -> Json:
        if self._closed is not None:
            raise self._closed
        request_id = next(self._ids)
        answer = self._asked[request_id] = Deferred()
        if timeout is not None and self._clock is not None:
            answer.addTimeout(timeout, self._clock, lambda *_: _time_out(method, timeout))
        self._send({"id": request_id, "method": method, "params": params})
        try:
            return await answer
        finally:
            self._asked.pop(request_id, None)

    def notify(self, method: str, params: Mapping[str, object]) -> None:
        self._send({"method": method, "params": params})

    def cancel_responders(self) -> None:
        """Cancel the work on every request of the peer's that is still open."""
        for answer in list(self._answering.values()):
            answer.cancel()

    def close(self, reason: Exception) -> None:
        """Fail our requests, open and future, with ``reason``."""
        if self._closed is None:
            self._closed = reason
            self._buffer.clear()
            self.cancel_responders()
            while self._asked:
                self._asked.popitem()[1].errback(reason)

    def receive(self, data: bytes) -> None:
        for piece in data.splitlines(keepends=True):
            if self._closed is not None:
                return
            self._buffer += piece
            if len(self._buffer) > MAX_FRAME_BYTES:
                self._buffer.clear()
                raise FrameTooLarge(f"sent a message of over {MAX_FRAME_BYTES // 2**20} MiB")
            if piece.endswith(b"\n"):
                line = self._buffer.decode(errors="replace")
                self._buffer.clear()
                self._receive_line(line)

    def _receive_line(self, line: str) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            if isinstance(error, RecursionError) and line.startswith("{"):
                raise FrameTooLarge(_TOO_DEEP) from None
            return  # Programs print banners and warnings among their messages.
        if not isinstance(message, dict) or not isinstance(message.get("id"), int | str | None):
            return
        if depth_of(message) > MAX_DEPTH:
            raise FrameTooLarge(_TOO_DEEP)
        message_id, method = message.get("id"), message.get("method")
        params = _as_object(message.get("params"))
        # Each end numbers its own requests, so only the method tells a request from an answer.
        if not isinstance(method, str):
            self._receive_answer(message)
        elif message_id is not None:
            self._respond(message_id, method, params)
        elif method in self.listeners:
            with _log.failuresHandled("Could not read a {method} notification", method=method):
                self.listeners[method](params)

    def _receive_answer(self, message: Json) -> None:
        if message.keys() & {"result", "error"} and message.get("id") in self._asked:
            answer = self._asked.pop(message["id"])
            if message.get("error") is not None:
                answer.errback(RpcError(message["error"]))
            else:
                answer.callback(_as_object(message.get("result")))

    def _respond(self, request_id: int | str, method: str, params: Json) -> None:
        def refuse(code: int, words: str) -> None:
            self._send({"id": request_id, "error": {"code": code, "message": words}})

        def finish(result: Json | Failure) -> None:
            del self._answering[request_id]
            if not isinstance(result, Failure):
                self._send({"id": request_id, "result": result})
                return
            if not result.check(CancelledError):
                _log.failure("Could not answer a {method} request", result, method=method)
            refuse(INTERNAL_ERROR, f"{method} was not completed")

        if method not in self.responders:
            refuse(METHOD_NOT_FOUND, f"{method} is not supported")
        elif request_id in self._answering or len(self._answering) >= MAX_OPEN_REQUESTS:
            refuse(INTERNAL_ERROR, "too many requests are open")
        else:
            answer = Deferred.fromCoroutine(self.responders[method](params))
            self._answering[request_id] = answer
            answer.addBoth(finish)

    def _send(self, message: Json) -> None:
        if self._closed is None:
            line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False)
            self._write(line.encode(errors="replace") + b"\n")


def _as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _time_out(method: str, seconds: float) -> Json:
    raise RpcTimeout(f"no answer to {method} in {seconds:g} seconds")
