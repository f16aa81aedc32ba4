"""
A TCP port whose connections write at the end of a reactor turn, without asking first.

Twisted's own ask the poller whether a socket has room, and withdraw the question after each write.
A socket nearly always has, and the asking costs more than the sending.

No public interface changes that, so this module subclasses `tcp.Port` and `tcp.Server`. It is kept
for `python -m tests.bench rooms fanout paced`: with `listenTCP` in its place, each delivery takes
about a fifth more CPU. tests/server/test_eager_port.py checks what it assumes of those two classes.
"""

from collections.abc import Callable

from twisted.internet import tcp
from twisted.internet.interfaces import IProtocolFactory
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.net.interfaces import IReactor


class _EagerTransport(tcp.Server):
    server: "EagerPort"
    _wants_to_write = False
    _fault: Failure | None = None

    def startWriting(self) -> None:
        self._wants_to_write = True
        self.server.write_soon(self)

    def stopWriting(self) -> None:
        self._wants_to_write = False
        super().stopWriting()

    def write_now(self) -> None:
        """What the socket will not take, and every way of closing, is left to the reactor."""
        if self._wants_to_write and not self.disconnecting and (fault := self.doWrite()):
            self._fault = Failure(fault)
        if self._wants_to_write:
            super().startWriting()

    def connectionLost(self, reason: Failure) -> None:
        # The system reports a reset once. If a write was told, the next read sees a clean end.
        super().connectionLost(self._fault or reason)


class EagerPort(tcp.Port):
    reactor: IReactor
    transport = _EagerTransport
    _log = Logger()

    def __init__(
        self,
        reactor: IReactor,
        host: str,
        port: int,
        factory: IProtocolFactory,
        backlog: int,
        last_call: Callable[[], None] = lambda: None,
    ) -> None:
        """
        What ``last_call`` writes joins the writes that are about to be sent.

        That makes for fewer and larger writes, which shows in the benchmark `fanout`.
        """
        super().__init__(port, factory, backlog, host, reactor)
        self._last_call = last_call
        self._due: dict[_EagerTransport, None] = {}

    def write_soon(self, transport: _EagerTransport) -> None:
        if not self._due:
            self.reactor.callLater(0, self._write_all)
        self._due[transport] = None

    def _write_all(self) -> None:
        with self._log.failuresHandled("Before writing to clients"):
            self._last_call()
        due, self._due = self._due, {}
        for transport in due:
            try:
                transport.write_now()
            except Exception:
                self._log.failure("While writing to a client")
                transport.abortConnection()
