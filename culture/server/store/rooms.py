"""
Rooms, kept in step with the log.

Each value goes to the change with the highest version, then time, origin and sequence. So servers
that have the same events agree, whatever order they came in. A version is one more than the highest
that the writer had seen, so a slow clock cannot lose a change to the one that it followed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from culture.protocol.names import fold
from culture.server.core.events import RoomArchived, RoomEvent, RoomRestated, RoomStamp
from culture.server.core.rooms import Room, State, writer_of
from culture.server.store import rows
from culture.server.store.database import Database

_MERGE = """
    INSERT INTO rooms VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (room, key) DO UPDATE
    SET (value, writer, version, time, origin, sequence) = (excluded.value, excluded.writer,
        excluded.version, excluded.time, excluded.origin, excluded.sequence)
    WHERE (excluded.version, excluded.time, excluded.origin, excluded.sequence)
        > (version, time, origin, sequence)
"""
_OPEN = f"SELECT room FROM rooms WHERE key = 'state' AND value = '{State.OPEN}'"
_NOT_ARCHIVED = f"SELECT room FROM rooms WHERE key = 'state' AND value != '{State.ARCHIVED}'"


class StoredRooms:
    def __init__(self, database: Database) -> None:
        self._database = database

    def at(self, name: str) -> Room:
        """What is known of a name, which may be nothing."""
        return self._select("room = ?", fold(name))[fold(name)]

    def open_at(self, name: str) -> Room | None:
        room = self.at(name)
        return room if room.state == State.OPEN else None

    def is_open(self, name: str) -> bool:
        return bool(self._database.query(f"{_OPEN} AND room = ?", fold(name)))

    def all_open(self) -> list[Room]:
        return list(self._select(f"room IN ({_OPEN}) ORDER BY room").values())

    def count_open(self) -> int:
        return len(self._database.query(_OPEN))

    def project(self, event: RoomEvent) -> None:
        if isinstance(event, RoomArchived):
            archive = event.archive
            moved = {**event.values, "name": archive, "state": State.ARCHIVED}
            self._merge(archive, moved, event)
            self._merge(event.target, {"state": State.VACATED}, event)
        else:
            self._merge(event.target, event.values, event)

    def states(self) -> Iterator[tuple[str, dict[str, str], dict[str, RoomStamp]]]:
        """Each room but the archived, with its values and their stamps, for a linked server."""
        for (name,) in self._database.query(_NOT_ARCHIVED):
            values = self.at(name).values
            if "room_id" in values:
                yield values["name"], values, self._stamps(name)

    def is_news(self, state: RoomRestated) -> bool:
        known = self._stamps(fold(state.target))
        stamps = state.stamps.items()
        return any(key not in known or stamp[1:] > known[key][1:] for key, stamp in stamps)

    def take_state(self, state: RoomRestated) -> None:
        name, values, stamps = fold(state.target), state.values, state.stamps
        self._database.write(_MERGE, *((name, key, values[key], *stamps[key]) for key in stamps))

    def forget(self, room: Room) -> None:
        self._database.write("DELETE FROM rooms WHERE room = ?", (fold(room.name),))

    def _stamps(self, room: str) -> dict[str, RoomStamp]:
        query = "SELECT key, writer, version, time, origin, sequence FROM rooms WHERE room = ?"
        return {key: RoomStamp(*stamp) for key, *stamp in self._database.query(query, room)}

    def _merge(self, name: str, values: Mapping[str, str], event: RoomEvent) -> None:
        writer = writer_of(event.nick, event.tags)
        stamp = event.version, rows.milliseconds(event.time), event.origin, event.sequence
        self._database.write(
            _MERGE, *((fold(name), key, value, writer, *stamp) for key, value in values.items())
        )

    def _select(self, condition: str, *arguments: object) -> defaultdict[str, Room]:
        rooms: defaultdict[str, Room] = defaultdict(Room)
        for name, key, value, writer, version in self._database.query(
            f"SELECT room, key, value, writer, version FROM rooms WHERE {condition}", *arguments
        ):
            room = rooms[name]
            room.values[key], room.writers[key] = value, writer
            room.version = max(room.version, version)
        return rooms
