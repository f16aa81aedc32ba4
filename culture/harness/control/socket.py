"""The agent's end of its control socket."""

import os
import socket
from collections.abc import Callable
from typing import Any

from twisted.application.service import Service
from twisted.internet import tcp, unix
from twisted.internet.defer import CancelledError, Deferred, maybeDeferred, succeed
from twisted.internet.error import CannotListenError
from twisted.internet.interfaces import IAddress
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.internet.task import LoopingCall
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.ipc import ControlError, lines
from culture.ipc.paths import own_socket_exists, socket_path
from culture.net.interfaces import IReactor
from culture.protocol.framing import EndlessLine, LineFramer

MAX_CALLERS = 64
WATCH_INTERVAL = 10.0

Handler = Callable[[str, dict[str, Any]], object]


class ControlSocket(Service):
    """Calls ``handler(command, arguments)``, which may be plain, async or return a Deferred."""

    _log = Logger()

    def __init__(self, reactor: IReactor, nick: str, handler: Handler) -> None:
        self._reactor = reactor
        self._nick = nick
        self._factory = _Callers(handler)
        self._port: _Port | None = None
        self._watch = LoopingCall(self._restore)
        self._watch.clock = reactor

    def startService(self) -> None:
        """Raises `ControlError` if the agent is running already, or the path cannot be used."""
        self._port = self._listen()
        self._watch.start(WATCH_INTERVAL, now=False)
        super().startService()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        port, self._port = self._port, None
        if port is None:
            return succeed(None)
        self._watch.stop()
        for caller in list(self._factory.callers):
            caller.dismiss(f"{self._nick} is stopping")
        return port.close()

    def _listen(self) -> "_Port":
        path = socket_path(self._nick)
        try:
            if own_socket_exists(path):
                if _is_live(path):
                    raise ControlError(
                        f"{self._nick} is already running (it listens on {path}). If that one is "
                        "of another Culture home, give one of the two servers another name"
                    )
                os.unlink(path)
            return _Port(path, self._factory, self._reactor)
        except (OSError, CannotListenError) as error:
            raise ControlError(f"cannot listen on {path}: {error}") from None

    def _restore(self) -> None:
        """systemd removes XDG_RUNTIME_DIR when its user logs out, and makes it again later."""
        old = self._port
        try:
            if old is not None and not old.is_at(socket_path(self._nick)):
                self._port = self._listen()
                old.close()
        except ControlError as error:
            self._log.warn("The control socket is gone: {error}", error=error)


class _Port(unix.Port):
    """
    A port that removes its file only if that is still its own.

    The port from `listenUNIX` removes whatever is at its path, even the socket that replaced it,
    and fails if nothing is. No setting changes that, so this class skips its `connectionLost`. See
    `test_a_socket_that_is_removed_comes_back`, in tests/harness/test_control.py.
    """

    def __init__(self, path: str, factory: Factory, reactor: IReactor) -> None:
        super().__init__(os.fsencode(path), factory, MAX_CALLERS, 0o600, reactor)
        self.startListening()
        self._path = path
        self._file = os.lstat(path)

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.lstat(path), self._file)
        except OSError:
            return False

    def close(self) -> Deferred[None]:
        if self.is_at(self._path):
            os.unlink(self._path)
        return self.stopListening() or succeed(None)

    def connectionLost(self, reason: Failure) -> None:
        tcp.Port.connectionLost(self, reason)


def _is_live(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            return False
        except BlockingIOError:
            pass  # Its backlog is full.
        return True


class _Caller(Protocol):
    """One command at a time. Hanging up cancels it."""

    _log = Logger()

    def __init__(self, handler: Handler, callers: set["_Caller"]) -> None:
        self._handler = handler
        self._callers = callers
        self._framer = LineFramer(lines.MAX_LINE_BYTES)
        self._working: Deferred[Any] | None = None

    def connectionMade(self) -> None:
        self._callers.add(self)
        if len(self._callers) > MAX_CALLERS:
            self.dismiss(f"the agent is busy with {MAX_CALLERS} other calls")

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._leave()

    def dataReceived(self, data: bytes) -> None:
        try:
            for line in self._framer.feed(data):
                if self in self._callers:
                    self._take(line)
        except EndlessLine:
            self.dismiss(lines.TOO_LARGE)

    def _take(self, line: bytes) -> None:
        if len(line) > lines.MAX_LINE_BYTES:
            self.dismiss(lines.TOO_LARGE)
            return
        if self._working is not None:
            self.dismiss("wait for each reply before sending the next command")
            return
        working: Deferred[Any] = maybeDeferred(self._run, line)
        self._working = working
        working.addCallback(lambda result: lines.encode({"ok": True, "result": result}))
        working.addErrback(self._explain).addCallback(self._reply)

    def dismiss(self, reason: str) -> None:
        assert self.transport is not None
        self.transport.write(_refusal(reason))
        self.transport.loseConnection()
        self._leave()

    def _leave(self) -> None:
        self._callers.discard(self)
        if self._working is not None:
            self._working.cancel()

    def _run(self, line: bytes) -> object:
        request = lines.decode(line)
        command, arguments = request.get("command"), request.get("arguments") or {}
        if not isinstance(command, str) or not isinstance(arguments, dict):
            raise ControlError('expected {"command": a string, "arguments": an object}')
        return self._handler(command, arguments)

    def _explain(self, failure: Failure) -> bytes:
        if failure.check(ControlError):
            return _refusal(failure.getErrorMessage())
        if failure.check(CancelledError):
            return _refusal("the command was cancelled")
        self._log.failure("A control command failed", failure)
        return _refusal("the command failed inside the agent: see its log")

    def _reply(self, line: bytes) -> None:
        self._working = None
        if self in self._callers and self.transport is not None:
            self.transport.write(line)


class _Callers(Factory):
    noisy = False

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self.callers: set[_Caller] = set()

    def buildProtocol(self, addr: IAddress | None) -> _Caller:
        return _Caller(self._handler, self.callers)


def _refusal(reason: str) -> bytes:
    return lines.encode({"ok": False, "error": reason[:10_000]})
