"""The direct carrier: one connection to each peer, dialled from either side, on the IRC port."""

from typing import Any

from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.endpoints import HostnameEndpoint, wrapClientTLS
from twisted.internet.interfaces import IStreamClientEndpoint

from culture.net.endpoints import CONNECT_TIMEOUT
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.server.core.features import Feature, verb
from culture.server.core.members import Session
from culture.server.core.replies import Reply
from culture.server.core.secrets import same_secret
from culture.server.federation.handshake import VERB, VERSION, Transcript, nonce
from culture.server.federation.line import Line
from culture.server.federation.mesh import Mesh
from culture.server.federation.settings import DirectLink
from culture.server.store.logins import LoginFailed, Throttle


def _endpoint_for(reactor: Any, link: DirectLink) -> IStreamClientEndpoint:
    endpoint = HostnameEndpoint(reactor, link.config.host or "", link.config.port, CONNECT_TIMEOUT)
    return wrapClientTLS(link.tls, endpoint) if link.tls else endpoint


class DirectLinks(Feature):
    def __init__(self, reactor: Any, mesh: Mesh, links: list[DirectLink]) -> None:
        self.lines = {fold(link.name): Line(mesh, link) for link in links}
        self._reactor = reactor
        self._replica = mesh.replica
        self._throttle = Throttle(reactor)
        self._challenged: dict[Session, Transcript] = {}

    def start(self) -> None:
        for line in self.lines.values():
            if line.link.config.host is not None:
                line.keep_dialling(_endpoint_for(self._reactor, line.link))

    def stop(self) -> Deferred[Any]:
        return DeferredList([line.stop() for line in self.lines.values()])

    def ended(self, session: Session, reason: str) -> None:
        self._challenged.pop(session, None)

    @verb(f"{VERB} HELLO|PROOF ...", "Link as another server.", needs=2, early=True)
    def server(self, message: Message, reply: Reply) -> None:
        session, replica = reply.session, self._replica
        challenged = self._challenged.pop(session, None)
        match message.params:
            case ("HELLO", version, *_) if version != VERSION:
                session.link.close(f"This server links with version {VERSION} of the protocol")
            case ("HELLO", _, dialler, listener, run, theirs) if session.member is None:
                if fold(listener) != fold(replica.name):
                    session.link.close(f"This server is named {replica.name}")
                    return
                said = Transcript(dialler, listener, run, theirs, replica.outgoing.run, nonce())
                self._challenged[session] = said
                reply.line(VERB, "CHALLENGE", said.listener_run, said.listener_nonce)
            case ("PROOF", proof) if challenged is not None and session.member is None:
                try:
                    self._accept(reply, challenged, proof)
                except LoginFailed as failure:
                    session.link.close(str(failure))
            case _:
                session.link.close("That is not how a server links")

    def _accept(self, reply: Reply, said: Transcript, proof: str) -> None:
        session, line = reply.session, self.lines.get(fold(said.dialler))
        self._throttle.check(session, said.dialler)
        if line is None or not same_secret(proof, said.proof(line.link.secret, "dialler")):
            self._throttle.count(session, said.dialler)
            if line is not None:
                line.failed(f"{session.host} dialled in its name with the wrong secret")
            raise LoginFailed("There is no link of that name with that secret")
        if not (session.secure or session.loopback or line.link.config.allow_plaintext):
            line.failed("it dialled without TLS")
            raise LoginFailed("A link needs TLS beyond loopback")
        if why := line.objection(said.dialler_run, dialled_here=False):
            raise LoginFailed(why)
        reply.line(VERB, "WELCOME", said.proof(line.link.secret, "listener"))
        session.link.hand_over(line.pipe(said.dialler_run, dialled_here=False))
