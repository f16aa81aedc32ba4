"""Channels' settings, kept in step with the log."""

from dataclasses import asdict, replace
from typing import Any

from culture.protocol.names import fold
from culture.server.core.channels import Seat, Settings
from culture.server.core.events import ChannelEvent, Event, is_takeover, leaver, mode_changes
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records, forget


class StoredChannels:
    """Each seat is a record of its own, so that an event reads and writes only those it names."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._records = Records(database, "channels")
        self._seats = Records(database, "seats")

    def load(self) -> list[Settings]:
        return [
            replace(_settings(record), regulars=_regulars(self._seats.all(key)))
            for key, record in self._records.all(SERVER).items()
        ]

    def project(self, event: ChannelEvent) -> None:
        key = fold(event.target)
        if is_takeover(event):
            forget(self._database, key)
        stored = self._records.get(SERVER, key)
        seats = {identity: self._seats.get(key, identity) for identity in _named_by(event)}
        settings = Settings.before(event, _settings(stored) if stored else None)
        settings.regulars = _regulars(seats)
        settings.apply(event)
        for identity, before in seats.items():
            seat = settings.regulars.get(identity)
            if (after := asdict(seat) if seat else None) != before:
                self._seats.put(key, identity, after)
        record = None if settings.blank and not self._seats.has_any(key) else _record(settings)
        if record != stored:
            self._records.put(SERVER, key, record)


def _named_by(event: Event) -> set[str]:
    """The identities whose seats ``event`` may change."""
    return {event.author, leaver(event), *(change.identity for change in mode_changes(event))}


def _regulars(seats: dict[str, Any]) -> dict[str, Seat]:
    return {identity: Seat(**seat) for identity, seat in seats.items() if seat}


def _record(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name != "regulars"}


def _settings(record: dict[str, Any]) -> Settings:
    lists = {mode: dict(masks) for mode, masks in record["lists"].items()}
    return Settings(**{**record, "modes": dict(record["modes"]), "lists": lists})
