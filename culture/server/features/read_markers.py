"""MARKREAD: how far a member has read, shared between their clients."""

from types import MappingProxyType

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.message import Message
from culture.protocol.names import fold, is_channel, is_nick
from culture.protocol.times import format_time, parse_time
from culture.server.core.features import Feature, verb
from culture.server.core.members import Channel
from culture.server.core.replies import Fail, Reply
from culture.server.store.database import Database
from culture.server.store.records import Records

MAX_MARKERS = 2000
_CAP = "draft/read-marker"


class Markers:
    """One collection of times, each of which only moves on."""

    def __init__(self, clock: IReactorTime, database: Database, collection: str) -> None:
        self._clock = clock
        self._markers = Records(database, collection)

    def get(self, identity: str, key: str) -> str:
        return str(self._markers.get(identity, key, ""))

    def starting(self, identity: str, prefix: str) -> dict[str, str]:
        """Those whose key starts with ``prefix``, by the rest of it."""
        markers = self._markers.all(identity).items()
        return {key.removeprefix(prefix): at for key, at in markers if key.startswith(prefix)}

    def advance(self, command: str, identity: str, key: str, reference: str) -> bool:
        kind, _, value = reference.partition("=")
        try:
            moment = format_time(parse_time(value if kind == "timestamp" else ""))
        except ValueError:
            raise Fail(command, "INVALID_PARAMS", text="Expected timestamp=<time>") from None
        earlier = self._markers.get(identity, key, "")
        # A marker that a wrong clock put in the future would hide all that is said until then.
        if moment == earlier or moment < earlier <= format_time(wall_time(self._clock)):
            return False
        if not earlier:
            self._markers.make_room(identity, MAX_MARKERS)
        self._markers.put(identity, key, moment)
        return True


class ReadMarkers(Feature):
    capabilities = MappingProxyType({_CAP: ""})

    def __init__(self, clock: IReactorTime, database: Database) -> None:
        self._markers = Markers(clock, database, "read")

    @verb("MARKREAD <target> [timestamp=<time>]", "Show or move on how far you have read.")
    def markread(self, message: Message, reply: Reply) -> None:
        if not message.params:
            raise Fail("MARKREAD", "NEED_MORE_PARAMS", text="Name a channel or a nick")
        target, member = message.params[0], reply.member
        if not (is_channel(target) or is_nick(target)):
            raise Fail("MARKREAD", "INVALID_PARAMS", target, text="Name a channel or a nick")
        if len(message.params) > 1 and self._markers.advance(
            "MARKREAD", member.identity, fold(target), message.params[1]
        ):
            for session in member.sessions:
                if session is not reply.session and _CAP in session.caps:
                    self._show(reply.to(session), target)
        self._show(reply, target)

    def joined(self, reply: Reply, channel: Channel) -> None:
        if _CAP in reply.session.caps:
            self._show(reply, channel.name)

    def _show(self, reply: Reply, target: str) -> None:
        moment = self._markers.get(reply.member.identity, fold(target))
        reply.line("MARKREAD", target, f"timestamp={moment}" if moment else "*")
