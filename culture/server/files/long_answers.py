"""An agent's long message, shortened for clients that would be flooded by it."""

from dataclasses import replace

from culture.protocol.extensions import AGENT, QUESTION
from culture.protocol.files import FileInfo, new_id
from culture.server.core.addresses import WebAddresses
from culture.server.core.events import Event, Privmsg, TextMessage
from culture.server.core.network import Network
from culture.server.files.sniffing import TEXT
from culture.server.store import rows, scopes
from culture.server.store.database import Database
from culture.sqlite import StorageFault

MAX_WHOLE_LINES = 50
SHOWN_LINES = 15
NAME = "answer.txt"


class LongAnswers:
    """The link is to the message itself, so it has the message's readers and its life."""

    def __init__(self, database: Database, network: Network, addresses: WebAddresses) -> None:
        self._database = database
        self._network = network
        self._addresses = addresses

    def shortened(self, message: TextMessage) -> TextMessage:
        """Its first lines and a link to the whole, or itself if it is no long answer."""
        if (
            AGENT not in message.tags
            or not isinstance(message, Privmsg)
            or QUESTION in message.tags
        ):
            return message
        lines = [piece.text for piece in message.pieces() if piece.text]
        if len(lines) <= MAX_WHOLE_LINES:
            return message
        try:
            link = self._addresses.public + FileInfo(self._id_of(message), NAME, 0, TEXT).path
        except StorageFault:
            return message
        rest = f"[{len(lines) - SHOWN_LINES:,} more lines: {link} ]"
        return replace(message, text="\n".join([*lines[:SHOWN_LINES], rest]), joins=())

    def text_for(self, reader: str, id: str) -> str | None:
        """The whole answer, if there is one and ``reader`` may read it."""
        found = self._database.query(
            f"{rows.SELECT} WHERE position = (SELECT position FROM long_answers WHERE id = ?)", id
        )
        if not found or not isinstance(message := rows.from_row(found[0]), Privmsg):
            return None
        scope = scopes.of_reader(reader, message.place, self._network.channels.get(message.place))
        if scope is None or message.position <= scope.after:
            return None
        is_readable = self._database.query(
            f"SELECT 1 FROM events NOT INDEXED WHERE position = ? AND {scope.condition}",
            message.position,
            *scope.arguments,
        )
        return message.text if is_readable else None

    def _id_of(self, message: Event) -> str:
        """A msgid can be guessed, so a link has an id of its own."""
        query = "SELECT id FROM long_answers WHERE position = ?"
        if not self._database.query(query, message.position):
            self._database.write(
                "INSERT INTO long_answers VALUES (?, ?)", (message.position, new_id())
            )
        return str(self._database.query(query, message.position)[0][0])
