"""The direct carrier: one connection to each peer, dialled from either side, on the IRC port."""

from typing import Any

from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.endpoints import HostnameEndpoint, wrapClientTLS
from twisted.internet.interfaces import IStreamClientEndpoint

from culture.net.endpoints import CONNECT_TIMEOUT
from culture.net.interfaces import IReactor
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.server.core.features import Feature, verb
from culture.server.core.members import Session
from culture.server.core.replies import Reply
from culture.server.core.secrets import same_secret
from culture.server.federation.carriers.connection import PeerConnection
from culture.server.federation.carriers.handshake import VERB, VERSION, Transcript, nonce
from culture.server.federation.mesh import Mesh, Unlinkable
from culture.server.federation.settings import DirectLink
from culture.server.federation.wire.frames import MAX_PEERS
from culture.server.federation.wire.names import clash
from culture.server.store.logins import LoginFailed, Throttle


def _endpoint_for(reactor: IReactor, link: DirectLink) -> IStreamClientEndpoint:
    endpoint = HostnameEndpoint(reactor, link.config.host or "", link.config.port, CONNECT_TIMEOUT)
    return wrapClientTLS(link.tls, endpoint) if link.tls else endpoint


class DirectLinks(Feature):
    def __init__(self, reactor: IReactor, mesh: Mesh, links: list[DirectLink]) -> None:
        self.lines = {fold(link.name): PeerConnection(mesh, link) for link in links}
        self._reactor = reactor
        self._mesh = mesh
        self._replica = mesh.replica
        self._closing: set[Deferred[Any]] = set()
        self._throttle = Throttle(reactor)
        self._challenged: dict[Session, Transcript] = {}

    def start(self) -> None:
        for line in self.lines.values():
            if line.link.config.host is not None:
                line.keep_dialling(_endpoint_for(self._reactor, line.link))

    def stop(self) -> Deferred[Any]:
        return DeferredList([*self._closing, *(line.stop() for line in self.lines.values())])

    def check(self, links: list[DirectLink]) -> None:
        """Raises `Unlinkable` if one of them cannot be had beside the peers on NATS."""
        others = [peer.name for key, peer in self._mesh.peers.items() if key not in self.lines]
        if len(others) + len(links) > MAX_PEERS:
            raise Unlinkable(f"a server has {MAX_PEERS} peers at most")
        for link in links:
            if clash(link.name, others):
                raise Unlinkable(f"the link to {link.name} replaces a peer on NATS; restart for it")

    def take_up(self, links: list[DirectLink]) -> list[str]:
        """
        Have just these links, which have passed `check`. Returns the names of those that changed.

        After a `StorageFault`, a second call does the rest.
        """
        wanted = {fold(link.name): link for link in links}
        changed = {}
        self._replica.log.flush()
        for key, line in list(self.lines.items()):
            if line.link != wanted.get(key):
                changed[key] = line.link.name
                self._close(key, "its link was changed" if key in wanted else "it was unlinked")
        for key, link in wanted.items():
            if key in self.lines:  # The files of certificates may have changed.
                if link.config.host is not None:
                    self.lines[key].redirect(_endpoint_for(self._reactor, link))
                continue
            self._mesh.activate()
            changed[key], self.lines[key] = (
                link.name,
                PeerConnection(self._mesh, link, from_now=True),
            )
            if link.config.host is not None:
                self.lines[key].keep_dialling(_endpoint_for(self._reactor, link))
        self._mesh.forget_former_peers()
        return list(changed.values())

    def _close(self, key: str, why: str) -> None:
        line = self.lines.pop(key)
        closing = line.stop(why)
        self._closing.add(closing)
        closing.addCallback(lambda _: self._closing.discard(closing))
        self._mesh.remove(line.peer, why)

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
