"""Telling the sender of a direct message that it waits for a server that is away."""

from culture.server.core.events import Event
from culture.server.core.members import Member
from culture.server.core.replies import Reply
from culture.server.federation.mesh import Mesh
from culture.server.federation.names import home_of
from culture.server.federation.peer import Peer

_MAX_WATCHED = 1000


class WaitingNotices:
    def __init__(self, server: str, mesh: Mesh) -> None:
        self._server = server
        self._mesh = mesh
        # The last message of each conversation, in case the link is dead and we do not know yet.
        self._latest: dict[tuple[str, str, str], int] = {}
        mesh.replica.log.listen(["PRIVMSG"], self._sent)
        mesh.on_loss.append(self._lost)

    def _sent(self, event: Event) -> None:
        if event.recipient is None or not (peer := self._mesh.peers.get(home_of(event.recipient))):
            return
        if not peer.up:
            self._tell(event.author, event.target, peer)
            return
        conversation = peer.name, event.author, event.target
        self._latest.pop(conversation, None)
        self._latest[conversation] = event.position
        if len(self._latest) > _MAX_WATCHED:
            del self._latest[next(iter(self._latest))]

    def _lost(self, peer: Peer) -> None:
        for conversation in [each for each in self._latest if each[0] == peer.name]:
            if self._latest.pop(conversation) > peer.feed.acknowledged:
                self._tell(*conversation[1:], peer)

    def _tell(self, author: str, nick: str, peer: Peer) -> None:
        sender: Member | None = self._mesh.replica.network.members.get(author)
        text = f"{peer.name} is away. Your message to {nick} is kept until it is back."
        for session in sender.sessions if sender else ():
            Reply(self._server, session).line("NOTICE", session.nick, text=text)
