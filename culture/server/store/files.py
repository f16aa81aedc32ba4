"""What is known of uploaded files, and which messages carry them. Their bytes are in a folder."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

from culture.protocol.files import FileInfo
from culture.protocol.names import fold
from culture.server.core.events import Event
from culture.server.store.database import Database
from culture.server.store.scopes import Scope

FOLDER = "files"
UNPOSTED_SECONDS = 86400
# What the smallest file counts for, so that a limit on bytes is also one on their number.
BLOCK_BYTES = 4096

_LIVING = "(expires IS NULL OR expires > ?)"
_OF_SERVER = "substr(owner, instr(owner, '@') + 1) = ?"
_STEP = 200


@dataclass(frozen=True, slots=True)
class StoredFile:
    info: FileInfo
    owner: str  # The identity that uploaded it, here or on a linked server.
    whole: bool  # Whether all of its bytes are on the disk.


class StoredFiles:
    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._database = database

    def find(self, id: str) -> StoredFile | None:
        """None also for one that has expired, and has yet to be removed."""
        return next(iter(self._select("id = ?", id)), None)

    def unfinished(self) -> list[StoredFile]:
        return self._select("NOT whole")

    def awaited(self, server: str, limit: int) -> list[tuple[str, int, str]]:
        """The id and size of the smallest that a linked server has yet to send, and a msgid."""
        return self._database.query(
            "SELECT id, size, min(msgid) FROM files INDEXED BY unfinished_files "
            "JOIN file_messages ON file = id JOIN events USING (position) "
            f"WHERE NOT whole AND {_OF_SERVER} GROUP BY id ORDER BY size, id LIMIT ?",
            fold(server),
            limit,
        )

    def used_by_server(self, server: str) -> int:
        """The bytes that count against all the accounts of a linked server."""
        query = f"SELECT total(bytes) FROM file_usage WHERE {_OF_SERVER}"
        return int(self._database.query(query, fold(server))[0][0])

    def is_taken(self, id: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM files WHERE id = ?", id))

    def used(self, owner: str) -> tuple[int, int]:
        """The bytes that count against ``owner``, and against the server."""
        [(own, everyones)] = self._database.query(
            "SELECT total(bytes * (owner = ?)), total(bytes) FROM file_usage", owner
        )
        return int(own), int(everyones)

    def add(self, info: FileInfo, owner: str) -> None:
        row = (*astuple(info), owner, self._now() + UNPOSTED_SECONDS)
        with self._database.transaction():
            self._database.write("INSERT INTO files VALUES (?, ?, ?, ?, ?, 0, ?)", row)
            self._count(info.id, 1)

    def update(self, info: FileInfo, *, whole: bool) -> None:
        with self._database.transaction():
            self._count(info.id, -1)
            self._database.write(
                "UPDATE files SET size = ?, type = ?, whole = ? WHERE id = ?",
                (info.size, info.type, whole, info.id),
            )
            self._count(info.id, 1)

    def expire(self, id: str) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM file_messages WHERE file = ?", (id,))
            self._database.write("UPDATE files SET expires = 0 WHERE id = ?", (id,))

    def expire_unfinished_uploads(self) -> None:
        """A file from a linked server has its message already, and is resumed."""
        self._database.write(
            "UPDATE files SET expires = 0 WHERE NOT whole AND expires IS NOT NULL", ()
        )

    def expired(self) -> list[str]:
        """Some of the files whose bytes are to be removed."""
        found = self._database.query(
            "SELECT id FROM files WHERE expires <= ? LIMIT ?", self._now(), _STEP
        )
        return [id for (id,) in found]

    def remove(self, ids: list[str]) -> None:
        with self._database.transaction():
            for id in ids:
                self._count(id, -1)
                self._database.write("DELETE FROM files WHERE id = ?", (id,))
            self._database.write("DELETE FROM file_usage WHERE NOT bytes", ())

    def bind(self, id: str, message: Event) -> None:
        """From now on the file lasts as long as the message, and the same people may read it."""
        with self._database.transaction():
            self._database.write(
                "INSERT OR IGNORE INTO file_messages VALUES (?, ?, ?)",
                (id, message.place, message.position),
            )
            self._database.write("UPDATE files SET expires = NULL WHERE id = ?", (id,))

    def places(self, id: str) -> list[str]:
        """The conversations in which a message is bound to it."""
        found = self._database.query("SELECT DISTINCT place FROM file_messages WHERE file = ?", id)
        return [place for (place,) in found]

    def is_carried(self, id: str, place: str, scope: Scope) -> bool:
        """Whether a message of ``scope`` in that place is bound to it."""
        return bool(
            self._database.query(
                "SELECT 1 FROM file_messages AS bound WHERE file = ? AND place = ? "
                "AND position > ? AND EXISTS (SELECT 1 FROM events NOT INDEXED "
                f"WHERE position = bound.position AND {scope.condition}) LIMIT 1",
                id,
                place,
                scope.after,
                *scope.arguments,
            )
        )

    def release(self, id: str, msgid: str) -> None:
        self._release(
            "file = ? AND position = (SELECT position FROM events WHERE msgid = ?)", id, msgid
        )

    def release_redacted(self, msgid: str) -> None:
        self._release(
            "position = (SELECT position FROM events WHERE msgid = ? AND kind = 'REDACTED')", msgid
        )

    def release_lent(self, place: str) -> bool:
        """One step: others' messages there let go of what no message of its owner carries."""
        return self._release(
            "place = ? AND NOT EXISTS (SELECT 1 FROM file_messages AS own "
            "JOIN events USING (position) JOIN files ON id = own.file "
            "WHERE own.file = file_messages.file AND own.place = file_messages.place "
            "AND author = owner)",
            place,
        )

    def release_pruned(self) -> bool:
        """One step. Returns whether there may be more."""
        return self._release("position < coalesce((SELECT min(position) FROM events), 1 << 62)")

    def _release(self, condition: str, *arguments: object) -> bool:
        """Unbind files from messages. A file that has none left expires."""
        found = self._database.query(
            f"SELECT file, position FROM file_messages WHERE {condition} LIMIT ?", *arguments, _STEP
        )
        if found:
            with self._database.transaction():
                self._database.write(
                    "DELETE FROM file_messages WHERE file = ? AND position = ?", *found
                )
                self._database.write(
                    "UPDATE files SET expires = 0 WHERE id = ? "
                    "AND NOT EXISTS (SELECT 1 FROM file_messages WHERE file = id)",
                    *((id,) for id, _ in found),
                )
        return bool(found)

    def _count(self, id: str, sign: int) -> None:
        self._database.write(
            "INSERT INTO file_usage SELECT owner, ? * max(size, ?) FROM files WHERE id = ? "
            "ON CONFLICT (owner) DO UPDATE SET bytes = bytes + excluded.bytes",
            (sign, BLOCK_BYTES, id),
        )

    def _select(self, condition: str, *arguments: object) -> list[StoredFile]:
        found = self._database.query(
            f"SELECT id, name, size, type, owner, whole FROM files WHERE {condition} AND {_LIVING}",
            *arguments,
            self._now(),
        )
        return [StoredFile(FileInfo(*info), owner, bool(whole)) for *info, owner, whole in found]
