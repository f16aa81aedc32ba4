"""Redactions that came before their message, which is on its way from a third server."""

from culture.server.core.events import Event, MessageRedacted
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records

_MAX_WAITING = 1000


class EarlyRedactions:
    def __init__(self, database: Database) -> None:
        self._records = Records(database, "mesh")
        self._places: dict[str, str] = self._records.get(SERVER, "redactions", {})

    def add(self, redaction: MessageRedacted) -> None:
        places = {**self._places, redaction.message: redaction.place}
        self._places = dict(list(places.items())[-_MAX_WAITING:])
        self._records.put(SERVER, "redactions", self._places)

    def covers(self, message: Event) -> bool:
        return message.msgid in self._places and self._places[message.msgid] == message.place
