"""Telling the sender of a direct message that it waits for a server that is away."""

from contextlib import suppress
from dataclasses import replace

from culture.server.actions.remarks import remark
from culture.server.core.events import Event, Privmsg
from culture.server.federation.mesh import Mesh
from culture.server.federation.peer import Peer
from culture.server.federation.wire.names import home_of
from culture.server.store.work.agents import Roster
from culture.sqlite import StorageFault

_MAX_WATCHED = 1000


class WaitingNotices:
    """For messages to people and bots. `Absence` tells of those to agents."""

    def __init__(self, server: str, mesh: Mesh, roster: Roster) -> None:
        self._server = server
        self._mesh = mesh
        self._roster = roster
        # The last message of each conversation, in case the link is dead and we do not know yet.
        self._latest: dict[tuple[str, str, str], Event] = {}
        mesh.replica.log.listen(Privmsg, self._sent)
        mesh.on_loss.append(self._lost)

    def _sent(self, event: Privmsg) -> None:
        if event.recipient is None or not (peer := self._mesh.peers.get(home_of(event.recipient))):
            return
        if not peer.up:
            self._tell(event, peer)
            return
        conversation = peer.name, event.author, event.target
        self._latest.pop(conversation, None)
        self._latest[conversation] = replace(event, text="", joins=())
        if len(self._latest) > _MAX_WATCHED:
            del self._latest[next(iter(self._latest))]

    def _lost(self, peer: Peer) -> None:
        for conversation in [each for each in self._latest if each[0] == peer.name]:
            if (event := self._latest.pop(conversation)).position > peer.feed.acknowledged:
                self._tell(event, peer)

    def _tell(self, event: Event, peer: Peer) -> None:
        sender = self._mesh.replica.network.members.get(event.author)
        text = f"{peer.name} is away. Your message to {event.target} is kept until it is back."
        with suppress(StorageFault):
            if sender is not None and not self._roster.find(event.recipient or ""):
                remark(self._server, sender, event, text)
