"""Channels' settings, kept in step with the log."""

from dataclasses import asdict
from typing import Any

from culture.protocol.names import fold
from culture.server.core.channels import Seat, Settings
from culture.server.core.events import Event
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records, forget


class StoredChannels:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._records = Records(database, "channels")

    def load(self) -> list[Settings]:
        return [_settings(record) for record in self._records.all(SERVER).values()]

    def project(self, event: Event) -> None:
        key = fold(event.target)
        if event.data.get("takeover"):
            forget(self._database, key)
        stored = self._records.get(SERVER, key)
        settings = Settings.before(event, _settings(stored) if stored else None)
        settings.apply(event)
        record = None if settings.blank else asdict(settings)
        if record != stored:
            self._records.put(SERVER, key, record)


def _settings(record: dict[str, Any]) -> Settings:
    regulars = {identity: Seat(**seat) for identity, seat in record["regulars"].items()}
    modes = dict(record["modes"])
    lists = {mode: dict(masks) for mode, masks in record["lists"].items()}
    return Settings(**{**record, "regulars": regulars, "modes": modes, "lists": lists})
