"""MESH: the state of the links, for people and for `culture link`."""

import json

from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.splitting import cut
from culture.server.core.features import Feature, verb
from culture.server.core.replies import Reply, pack
from culture.server.federation.mesh import Mesh
from culture.server.federation.peer import Peer

_REASON_BYTES = 160


class MeshVerb(Feature):
    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh

    @verb("MESH", "Show each peer's state and lag, and what is wrong with the links.")
    def mesh(self, message: Message, reply: Reply) -> None:
        for peer in self._mesh.peers.values():
            status = peer.status()
            reason = status.pop("reason")
            reply.line("MESH", "PEER", peer.name, text=json.dumps(status, separators=(",", ":")))
            if reason is not None:
                reply.line("MESH", "REASON", peer.name, text=cut(reason, _REASON_BYTES))
            for names in pack(peer.links, reply.room("MESH", "LINKS", peer.name)):
                reply.line("MESH", "LINKS", peer.name, text=" ".join(names))
            self._tell_of_channels(reply, peer)
        for problem in self._mesh.problems.values():
            reply.line("MESH", "PROBLEM", "*", text=problem)
        reply.line("MESH", "END", self._mesh.replica.name, text="End of MESH")

    def _tell_of_channels(self, reply: Reply, peer: Peer) -> None:
        for key in sorted(peer.channels.apart):
            channel = self._mesh.replica.network.channel_named(key)
            # That the peer has a private channel of this name is for those who run ours to know.
            if channel is not None and channel.is_run_by(reply.member):
                text = (
                    f"{channel.name} is another channel on {peer.name}, and one is private; "
                    f"to merge them, set +S {fold(peer.name)} here, and the like there"
                )
                reply.line("MESH", "PROBLEM", "*", text=text)
