"""REDACT: taking a message out of history."""

from types import MappingProxyType

from culture.protocol.extensions import REDACTION
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.numerics import UNKNOWN_MSGID
from culture.protocol.splitting import cut
from culture.server.core.events import Chat, MessageRedacted, direct_place
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import MAX_SHORT_TEXT_BYTES
from culture.server.core.replies import Fail, Reply
from culture.server.store import rows
from culture.server.store.database import Database
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.search import SearchIndex


class Redaction(Feature):
    capabilities = MappingProxyType({REDACTION: ""})

    def __init__(self, database: Database, directory: Directory, log: EventLog) -> None:
        self._database = database
        self._index = SearchIndex(database)
        self._directory = directory
        self._log = log
        log.project(MessageRedacted, self._erase)

    @verb("REDACT <target> <msgid> [:<reason>]", "Take a message out of history.", needs=2)
    def redact(self, message: Message, reply: Reply) -> None:
        member = reply.member
        target, msgid = message.params[:2]
        channel = member.channels.get(fold(target))
        party = None if channel else self._directory.find(target)
        if channel is not None:
            name, place = channel.name, channel.key
        elif party is not None:
            name, place = party.nick, direct_place(member.identity, party.identity)
        else:
            raise Fail("REDACT", "INVALID_TARGET", target, text="You have no messages there")
        original = self._log.find(msgid)
        if not isinstance(original, Chat) or original.place != place:
            raise Fail("REDACT", UNKNOWN_MSGID, target, msgid, text="There is no such message")
        if original.author != member.identity and not (channel and channel.is_run_by(member)):
            raise Fail("REDACT", "REDACT_FORBIDDEN", target, msgid, text="It is not your message")
        reason = cut(param(message, 2), MAX_SHORT_TEXT_BYTES) or None
        recipient = party.identity if party else None
        event = member.event(
            MessageRedacted, name, message=msgid, reason=reason, recipient=recipient
        )
        self._log.commit(event, reply)

    def _erase(self, redaction: MessageRedacted) -> None:
        """The row stays, so that its msgid still marks a place and its key is still known."""
        original = self._log.find(redaction.message)
        if isinstance(original, Chat) and original.place == redaction.place:
            self._index.remove(original.position, original.position)
            self._database.write(
                "UPDATE events SET kind = 'REDACTED', place = NULL, text = NULL, tags = NULL, "
                "data = ? WHERE position = ?",
                (rows.readers_column(original), original.position),
            )
