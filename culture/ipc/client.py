"""A blocking call to a running agent."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from contextlib import suppress

from culture.ipc import SESSION_VARIABLE, ControlError, NotRunning, lines
from culture.ipc.paths import own_socket_exists, socket_path

TYPE_CHECKING = False  # Importing typing would slow every tool call.
if TYPE_CHECKING:
    from typing import Any

DEFAULT_TIMEOUT = 30.0


def call(
    nick: str,
    command: str,
    arguments: Mapping[str, object] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Any:
    """The command's result. Raises `NotRunning`, or `ControlError` with the reason."""
    return Call(nick, command, arguments, timeout).result()


class Call:
    """A call that another thread may cancel."""

    def __init__(
        self, nick: str, command: str, arguments: Mapping[str, object] | None, timeout: float | None
    ) -> None:
        self._nick = nick
        session = {"session": token} if (token := os.environ.get(SESSION_VARIABLE)) else {}
        self._request = {"command": command, "arguments": {**(arguments or {}), **session}}
        self._timeout = timeout
        self._socket = socket.socket(socket.AF_UNIX)
        self.cancelled = False

    def result(self) -> Any:
        with self._socket:
            line = self._exchange(lines.encode(self._request))
        if not line.endswith(b"\n"):
            raise ControlError(f"{self._nick} stopped before it answered")
        reply = lines.decode(line)
        if not reply.get("ok"):
            raise ControlError(str(reply.get("error")))
        return reply.get("result")

    def cancel(self) -> None:
        """Hang up, which makes the agent give the command up."""
        self.cancelled = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _exchange(self, request: bytes) -> bytes:
        path = socket_path(self._nick)
        own_socket_exists(path)
        self._socket.settimeout(self._timeout)
        try:
            self._socket.connect(path)
            if self.cancelled:
                raise ControlError("cancelled")
            self._socket.sendall(request)
            with self._socket.makefile("rb") as replies:
                return replies.readline(lines.MAX_LINE_BYTES)
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunning(f"{self._nick} is not running (nothing listens on {path})") from None
        except TimeoutError:
            raise ControlError(
                f"{self._nick} did not answer in {self._timeout:g} seconds"
            ) from None
        except OSError as error:
            raise ControlError(f"cannot reach {self._nick} on {path}: {error.strerror}") from None
