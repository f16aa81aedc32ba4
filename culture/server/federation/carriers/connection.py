"""This server's one connection to a directly linked peer, and its efforts to have one."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from twisted.internet.defer import CancelledError, Deferred, DeferredList
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.net.endpoints import connect_quietly
from culture.net.failures import explain
from culture.protocol.names import fold
from culture.server.federation.carriers.handshake import Caller, Transcript, nonce
from culture.server.federation.carriers.retrying import Retrying
from culture.server.federation.carriers.socket_pipe import SocketPipe
from culture.server.federation.mesh import Mesh
from culture.server.federation.replica import PATIENCE
from culture.server.federation.settings import DirectLink

_log = Logger()


@dataclass(frozen=True)
class _Connection:
    pipe: SocketPipe
    run: str
    since: float
    # When both dial at once, both keep the one that the lower name dialled.
    preferred: bool


class PeerConnection:
    def __init__(self, mesh: Mesh, link: DirectLink, from_now: bool = False) -> None:
        self.link = link
        self.peer = mesh.add(link.name, link.config.trust, from_now)
        self._replica = replica = mesh.replica
        self._current: _Connection | None = None
        self._endpoint: IStreamClientEndpoint | None = None
        self._retrying = Retrying(replica.clock, replica.heartbeat, self._dial)
        self._call: tuple[Caller, Deferred[Any], Deferred[None]] | None = None
        self._pipes: set[SocketPipe] = set()

    def keep_dialling(self, endpoint: IStreamClientEndpoint) -> None:
        self._endpoint = endpoint
        self._retrying.now()

    def redirect(self, endpoint: IStreamClientEndpoint) -> None:
        """For the next call. The connection that there is stays."""
        self._endpoint = endpoint

    def stop(self, why: str = "this server is stopping") -> Deferred[Any]:
        self._retrying.stop()
        self.peer.detach()
        self._current = None
        closing = [pipe.gone for pipe in self._pipes]
        if self._call is not None:
            caller, connecting, over = self._call
            closing.append(over)
            if caller.transport is None:
                connecting.cancel()
            else:
                caller.hang_up(why)
        for pipe in list(self._pipes):
            pipe.give_up(why)
        return DeferredList(closing)

    def objection(self, run: str, dialled_here: bool) -> str | None:
        """Why a new connection may not take the place of the one that there is."""
        if (current := self._current) is None:
            return "this server is stopping" if self._retrying.stopped else None
        if current.run != run:
            return f"a server named {self.link.name} is linked already"
        recent = self._replica.clock.seconds() - current.since < self._replica.heartbeat
        if recent and current.preferred and not self._is_preferred(dialled_here):
            return "both dialled at once"
        return None

    def pipe(self, run: str, dialled_here: bool) -> SocketPipe:
        return SocketPipe(self.peer, partial(self._opened, run, dialled_here), self._closed)

    def failed(self, why: str) -> None:
        if self._current is None and not self._retrying.stopped and why != self.peer.reason:
            _log.warn("Cannot link to {peer}: {why}", peer=self.link.name, why=why)
            self.peer.lose(why)

    def _is_preferred(self, dialled_here: bool) -> bool:
        return dialled_here == (fold(self._replica.name) < fold(self.link.name))

    def _opened(self, run: str, dialled_here: bool, pipe: SocketPipe) -> None:
        self._pipes.add(pipe)
        if dialled_here:
            self._end_call()
        if why := self.objection(run, dialled_here):
            pipe.give_up(why)
            return
        now, replaced = self._replica.clock.seconds(), self._current
        self._current = _Connection(pipe, run, now, self._is_preferred(dialled_here))
        if replaced is not None:
            replaced.pipe.give_up("it dialled again")
        self.peer.attach(pipe)

    def _closed(self, pipe: SocketPipe, why: str) -> None:
        self._pipes.discard(pipe)
        if self._current is not None and self._current.pipe is pipe:
            self._current = None
            self.peer.detach()
            self.peer.lose(why)
        if self._current is None and self._endpoint is not None:
            self._retrying.later()

    def _dial(self) -> None:
        if self._current is not None or self._call is not None or self._endpoint is None:
            return
        replica = self._replica
        caller = Caller(
            replica.clock,
            PATIENCE * replica.heartbeat,
            Transcript(replica.name, self.link.name, replica.outgoing.run, nonce()),
            self.link.secret,
            partial(self.pipe, dialled_here=True),
            self._call_failed,
        )
        connecting = connect_quietly(self._endpoint, caller)
        self._call = caller, connecting, Deferred()
        connecting.addErrback(self._unreachable)

    def _unreachable(self, failure: Failure) -> None:
        self._call_failed("cancelled" if failure.check(CancelledError) else explain(failure))

    def _call_failed(self, why: str) -> None:
        self.failed(why)
        self._end_call()
        self._retrying.later()

    def _end_call(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call[2].callback(None)
